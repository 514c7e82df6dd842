package apiserver

import (
	"context"
	stderrors "errors"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	maxDamageText = 4096
	// damageTimeout is how long a silent controller has to say that it is damaged.
	damageTimeout = time.Second
)

func init() {
	registerService(v1.NewDamageServiceHandler, map[string]audience{v1.DamageServiceReportDamageProcedure: agents})
}

func (s *server) ReportDamage(ctx context.Context, request *musterv1.ReportDamageRequest) (*musterv1.ReportDamageResponse, error) {
	who := callerOf(ctx)
	command := store.ReportDamage{Claim: who.Claim}
	if told := request.GetDamage(); told != nil {
		command.Damage = &domain.Damage{
			Reason: told.GetReason(), At: told.GetAt().AsTime(), Outcome: domain.DamageOutcome(told.GetOutcome()), Folder: told.GetFolder(),
		}
		if told.GetAt().CheckValid() != nil || len(told.GetReason())+len(told.GetOutcome())+len(told.GetFolder()) > maxDamageText {
			return nil, domain.NotValidf("a report of damage needs its time, and may have %d bytes of text", maxDamageText)
		}
	}
	if err := s.Replica.Sync(ctx); err != nil {
		return nil, err
	}
	machine, err := store.Read(ctx, s.store, func(r store.Reader) (domain.Machine, error) { return r.Machine(who.Machine) })
	// Every controller reports when it starts, and nearly always nothing.
	if err == nil && (machine.Controller == nil || !reflect.DeepEqual(machine.Controller.Damage, command.Damage)) {
		_, err = store.Do(ctx, s.Replica, command)
	}
	return &musterv1.ReportDamageResponse{}, err
}

// withUnrecordedDamage asks the other controllers whether they are damaged, which
// they cannot record while there is no quorum, and adds what they say.
func (s *server) withUnrecordedDamage(ctx context.Context, controllers domain.Controllers) domain.Controllers {
	ctx, cancel := context.WithTimeout(ctx, damageTimeout)
	defer cancel()
	controllers.Machines = inParallel(slices.Clone(controllers.Machines), func(machine domain.Controller) (domain.Controller, bool) {
		if member := machine.Member(); member != "" && member != s.Replica.Member() {
			if damaged := s.askIfDamaged(ctx, controllers.ListenAddresses(machine, "")); damaged != nil {
				machine.Controller = new(*machine.Controller)
				machine.Controller.Damage = &domain.Damage{Reason: damaged.Reason, Outcome: domain.DamageStopped}
			}
		}
		return machine, true
	})
	return controllers
}

func (s *server) askIfDamaged(ctx context.Context, addresses []string) *api.DamagedError {
	client, err := api.New(api.Config{Addresses: addresses, CACert: s.CACert, Certificate: s.Certificate})
	if err != nil {
		return nil
	}
	defer client.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, api.BaseURL+api.HealthPath, nil)
	if err != nil {
		return nil
	}
	response, err := client.HTTPClient().Do(request)
	if err == nil {
		_ = response.Body.Close()
	}
	damaged, _ := stderrors.AsType[*api.DamagedError](err)
	return damaged
}
