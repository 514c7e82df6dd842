package replica

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// sighting is who leads, as far as this replica knows.
type sighting struct {
	// member is "" while nobody does.
	member domain.MemberID
	term   uint64
	since  time.Time
}

// Leader returns who leads, or "" if this replica is out of touch, and a
// channel that closes when that changes.
func (r *Replica) Leader() (domain.MemberID, <-chan struct{}) {
	leader, changed := r.leader.Get()
	return leader.member, changed
}

// trackLeader publishes each change of leader, and runs this replica's terms.
func (r *Replica) trackLeader() {
	// One slot is enough: each event only prompts a look at the present state.
	events := make(chan raft.Observation, 1)
	observer := raft.NewObserver(events, false, nil)
	r.raft.RegisterObserver(observer)
	defer r.raft.DeregisterObserver(observer)
	endTerm := func() {}
	defer func() { endTerm() }()
	for {
		_, id := r.raft.LeaderWithID()
		now := sighting{member: domain.MemberID(id), since: r.config.Clock.Now()}
		if now.member != "" {
			now.term = r.raft.CurrentTerm()
		}
		if was, _ := r.leader.Get(); now.member != was.member || now.term != was.term {
			endTerm()
			endTerm = func() {}
			if now.member == r.config.Member {
				endTerm = r.beginTerm(now.term)
			}
			r.leader.Set(now)
		}
		select {
		case <-events:
		case <-r.ctx.Done():
			r.leader.Set(sighting{since: now.since})
			return
		}
	}
}

// ErrNotReady means that this replica cannot serve, though others may.
var ErrNotReady = errors.New("this controller is not ready")

// NoQuorumError means that no majority of the voters can be reached from here.
type NoQuorumError struct {
	Voters      int
	Unreachable []string
	// MayApply means that the write reached a log, and may yet be committed.
	MayApply bool
}

func (e *NoQuorumError) Error() string {
	message := fmt.Sprintf("no quorum: %d of %d voting controllers are unreachable: %s",
		len(e.Unreachable), e.Voters, strings.Join(e.Unreachable, ", "))
	if e.MayApply {
		message += "; the request may still take effect when they return"
	}
	return message
}

const retryPause = 20 * time.Millisecond

// Patience is how long a replica may be without a leader before it tells callers
// that there is no quorum. An election takes a few timeouts, and controllers that
// were restarted together do not come up in the same instant.
func (r *Replica) Patience() time.Duration { return time.Second + 4*r.config.ElectionTimeout }

// withLeader calls try with each leader in turn until it succeeds. It waits
// through elections, but not for one that cannot be won.
func (r *Replica) withLeader(ctx context.Context, try func(ctx context.Context, leader domain.MemberID) error) error {
	began := r.config.Clock.Now()
	for pause := retryPause; ; pause = min(2*pause, 10*retryPause) {
		leader, changed := r.leader.Get()
		troubleSince := leader.since
		if leader.member != "" {
			err := until(ctx, changed, func(ctx context.Context) error { return try(ctx, leader.member) })
			if err == nil {
				return nil
			}
			r.config.Logger.DebugContext(ctx, "call to the leader failed", "leader", leader.member, "error", err)
			troubleSince = began
		}
		if r.ctx.Err() != nil {
			return ErrNotReady
		}
		if r.config.Clock.Now().Sub(troubleSince) > r.Patience() {
			if _, verdict := r.rollCalls.do(ctx, r.callRoll); verdict != nil {
				if now, _ := r.leader.Get(); now == leader {
					return verdict
				}
			}
		}
		if err := loop.Pause(ctx, r.config.Clock, pause, changed); err != nil {
			return errors.Annotate(err, "waiting for a leader")
		}
	}
}

// until runs work with a context that also ends when a channel closes.
func until(ctx context.Context, closed <-chan struct{}, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-closed:
			cancel()
		case <-ctx.Done():
		}
	}()
	return work(ctx)
}

const pingMethod peer.Method[struct{}, struct{}] = "/muster.peer/Ping"

// silent pings members, and returns those that do not answer.
func (r *Replica) silent(ctx context.Context, members []domain.MemberID) []domain.MemberID {
	ctx, cancel := context.WithTimeout(ctx, 2*r.transport.contactWindow)
	defer cancel()
	answered, _ := peer.AskAll(ctx, members, pingMethod.With(r.peers, struct{}{})).Collect()
	return slices.DeleteFunc(slices.Clone(members), func(member domain.MemberID) bool {
		_, found := answered[member]
		return found
	})
}

// callRoll fails if there can be no leader, and says why.
func (r *Replica) callRoll() (struct{}, error) {
	controllers, err := store.Read(r.ctx, r.store, store.Reader.Controllers)
	if err != nil || !controllers.Membership.Has(r.config.Member) {
		return struct{}{}, ErrNotReady
	}
	voters := controllers.Membership.Voters()
	silent := r.silent(r.ctx, voters)
	if 2*len(silent) < len(voters) {
		return struct{}{}, nil
	}
	verdict := &NoQuorumError{Voters: len(voters)}
	for _, member := range silent {
		name := "member " + string(member)
		if machine, found := controllers.ByMember(member); found {
			name = fmt.Sprintf("machine %s (%s)", machine.Key.ID, machine.Controller.PeerAddress)
		}
		verdict.Unreachable = append(verdict.Unreachable, name)
	}
	slices.Sort(verdict.Unreachable)
	return struct{}{}, verdict
}
