package replica

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// ErrDeposed means that the term in which a Leadership began is over.
var ErrDeposed = errors.New("this controller no longer leads")

// Leadership is one term of leading. Its store has every entry of earlier terms,
// and none of its commands takes effect in a later one.
type Leadership struct {
	replica *Replica
	term    uint64
	// ctx ends when the replica sees another leader or term, or stops.
	ctx context.Context
	// compared closes once a majority is known to have this replica's rows, or the
	// term's first comparison has ended, whatever its result.
	compared chan struct{}
	// disputed is whether the last comparison that succeeded left this replica's rows
	// in dispute. Only keepComparing sets it, and closes compared.
	disputed atomic.Bool
	// verify is askVoters, shared among the callers who wait.
	verify func(context.Context) (struct{}, error)
}

// Leadership returns this replica's term, or nil if it does not lead, and a
// channel that closes when that changes.
func (r *Replica) Leadership() (*Leadership, <-chan struct{}) { return r.leadership.Get() }

// trackLeader publishes each change of leader, and runs this replica's terms.
func (r *Replica) trackLeader() {
	// One slot is enough: each event only prompts a reading of the present state.
	events := make(chan raft.Observation, 1)
	observer := raft.NewObserver(events, false, nil)
	r.raft.RegisterObserver(observer)
	defer r.raft.DeregisterObserver(observer)
	endTerm := func() {}
	defer func() { endTerm() }()
	for {
		_, id := r.raft.LeaderWithID()
		now := knownLeader{member: domain.MemberID(id), since: r.config.Clock.Now()}
		if now.member != "" {
			now.term = r.raft.CurrentTerm()
		}
		if was, _ := r.finder.leader.Get(); now.member != was.member || now.term != was.term {
			endTerm()
			endTerm = func() {}
			if now.member == r.config.Member {
				endTerm = r.beginTerm(now.term)
			}
			r.finder.leader.Set(now)
		}
		select {
		case <-events:
		case <-r.ctx.Done():
			r.finder.leader.Set(knownLeader{since: now.since})
			return
		}
	}
}

// beginTerm publishes a leadership once a barrier has brought the store up to date.
func (r *Replica) beginTerm(term uint64) (end func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var beginning sync.WaitGroup
	beginning.Go(func() {
		leadership := &Leadership{replica: r, term: term, ctx: ctx, compared: make(chan struct{})}
		leadership.verify = shared(leadership.askVoters)
		for leadership.confirm(ctx) != nil {
			if loop.Pause(ctx, r.config.Clock, leaderRetries.First, nil) != nil {
				return
			}
		}
		r.leadership.Set(leadership)
		leadership.keepComparing()
	})
	return func() {
		cancel()
		beginning.Wait()
		r.leadership.Set(nil)
	}
}

// Member returns the leader's id.
func (l *Leadership) Member() domain.MemberID { return l.replica.config.Member }

// Store returns the state, which is up to date while the term lasts.
func (l *Leadership) Store() *store.Store { return l.replica.store }

// Confirm proves that the term was not over at some moment during the call. It
// first waits for the replicas to be compared, which stops a leader with wrong rows.
func (l *Leadership) Confirm(ctx context.Context) error {
	select {
	case <-l.compared:
		return l.confirm(ctx)
	case <-l.ctx.Done():
		return ErrDeposed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Leadership) confirm(ctx context.Context) error {
	if _, err := l.replica.committer.barrier(ctx); err != nil {
		return err
	}
	return l.check()
}

func (l *Leadership) check() error {
	if l.ctx.Err() != nil || l.replica.raft.CurrentTerm() != l.term {
		return ErrDeposed
	}
	return nil
}

// Propose commits a command in this term, or not at all.
func (l *Leadership) Propose(ctx context.Context, envelope store.Envelope) (store.Outcome, error) {
	envelope.Term = l.term
	result, err := l.replica.committer.commit(ctx, envelope)
	if err != nil {
		return store.Outcome{}, err
	}
	return result.Outcomes[0], nil
}

// Health returns how each member is doing.
func (l *Leadership) Health(membership domain.Membership) map[domain.MemberID]domain.Health {
	health := map[domain.MemberID]domain.Health{}
	for _, member := range membership.Members {
		if member.ID == l.Member() {
			health[member.ID] = domain.Health{Reachable: true, CaughtUp: true}
		} else {
			health[member.ID] = l.replica.transport.health(member.ID, l.term)
		}
	}
	return health
}

// HealthChanged closes when a member next starts or stops answering, catches up or falls behind.
func (l *Leadership) HealthChanged() <-chan struct{} {
	_, changed := l.replica.transport.changed.Get()
	return changed
}

// Each change of membership takes the index of the configuration that it was
// planned from, and raft refuses it if there has been another since. That is its
// guard against being stale: unlike a command, it does not carry the term.

// AddLearner adds a member without a vote.
func (l *Leadership) AddLearner(ctx context.Context, member domain.MemberID, from uint64) error {
	return l.change(ctx, func(r *raft.Raft) raft.Future {
		return r.AddNonvoter(raft.ServerID(member), raft.ServerAddress(member), from, requestTimeout)
	})
}

// Promote gives a member a vote.
func (l *Leadership) Promote(ctx context.Context, member domain.MemberID, from uint64) error {
	return l.change(ctx, func(r *raft.Raft) raft.Future {
		return r.AddVoter(raft.ServerID(member), raft.ServerAddress(member), from, requestTimeout)
	})
}

// Demote takes a member's vote.
func (l *Leadership) Demote(ctx context.Context, member domain.MemberID, from uint64) error {
	return l.change(ctx, func(r *raft.Raft) raft.Future { return r.DemoteVoter(raft.ServerID(member), from, requestTimeout) })
}

// Drop removes a member.
func (l *Leadership) Drop(ctx context.Context, member domain.MemberID, from uint64) error {
	return l.change(ctx, func(r *raft.Raft) raft.Future { return r.RemoveServer(raft.ServerID(member), from, requestTimeout) })
}

// HandOver asks a voter to take the lead.
func (l *Leadership) HandOver(ctx context.Context, to domain.MemberID) error {
	return l.change(ctx, func(r *raft.Raft) raft.Future {
		return r.LeadershipTransferToServer(raft.ServerID(to), raft.ServerAddress(to))
	})
}

func (l *Leadership) change(ctx context.Context, start func(*raft.Raft) raft.Future) error {
	if err := l.check(); err != nil {
		return err
	}
	_, err := await(ctx, l.replica.committer, func() raft.Future { return start(l.replica.raft) })
	return err
}
