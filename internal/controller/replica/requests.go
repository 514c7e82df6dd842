package replica

import (
	"context"
	"time"

	"connectrpc.com/connect"
	"github.com/hashicorp/raft"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// requestTimeout bounds every write and barrier. Raft's own timeouts cover
// only the wait to be queued.
const requestTimeout = 20 * time.Second

const (
	proposeMethod   peer.Method[[]store.Envelope, committed] = "/muster.peer/Propose"
	readIndexMethod peer.Method[struct{}, uint64]            = "/muster.peer/ReadIndex"
	healthMethod    peer.Method[struct{}, healthReport]      = "/muster.peer/Health"
)

// notLeadingCode promises that nothing was written.
const notLeadingCode = connect.CodeFailedPrecondition

func notLeading() error {
	return connect.NewError(notLeadingCode, errors.New("this controller cannot lead just now"))
}

// isNotLeading reports whether raft turned a request away unwritten.
func isNotLeading(err error) bool {
	return errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress)
}

func (r *Replica) servePeers() {
	peer.Serve(r.peers, pingMethod, func(context.Context, domain.MemberID, struct{}) (struct{}, error) { return struct{}{}, nil })
	peer.Serve(r.peers, proposeMethod, func(ctx context.Context, _ domain.MemberID, envelopes []store.Envelope) (committed, error) {
		return r.commit(ctx, envelopes...)
	})
	peer.Serve(r.peers, readIndexMethod, func(ctx context.Context, _ domain.MemberID, _ struct{}) (uint64, error) {
		return r.barrier(ctx)
	})
	peer.Serve(r.peers, digestMethod, r.digest)
	peer.Serve(r.peers, verdictMethod, func(_ context.Context, _ domain.MemberID, comparison domain.Comparison) (struct{}, error) {
		r.obey(comparison)
		return struct{}{}, nil
	})
	peer.Serve(r.peers, healthMethod, func(ctx context.Context, _ domain.MemberID, _ struct{}) (healthReport, error) {
		leadership, _ := r.Leadership()
		if leadership == nil {
			return healthReport{}, notLeading()
		}
		membership, err := store.Read(ctx, r.store, store.Reader.Membership)
		return healthReport{Leader: r.config.Member, Members: leadership.Health(membership), Unsettled: leadership.CheckRows() != nil}, err
	})
}

// Sync returns once the store shows every write acknowledged before the call.
func (r *Replica) Sync(ctx context.Context) error {
	_, err := r.syncs.do(ctx, func() (struct{}, error) {
		ctx, cancel := context.WithTimeout(r.ctx, requestTimeout)
		defer cancel()
		index, err := peer.CallLeader(ctx, r.peers, readIndexMethod, struct{}{})
		if err == nil {
			err = r.catchUp(ctx, index)
		}
		return struct{}{}, err
	})
	return err
}

// crowdInterval is the least time between two syncs for a crowd.
const crowdInterval = 50 * time.Millisecond

// SyncInCrowd is Sync for callers who come by the hundred each second, and can
// wait a moment to share a barrier. Each barrier is a write to every log.
func (r *Replica) SyncInCrowd(ctx context.Context) error {
	_, err := r.crowds.do(ctx, func() (struct{}, error) {
		if err := loop.Pause(r.ctx, r.config.Clock, crowdInterval-r.config.Clock.Now().Sub(r.lastCrowd), nil); err != nil {
			return struct{}{}, ErrNotReady
		}
		r.lastCrowd = r.config.Clock.Now()
		return struct{}{}, r.Sync(r.ctx)
	})
	return err
}

type healthReport struct {
	Leader  domain.MemberID                   `json:"leader"`
	Members map[domain.MemberID]domain.Health `json:"members"`
	// Unsettled means that the leader's CheckRows fails.
	Unsettled bool `json:"unsettled,omitempty"`
}

// Health returns the leader, and what it sees of each member.
func (r *Replica) Health(ctx context.Context) (domain.MemberID, map[domain.MemberID]domain.Health, error) {
	report, err := peer.CallLeader(ctx, r.peers, healthMethod, struct{}{})
	return report.Leader, report.Members, err
}

// Unreachable returns the members that do not answer a ping now.
func (r *Replica) Unreachable(ctx context.Context) ([]domain.MemberID, error) {
	membership, err := store.Read(ctx, r.store, store.Reader.Membership)
	return r.silent(ctx, membership.IDs()), err
}

// stallLimit is how long a replica that is behind may make no progress, as
// while it installs a snapshot, before its callers are sent to another.
const stallLimit = 2 * time.Second

func (r *Replica) catchUp(ctx context.Context, index uint64) error {
	for {
		applied, changed := r.store.Applied()
		if applied >= index {
			return nil
		}
		err := loop.Pause(ctx, r.config.Clock, stallLimit, changed)
		if now, _ := r.store.Applied(); err != nil || now == applied {
			return ErrNotReady
		}
	}
}

func (r *Replica) awaitApplied(ctx context.Context, index uint64) error {
	for {
		applied, changed := r.store.Applied()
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

// barrier proves that this replica leads, and returns an index that covers
// every write so far. Raft's VerifyLeader will not do: it counts non-voters.
func (r *Replica) barrier(ctx context.Context) (uint64, error) {
	return r.barriers.do(ctx, func() (uint64, error) {
		_, err := await(r.ctx, r, func() raft.Future { return r.raft.Barrier(requestTimeout) })
		if err == nil && r.ctx.Err() != nil {
			err = ErrNotReady
		}
		index, _ := r.store.Applied()
		return index, err
	})
}

// await starts something in raft, and waits for it no longer than ctx allows.
func await[F raft.Future](ctx context.Context, r *Replica, start func() F) (F, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	finished := make(chan F, 1)
	if r.Stopped() {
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
		if isNotLeading(err) {
			err = notLeading()
		}
		return future, err
	case <-ctx.Done():
		return *new(F), ctx.Err()
	case <-r.ctx.Done():
		return *new(F), ErrNotReady
	}
}
