package replica

import (
	"context"
	"encoding/json"
	stderrors "errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// requestTimeout bounds every write and barrier. Raft's own timeouts cover
// only the wait to be queued.
const requestTimeout = 20 * time.Second

// committer is the leader's side of writes and reads: it puts commands and barriers
// in the log. On any other member it fails with errNotLeader.
type committer struct {
	// ctx ends when the replica stops.
	ctx       context.Context
	raft      *raft.Raft
	store     *store.Store
	transport *transport
	clock     clock.Clock

	appendings batcher[[][]byte, appends]
	// barrier proves that this replica leads, and returns an index that covers
	// every write so far. Raft's VerifyLeader will not do: it counts non-voters.
	barrier func(context.Context) (uint64, error)
}

func newCommitter(r *Replica) *committer {
	c := &committer{ctx: r.ctx, raft: r.raft, store: r.store, transport: r.transport, clock: r.config.Clock}
	c.appendings.run, c.barrier = c.append, shared(c.appendBarrier)
	return c
}

// committed has an outcome for each command, and the index of the last.
type committed struct {
	Index    uint64          `json:"index"`
	Outcomes []store.Outcome `json:"outcomes"`
}

// commit appends commands, and waits until they have been applied.
func (c *committer) commit(ctx context.Context, envelopes ...store.Envelope) (committed, error) {
	if c.raft.State() != raft.Leader {
		return committed{}, errNotLeader
	}
	result := committed{Outcomes: make([]store.Outcome, len(envelopes))}
	commands := make([][]byte, len(envelopes))
	size := 0
	for i, envelope := range envelopes {
		envelope.At = c.clock.Now()
		err := c.store.Admit(ctx, envelope)
		if refusal, refused := stderrors.AsType[*domain.Refusal](err); refused {
			result.Outcomes[i].Refusal = refusal
			continue
		}
		if err == nil {
			commands[i], err = json.Marshal(envelope)
		}
		if err != nil {
			return committed{}, err
		}
		size += len(commands[i])
	}
	futures, err := c.appendings.do(ctx, commands, size)
	if err != nil {
		return committed{}, err
	}
	for i, future := range futures {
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

// appending is the commands of one commit; nil for one that was refused.
type appending = request[[][]byte, appends]

// append puts the commands of several commits in the log together.
func (c *committer) append(batch []*appending) {
	batch = slices.DeleteFunc(batch, (*appending).abandoned)
	var commands [][]byte
	for _, a := range batch {
		commands = append(commands, a.in...)
	}
	var futures appends
	err := errNotLeader
	if c.mayHaveQuorum() {
		futures, err = await(c.ctx, c, func() appends {
			started := make(appends, len(commands))
			for i, command := range commands {
				if command != nil {
					started[i] = c.raft.Apply(command, requestTimeout)
				}
			}
			return started
		})
	}
	for _, a := range batch {
		if err != nil {
			a.finish(nil, err)
			continue
		}
		a.finish(futures[:len(a.in)], nil)
		futures = futures[len(a.in):]
	}
}

func (c *committer) appendBarrier() (uint64, error) {
	_, err := await(c.ctx, c, func() raft.Future { return c.raft.Barrier(requestTimeout) })
	if err == nil && c.ctx.Err() != nil {
		// A replica that has stopped passes over entries without applying them.
		err = ErrNotReady
	}
	index, _ := c.store.Applied()
	return index, err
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
		if err := future.Error(); isTurnedAway(err) {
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
func (c *committer) mayHaveQuorum() bool {
	if c.raft.State() != raft.Leader {
		return false
	}
	voters, term := latestMembership(c.raft).Voters(), c.raft.CurrentTerm()
	failing := lists.Filter(voters, func(voter domain.MemberID) bool { return c.transport.failing(voter, term) })
	return 2*len(failing) < len(voters)
}

// isTurnedAway reports whether raft turned a request away unwritten.
func isTurnedAway(err error) bool {
	return errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress)
}

// await starts something in raft, and waits for it no longer than ctx allows.
func await[F raft.Future](ctx context.Context, c *committer, start func() F) (F, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	finished := make(chan F, 1)
	if c.ctx.Err() != nil {
		return *new(F), ErrNotReady
	}
	// Raft answers a future when it commits or loses the lead. It forgets those
	// still queued as it shuts down, so none is started once the replica has stopped.
	go func() {
		future := start()
		_ = future.Error()
		finished <- future
	}()
	select {
	case future := <-finished:
		err := future.Error()
		if isTurnedAway(err) {
			err = errNotLeader
		}
		return future, err
	case <-ctx.Done():
		return *new(F), ctx.Err()
	case <-c.ctx.Done():
		return *new(F), ErrNotReady
	}
}
