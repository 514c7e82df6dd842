package replica

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"connectrpc.com/connect"
	"github.com/hashicorp/raft"

	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/store"
)

// batchBytes is where a batch stops growing, well short of maxCallSize.
const batchBytes = 1 << 20

// proposal is a write that waits for its outcome.
type proposal struct {
	ctx      context.Context
	envelope store.Envelope
	// done closes once the rest is set.
	done    chan struct{}
	outcome store.Outcome
	err     error
}

// queue has one batch on its way at a time, and makes the next of the writes
// that arrive meanwhile. An append costs much the same whatever it holds.
type queue struct {
	mu      sync.Mutex
	waiting []*proposal
	busy    bool
}

// add queues writes for send, which must end by itself, and at the latest when
// the replica stops.
func (q *queue) add(send func([]*proposal), proposals ...*proposal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, proposals...)
	if q.busy {
		return
	}
	q.busy = true
	go func() {
		for batch := q.take(); len(batch) > 0; batch = q.take() {
			send(batch)
		}
	}()
}

func (q *queue) take() (batch []*proposal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	count := 0
	for size := 0; count < len(q.waiting) && size < batchBytes; count++ {
		size += len(q.waiting[count].envelope.Body)
	}
	q.busy = count > 0
	batch = slices.Clone(q.waiting[:count])
	q.waiting = slices.Delete(q.waiting, 0, count)
	return batch
}

// Propose commits a command through the leader, and returns once this replica
// has applied it. It may send the command more than once, so one that is not
// safe to repeat needs a request id.
func (r *Replica) Propose(ctx context.Context, envelope store.Envelope) (store.Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	p := &proposal{ctx: ctx, envelope: envelope, done: make(chan struct{})}
	r.forwards.add(r.send, p)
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
		if result, err = Call(ctx, r, leader, proposeMethod, envelopes); err != nil {
			_, neverSent := errors.AsType[dialError](err)
			mayApply = mayApply || !neverSent && connect.CodeOf(err) != notLeadingCode
			return err
		}
		mayApply = true
		return r.awaitApplied(ctx, result.Index)
	})
	if shared, ok := errors.AsType[*NoQuorumError](err); ok {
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

// committed has an outcome for each command, and the index of the last.
type committed struct {
	Index    uint64          `json:"index"`
	Outcomes []store.Outcome `json:"outcomes"`
}

// commit appends commands on the leader.
func (r *Replica) commit(ctx context.Context, envelopes ...store.Envelope) (committed, error) {
	if !r.mayHaveQuorum() {
		return committed{}, notLeading()
	}
	result := committed{Outcomes: make([]store.Outcome, len(envelopes))}
	commands := make([][]byte, len(envelopes))
	for i, envelope := range envelopes {
		envelope.At = r.config.Clock.Now()
		err := r.store.Admit(ctx, envelope)
		if refusal, refused := errors.AsType[*domain.Refusal](err); refused {
			result.Outcomes[i].Refusal = refusal
			continue
		}
		if err == nil {
			commands[i], err = json.Marshal(envelope)
		}
		if err != nil {
			return committed{}, err
		}
	}
	applied, err := await(ctx, r, func() appends {
		futures := make(appends, len(commands))
		for i, command := range commands {
			if command != nil {
				futures[i] = r.raft.Apply(command, requestTimeout)
			}
		}
		return futures
	})
	if err != nil {
		return committed{}, err
	}
	for i, future := range applied {
		if future == nil {
			continue
		}
		outcome, ok := future.Response().(store.Outcome)
		if !ok {
			return committed{}, ErrNotReady
		}
		result.Index, result.Outcomes[i] = future.Index(), outcome
	}
	return result, nil
}

// appends is the future of several commands; nil for one that was not sent.
type appends []raft.ApplyFuture

// Error says that this is no leader only if that is so of every command, since
// the caller takes it to mean that nothing was written.
func (a appends) Error() error {
	var turnedAway, failed error
	someTaken := false
	for _, future := range a {
		if future == nil {
			continue
		}
		if err := future.Error(); isNotLeading(err) {
			turnedAway = err
		} else if someTaken = true; err != nil {
			failed = err
		}
	}
	switch {
	case failed != nil:
		return failed
	case turnedAway != nil && someTaken:
		return raft.ErrLeadershipLost
	default:
		return turnedAway
	}
}

// mayHaveQuorum is false when the leader can already tell that an entry would
// sit in its log uncommitted, to take effect at some surprising time.
func (r *Replica) mayHaveQuorum() bool {
	if r.raft.State() != raft.Leader {
		return false
	}
	voters, failing, term := 0, 0, r.raft.CurrentTerm()
	for _, server := range r.raft.GetConfiguration().Configuration().Servers {
		if server.Suffrage == raft.Voter {
			voters++
			if r.transport.failing(domain.MemberID(server.ID), term) {
				failing++
			}
		}
	}
	return 2*failing < voters
}
