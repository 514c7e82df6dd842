package replica

import (
	"context"
	stderrors "errors"
	"slices"

	"connectrpc.com/connect"

	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// proposal is a write that waits for its outcome.
type proposal struct {
	ctx      context.Context
	envelope store.Envelope
	// done closes once the rest is set.
	done    chan struct{}
	outcome store.Outcome
	err     error
}

func (p *proposal) size() int { return len(p.envelope.Body) }

// Propose commits a command through the leader, and returns once this replica
// has applied it. It may send the command more than once, so one that is not
// safe to repeat needs a request id.
func (r *Replica) Propose(ctx context.Context, envelope store.Envelope) (store.Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	p := &proposal{ctx: ctx, envelope: envelope, done: make(chan struct{})}
	r.forwards.add(p, r.send)
	select {
	case <-p.done:
		return p.outcome, p.err
	case <-ctx.Done():
		return store.Outcome{}, ctx.Err()
	}
}

// send gives each proposal its outcome, unless its caller has given up.
func (r *Replica) send(batch []*proposal) {
	ctx, cancel := context.WithTimeout(r.ctx, requestTimeout)
	defer cancel()
	var result committed
	mayApply := false
	err := r.withLeader(ctx, func(ctx context.Context, leader domain.MemberID) (err error) {
		// A write that has been given up on must not land once there is a leader again.
		if batch = slices.DeleteFunc(batch, func(p *proposal) bool { return p.ctx.Err() != nil }); len(batch) == 0 {
			return nil
		}
		envelopes := make([]store.Envelope, len(batch))
		for i, p := range batch {
			envelopes[i] = p.envelope
		}
		if result, err = peer.Call(ctx, r.peers, leader, proposeMethod, envelopes); err != nil {
			_, neverSent := stderrors.AsType[dialError](err)
			mayApply = mayApply || !neverSent && connect.CodeOf(err) != notLeadingCode
			return err
		}
		mayApply = true
		return r.awaitApplied(ctx, result.Index)
	})
	if shared, ok := stderrors.AsType[*NoQuorumError](err); ok {
		noQuorum := *shared
		noQuorum.MayApply = mayApply
		err = &noQuorum
	}
	if err != nil && r.Stopped() {
		err = ErrNotReady
	}
	for i, p := range batch {
		if p.err = err; err == nil {
			p.outcome = result.Outcomes[i]
		}
		close(p.done)
	}
}
