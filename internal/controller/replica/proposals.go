package replica

import (
	"context"
	stderrors "errors"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// proposal is a write that waits for its outcome.
type proposal = request[store.Envelope, store.Outcome]

// Propose commits a command through the leader, and returns once this replica
// has applied it. It may send the command more than once, so one that is not
// safe to repeat needs a request id.
func (r *Replica) Propose(ctx context.Context, envelope store.Envelope) (store.Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return r.proposals.do(ctx, envelope, len(envelope.Body))
}

// forward sends proposals to the leader, and gives each its outcome, unless its caller has given up.
func (r *Replica) forward(batch []*proposal) {
	ctx, cancel := context.WithTimeout(r.ctx, requestTimeout)
	defer cancel()
	var result committed
	mayApply := false
	err := r.finder.withLeader(ctx, func(ctx context.Context, leader domain.MemberID) (err error) {
		// A write that has been given up on must not land once there is a leader again.
		if batch = slices.DeleteFunc(batch, (*proposal).abandoned); len(batch) == 0 {
			return nil
		}
		envelopes := lists.Map(batch, func(p *proposal) store.Envelope { return p.in })
		if result, err = peer.Call(ctx, r.peers, leader, proposeMethod, envelopes); err != nil {
			_, neverSent := stderrors.AsType[dialError](err)
			mayApply = mayApply || !neverSent && !answeredNotLeader(err)
			return err
		}
		mayApply = true
		return awaitApplied(ctx, r.store, result.Index)
	})
	if common, ok := stderrors.AsType[*NoQuorumError](err); ok {
		// Other callers have been given the same error, so change a copy.
		noQuorum := *common
		noQuorum.MayApply = mayApply
		err = &noQuorum
	}
	if err != nil && r.Stopped() {
		err = ErrNotReady
	}
	for i, p := range batch {
		if err != nil {
			p.finish(store.Outcome{}, err)
		} else {
			p.finish(result.Outcomes[i], nil)
		}
	}
}

func awaitApplied(ctx context.Context, state *store.Store, index uint64) error {
	for {
		applied, changed := state.Applied()
		if applied >= index {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
