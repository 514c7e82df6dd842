package api

import (
	"context"
	"reflect"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
)

// maxReportedLength bounds the text that an agent can have stored.
const maxReportedLength = 255

// AgentService is what every agent calls: to join, to attach, and to report on its machine.
// It is also DamageService, with which a controller's agent reports on its replica.
type AgentService struct {
	*CertificateService
	*AgentStreams
	Store   *store.Store
	Replica SyncProposer
}

func (s *AgentService) ReportStarted(ctx context.Context, request *musterv1.ReportStartedRequest) (*musterv1.ReportStartedResponse, error) {
	agent := domain.Agent{Version: request.GetVersion(), Hostname: request.GetHostname(), Boot: domain.BootID(request.GetBoot())}
	if agent.Version == "" || max(len(agent.Version), len(agent.Hostname), len(agent.Boot), len(request.GetBase())) > maxReportedLength {
		return nil, domain.NotValidf("a version is needed, and no field may be longer than %d bytes", maxReportedLength)
	}
	// An oddly named system is no reason to keep a machine from starting.
	if base, err := constraints.ParseBase(request.GetBase()); err == nil {
		agent.Base = base
	}
	_, err := store.Do(ctx, s.Replica, store.ReportStarted{Claim: CallerOf(ctx).Claim, Agent: agent})
	return &musterv1.ReportStartedResponse{}, err
}

func (s *AgentService) MarkDead(ctx context.Context, _ *musterv1.MarkDeadRequest) (*musterv1.MarkDeadResponse, error) {
	_, err := store.Do(ctx, s.Replica, store.MarkDead{Claim: CallerOf(ctx).Claim})
	return &musterv1.MarkDeadResponse{}, err
}

const maxDamageText = 4096

func (s *AgentService) ReportDamage(ctx context.Context, request *musterv1.ReportDamageRequest) (*musterv1.ReportDamageResponse, error) {
	who := CallerOf(ctx)
	command := store.ReportDamage{Claim: who.Claim}
	if reported := request.GetDamage(); reported != nil {
		command.Damage = &domain.Damage{
			Reason: reported.GetReason(), At: reported.GetAt().AsTime(), Outcome: domain.DamageOutcome(reported.GetOutcome()), Folder: reported.GetFolder(),
		}
		if reported.GetAt().CheckValid() != nil || len(reported.GetReason())+len(reported.GetOutcome())+len(reported.GetFolder()) > maxDamageText {
			return nil, domain.NotValidf("a report of damage needs its time, and may have %d bytes of text", maxDamageText)
		}
	}
	if err := s.Replica.Sync(ctx); err != nil {
		return nil, err
	}
	machine, err := store.Read(ctx, s.Store, func(r store.Reader) (domain.Machine, error) { return r.Machine(who.Machine) })
	// Every controller reports when it starts, and nearly always nothing.
	if err == nil && (machine.Controller == nil || !reflect.DeepEqual(machine.Controller.Damage, command.Damage)) {
		_, err = store.Do(ctx, s.Replica, command)
	}
	return &musterv1.ReportDamageResponse{}, err
}
