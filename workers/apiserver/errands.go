package apiserver

import (
	"context"
	stderrors "errors"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/errand"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

func init() {
	registerService(v1.NewRemoteServiceHandler, map[string]audience{
		v1.RemoteServiceExecProcedure:    writers,
		v1.RemoteServiceInspectProcedure: writers,
	})
	registerService(v1.NewErrandServiceHandler, map[string]audience{
		v1.ErrandServiceTakeErrandProcedure:   agents,
		v1.ErrandServiceAnswerErrandProcedure: agents,
	})
}

// inspectionLimit allows for a CPU profile.
const inspectionLimit = 20 * time.Second

func (s *server) TakeErrand(ctx context.Context, request *musterv1.TakeErrandRequest) (*musterv1.TakeErrandResponse, error) {
	return s.errands.Take(ctx, callerOf(ctx).Machine, request.GetTicket())
}

func (s *server) AnswerErrand(ctx context.Context, request *musterv1.AnswerErrandRequest) (*musterv1.AnswerErrandResponse, error) {
	return &musterv1.AnswerErrandResponse{}, s.errands.Answer(ctx, callerOf(ctx).Machine, request)
}

func (s *server) Inspect(ctx context.Context, request *musterv1.InspectRequest) (*musterv1.InspectResponse, error) {
	setting, err := s.setting(ctx, request.GetModel())
	if err != nil {
		return nil, err
	}
	id, err := domain.ParseMachineID(request.GetMachine())
	if err != nil {
		return nil, err
	}
	key := domain.MachineKey{Model: setting.Model.UUID, ID: id}
	if _, err := store.Read(ctx, s.store, func(r store.Reader) (domain.Machine, error) { return r.Machine(key) }); err != nil {
		return nil, err
	}
	answer, err := s.runErrand(ctx, key, inspectionLimit,
		&musterv1.TakeErrandResponse{Errand: &musterv1.TakeErrandResponse_Inspection{Inspection: request.GetInspection()}})
	if unanswered, ok := stderrors.AsType[*errand.Unanswered](err); ok {
		return nil, domain.Conflictf("machine %s: %s", id, unanswered.Reason)
	}
	if failure := answer.GetFailure(); failure != "" {
		return nil, domain.Conflictf("machine %s: %s", id, failure)
	}
	return &musterv1.InspectResponse{Content: answer.GetContent()}, err
}

// runErrand does not wait for a machine that can have no agent.
func (s *server) runErrand(ctx context.Context, key domain.MachineKey, limit time.Duration, task *musterv1.TakeErrandResponse) (*musterv1.AnswerErrandRequest, error) {
	machine, err := store.Read(ctx, s.store, func(r store.Reader) (domain.Machine, error) { return r.Machine(key) })
	switch {
	case errors.Is(err, errors.NotFound), machine.Life == domain.Dead:
		return nil, &errand.Unanswered{Reason: "the machine has been removed"}
	case err != nil:
		return nil, err
	case !machine.Started():
		return nil, &errand.Unanswered{Reason: "the machine has not started"}
	}
	return s.errands.Run(ctx, key, task, limit)
}
