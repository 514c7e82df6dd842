package replica

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// knownLeader is who leads, as far as this replica knows.
type knownLeader struct {
	// member is "" and term is 0 while nobody does.
	member domain.MemberID
	term   uint64
	// since is when this replica saw the change.
	since time.Time
}

// Leader returns who leads, or "" if this replica knows of nobody, and a
// channel that closes when that changes.
func (r *Replica) Leader() (domain.MemberID, <-chan struct{}) {
	leader, changed := r.finder.leader.Get()
	return leader.member, changed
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

// leaderRetries spaces out the calls to a leader that fails them.
var leaderRetries = backoff.Policy{First: 20 * time.Millisecond, Limit: 200 * time.Millisecond}

// Patience is how long a replica may be without a leader before it tells callers
// that there is no quorum. An election takes a few timeouts, and controllers that
// were restarted together do not come up in the same instant.
func (r *Replica) Patience() time.Duration { return r.config.quorumTimeout() }

func (c Config) quorumTimeout() time.Duration { return time.Second + 4*c.ElectionTimeout }

// leaderFinder gets calls to the leader, or finds out why there can be none.
type leaderFinder struct {
	// ctx ends when the replica stops.
	ctx    context.Context
	config Config
	store  *store.Store
	peers  *peer.Network
	// leader is set by Open, and afterwards only by the goroutine of trackLeader.
	leader notify.Value[knownLeader]
	// checkQuorum is pingVoters, shared among the callers who wait.
	checkQuorum func(context.Context) (struct{}, error)
}

// withLeader calls try with each leader in turn until it succeeds. It waits
// through elections, but not for one that cannot be won.
func (f *leaderFinder) withLeader(ctx context.Context, try func(ctx context.Context, leader domain.MemberID) error) error {
	began := f.config.Clock.Now()
	for retries := leaderRetries.Start(f.config.Clock); ; {
		leader, changed := f.leader.Get()
		troubleSince := leader.since
		if leader.member != "" {
			err := until(ctx, changed, func(ctx context.Context) error { return try(ctx, leader.member) })
			if err == nil {
				return nil
			}
			f.config.Logger.DebugContext(ctx, "call to the leader failed", "leader", leader.member, "error", err)
			troubleSince = began
		}
		if f.ctx.Err() != nil {
			return ErrNotReady
		}
		if f.config.Clock.Now().Sub(troubleSince) > f.config.quorumTimeout() {
			if _, err := f.checkQuorum(ctx); err != nil {
				if now, _ := f.leader.Get(); now == leader {
					return err
				}
			}
		}
		if err := loop.Pause(ctx, f.config.Clock, retries.Next(), changed); err != nil {
			return errors.Annotate(err, "waiting for a leader")
		}
	}
}

// until runs work with a context that also ends when closed does.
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

// unreachable pings members, and returns those that do not answer.
func (f *leaderFinder) unreachable(ctx context.Context, members []domain.MemberID) []domain.MemberID {
	answered := peer.AskWithin(ctx, 2*f.config.contactWindow(), members, pingMethod.With(f.peers, struct{}{}))
	return slices.DeleteFunc(slices.Clone(members), func(member domain.MemberID) bool {
		_, found := answered[member]
		return found
	})
}

// pingVoters fails if there can be no leader, and says why.
func (f *leaderFinder) pingVoters() (struct{}, error) {
	controllers, err := store.Read(f.ctx, f.store, store.Reader.Controllers)
	if err != nil || !controllers.Membership.Has(f.config.Member) {
		return struct{}{}, ErrNotReady
	}
	voters := controllers.Membership.Voters()
	silent := f.unreachable(f.ctx, voters)
	if 2*len(silent) < len(voters) {
		return struct{}{}, nil
	}
	noQuorum := &NoQuorumError{Voters: len(voters)}
	for _, member := range silent {
		name := "member " + string(member)
		if machine, found := controllers.ByMember(member); found {
			name = fmt.Sprintf("machine %s (%s)", machine.Key.ID, machine.Controller.PeerAddress)
		}
		noQuorum.Unreachable = append(noQuorum.Unreachable, name)
	}
	slices.Sort(noQuorum.Unreachable)
	return struct{}{}, noQuorum
}
