package api

import (
	"cmp"
	"context"
	"time"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/leadership"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const confirmLeaderTimeout = 10 * time.Second

// Fence fails once the cluster has been recovered or restored elsewhere.
type Fence interface {
	Check(ctx context.Context) error
}

// UnitService answers agents about the units of their own machines.
//
// An agent acts on a refusal: it fails a hook, or gives a unit up. So a refusal comes
// only from an up-to-date replica of a cluster that is not superseded. Any other
// failure is one that the agent tries again.
type UnitService struct {
	Store   *store.Store
	Replica interface {
		store.Proposer
		// CatchUp brings the store up to date, and adds nothing to raft's log.
		CatchUp(ctx context.Context) error
		Peers() *peer.Network
		// Leader is "" while the replica knows of none.
		Leader() (domain.MemberID, <-chan struct{})
	}
	Fence Fence
}

// checkNotSuperseded fails as unavailable, so that the agent keeps its changes for the newer cluster.
func (s *UnitService) checkNotSuperseded(ctx context.Context) error {
	err := s.Fence.Check(ctx)
	if domain.IsRefusal(err) {
		return apierror.New(apierror.Unavailable, "%v", err)
	}
	return err
}

// readOwnUnit calls read with one of the caller's units. It answers from this replica
// as it is, but brings that up to date before it refuses.
func readOwnUnit[T any](ctx context.Context, s *UnitService, text string, read func(store.Reader, domain.Unit) (T, error)) (none T, _ error) {
	name, err := domain.ParseUnitName(text)
	if err == nil {
		err = s.checkNotSuperseded(ctx)
	}
	if err != nil {
		return none, err
	}
	machine := CallerOf(ctx).Machine
	readOwn := func(r store.Reader) (T, error) {
		unit, err := r.Unit(domain.UnitKey{Model: machine.Model, Name: name})
		if domain.IsNotFound(err) || err == nil && unit.Machine != machine.ID {
			// The answer is the same whether or not another machine has it.
			err = domain.NotFoundf("machine %s has no unit %s", machine.ID, name)
		}
		if err != nil {
			return none, err
		}
		return read(r, unit)
	}
	if value, err := store.Read(ctx, s.Store, readOwn); !domain.IsRefusal(err) {
		return value, err
	}
	if err := s.Replica.CatchUp(ctx); err != nil {
		return none, err
	}
	return store.Read(ctx, s.Store, readOwn)
}

func (s *UnitService) ownUnit(ctx context.Context, name string) (domain.Unit, error) {
	return readOwnUnit(ctx, s, name, func(_ store.Reader, unit domain.Unit) (domain.Unit, error) { return unit, nil })
}

// commit proposes a command about one of the caller's units. Each is safe to repeat.
func (s *UnitService) commit(ctx context.Context, unit domain.UnitName, command store.Command[store.Done]) error {
	if _, err := s.ownUnit(ctx, string(unit)); err != nil {
		return err
	}
	_, err := store.Do(ctx, s.Replica, command)
	// This controller may have been frozen since the first check.
	return cmp.Or(s.checkNotSuperseded(ctx), err)
}

func (s *UnitService) BeginUnit(ctx context.Context, request *musterv1.BeginUnitRequest) (*musterv1.BeginUnitResponse, error) {
	command := store.BeginUnit{
		Claim: CallerOf(ctx).Claim, Unit: domain.UnitName(request.GetUnit()),
		Incarnation: domain.Incarnation(request.GetIncarnation()), Replaces: domain.Incarnation(request.GetReplaces()),
	}
	if err := checkIncarnation(command.Incarnation); err != nil {
		return nil, err
	}
	if command.Replaces != "" {
		if err := checkIncarnation(command.Replaces); err != nil {
			return nil, err
		}
	}
	return &musterv1.BeginUnitResponse{}, s.commit(ctx, command.Unit, command)
}

func (s *UnitService) ReportUnit(ctx context.Context, request *musterv1.ReportUnitRequest) (*musterv1.ReportUnitResponse, error) {
	report, err := decodeUnitReport(request.GetReport())
	if err != nil {
		return nil, err
	}
	return &musterv1.ReportUnitResponse{}, s.commit(ctx, report.Unit, store.ReportUnit{Claim: CallerOf(ctx).Claim, Report: report})
}

func (s *UnitService) CommitHook(ctx context.Context, request *musterv1.CommitHookRequest) (*musterv1.CommitHookResponse, error) {
	commit, err := decodeHookCommit(request.GetCommit())
	if err != nil {
		return nil, err
	}
	return &musterv1.CommitHookResponse{}, s.commit(ctx, commit.Unit, store.CommitHook{Claim: CallerOf(ctx).Claim, Commit: commit})
}

func (s *UnitService) FinishUnit(ctx context.Context, request *musterv1.FinishUnitRequest) (*musterv1.FinishUnitResponse, error) {
	unit := domain.UnitName(request.GetUnit())
	return &musterv1.FinishUnitResponse{}, s.commit(ctx, unit, store.FinishUnit{Claim: CallerOf(ctx).Claim, Unit: unit})
}

func (s *UnitService) ConfirmLeader(ctx context.Context, request *musterv1.ConfirmLeaderRequest) (*musterv1.ConfirmLeaderResponse, error) {
	unit, err := s.ownUnit(ctx, request.GetUnit())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, confirmLeaderTimeout)
	defer cancel()
	applied, _ := s.Store.Applied()
	leads, err := peer.CallLeader(ctx, s.Replica.Peers(), leadership.ConfirmMethod,
		leadership.Question{Unit: unit.Key, Epoch: request.GetEpoch(), Applied: applied})
	return &musterv1.ConfirmLeaderResponse{Leader: leads}, cmp.Or(err, s.checkNotSuperseded(ctx))
}
