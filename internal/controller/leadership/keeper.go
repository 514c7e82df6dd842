package leadership

import (
	"context"
	stderrors "errors"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const presenceTimeout = 10 * time.Second

// ConfirmMethod puts a Question to the raft leader's Keeper.
const ConfirmMethod peer.Method[Question, bool] = "/muster.peer/ConfirmLeader"

// Question asks whether a unit leads in an epoch.
type Question struct {
	Unit  domain.UnitKey `json:"unit"`
	Epoch uint64         `json:"epoch"`
	// Applied is how far the asking controller's replica has come. It may have
	// told the unit that it leads before the raft leader's own store shows that.
	Applied uint64 `json:"applied,omitempty"`
}

// Leader is this controller's raft leadership, for one term.
type Leader interface {
	store.Leader
	// Confirm returns once every command that is in the log has been applied.
	Confirm(ctx context.Context) error
	// Verify proves that no later leader had been elected when it was called, and writes nothing.
	Verify(ctx context.Context) error
}

// Keeper answers units and moves leads, on the raft leader. There must be
// one at a time. Confirm may be called at any time, but passes must not overlap.
type Keeper struct {
	leader Leader
	agents presence.Reader
	clock  clock.Clock

	mu     sync.Mutex
	grants *Grants
}

// NewKeeper returns a keeper that assumes that every leader has just been told yes.
func NewKeeper(ctx context.Context, leader Leader, agents presence.Reader, clk clock.Clock) (*Keeper, error) {
	keeper := &Keeper{leader: leader, agents: agents, clock: clk, grants: NewGrants(clk.Now())}
	leads, err := store.Read(ctx, leader.Store(), store.Reader.Leads)
	if err == nil && len(leads) > 0 {
		// An earlier keeper of this term may have left a move in the log.
		err = leader.Confirm(ctx)
	}
	return keeper, errors.Annotate(err, "reading the applications' leaders")
}

// Confirm answers a question. After a yes, no other unit leads until Promise has
// passed since the question was asked, unless this one resigns.
func (k *Keeper) Confirm(ctx context.Context, question Question) (bool, error) {
	if err := k.leader.Verify(ctx); err != nil {
		return false, err
	}
	state := k.leader.Store()
	for applied, changed := state.Applied(); applied < question.Applied; applied, changed = state.Applied() {
		select {
		case <-changed:
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	lead, err := store.Read(ctx, state, func(r store.Reader) (store.Lead, error) { return r.Lead(question.Unit.Application()) })
	if domain.IsNotFound(err) {
		return false, nil
	}
	if err != nil || lead.Leader != question.Unit.Name || lead.Epoch != question.Epoch {
		return false, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.grants.Grant(lead, k.clock.Now()), nil
}

// Outcome is what a pass found and did.
type Outcome struct {
	// Applications counts those of every model.
	Applications int
	// Moved are the commands that took effect.
	Moved []store.MoveLead
}

// Pass observes, decides, and moves each lead that is due. One application's failure does not stop the rest.
func (k *Keeper) Pass(ctx context.Context) (Outcome, error) {
	leads, err := store.Read(ctx, k.leader.Store(), store.Reader.Leads)
	if err != nil {
		return Outcome{}, errors.Annotate(err, "reading the applications' leaders")
	}
	outcome := Outcome{Applications: len(leads)}
	vacant, err := k.vacant(ctx, leads)
	errs := []error{err}
	for _, lead := range vacant {
		move, moved, err := k.move(ctx, lead)
		if errs = append(errs, errors.Annotatef(err, "moving the lead of %s", lead.Application.Name)); moved {
			outcome.Moved = append(outcome.Moved, move)
		}
	}
	return outcome, stderrors.Join(errs...)
}

// vacant returns the leads that need another holder, and that no promise keeps where they are.
func (k *Keeper) vacant(ctx context.Context, leads []store.Lead) ([]store.Lead, error) {
	k.mu.Lock()
	now := k.clock.Now()
	k.grants.Prune(leads, now)
	leads = lists.Filter(leads, func(lead store.Lead) bool { return !k.grants.Promised(lead, now) })
	k.mu.Unlock()

	machines := map[domain.ModelUUID][]domain.MachineID{}
	for _, lead := range leads {
		if model := lead.Application.Model; lead.Machine != "" {
			machines[model] = append(machines[model], lead.Machine)
		}
	}
	agents := map[domain.ModelUUID]presence.Snapshot{}
	for model, ids := range machines {
		var err error
		if agents[model], err = k.snapshot(ctx, model, ids); err != nil {
			return nil, err
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return lists.Filter(leads, func(lead store.Lead) bool {
		return Vacant(lead, k.grants.Closed(lead), agents[lead.Application.Model])
	}), nil
}

func (k *Keeper) move(ctx context.Context, lead store.Lead) (move store.MoveLead, moved bool, err error) {
	candidates, err := store.Read(ctx, k.leader.Store(), func(r store.Reader) ([]store.LeadCandidate, error) {
		return r.LeadCandidates(lead.Application)
	})
	var agents presence.Snapshot
	if err == nil && len(candidates) > 0 {
		agents, err = k.snapshot(ctx, lead.Application.Model, lists.Map(candidates, func(c store.LeadCandidate) domain.MachineID { return c.Machine }))
	}
	if err != nil {
		return move, false, err
	}
	k.mu.Lock()
	to, due := Successor(lead, k.grants.Closed(lead), candidates, agents)
	due = due && k.grants.Close(lead, k.clock.Now())
	k.mu.Unlock()
	if !due {
		return move, false, nil
	}
	move = store.MoveLead{Application: lead.Application, UUID: lead.UUID, Epoch: lead.Epoch, To: to}
	// The next keeper must find the command in the log or nowhere, so it is seen
	// through even if this one is being stopped. The replica bounds the wait.
	_, err = store.Do(context.WithoutCancel(ctx), k.leader, move)
	if domain.IsRefusal(err) {
		// The application or the successor has changed, which the next pass sees.
		return move, false, nil
	}
	return move, err == nil, err
}

func (k *Keeper) snapshot(ctx context.Context, model domain.ModelUUID, ids []domain.MachineID) (presence.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, presenceTimeout)
	defer cancel()
	snapshot, err := k.agents.Snapshot(ctx, model, ids)
	return snapshot, errors.Annotate(err, "asking which agents are attached")
}
