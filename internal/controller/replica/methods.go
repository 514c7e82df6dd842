package replica

import (
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// The calls that replicas make to each other. The first three go to the leader.
const (
	proposeMethod   peer.Method[[]store.Envelope, committed] = "/muster.peer/Propose"
	readIndexMethod peer.Method[struct{}, uint64]            = "/muster.peer/ReadIndex"
	healthMethod    peer.Method[struct{}, healthReport]      = "/muster.peer/Health"

	pingMethod    peer.Method[struct{}, struct{}]          = "/muster.peer/Ping"
	digestMethod  peer.Method[uint64, digestReply]         = "/muster.peer/Digest"
	verdictMethod peer.Method[domain.Comparison, struct{}] = "/muster.peer/Verdict"
)

type healthReport struct {
	Leader  domain.MemberID                   `json:"leader"`
	Members map[domain.MemberID]domain.Health `json:"members"`
	// RowsInDispute means that the leader's CheckRows fails.
	RowsInDispute bool `json:"unsettled,omitempty"`
}

// errNotLeader promises that nothing was written. It has no kind, so that the workers
// of a deposed leader do not take it for the store's refusal of their command.
var errNotLeader = errors.New("this controller cannot lead just now")

// encodeNotLeader gives errNotLeader the code by which every release knows it
// between controllers: that of a conflict.
func encodeNotLeader[T any](value T, err error) (T, error) {
	if errors.Is(err, errNotLeader) {
		err = apierror.Encode(errors.WithType(err, apierror.Conflict))
	}
	return value, err
}

// answeredNotLeader reports whether a call's error is an encoded errNotLeader.
func answeredNotLeader(err error) bool { return errors.Is(apierror.Decode(err), apierror.Conflict) }

func (r *Replica) servePeers() {
	peer.Serve(r.peers, proposeMethod, func(ctx context.Context, _ domain.MemberID, envelopes []store.Envelope) (committed, error) {
		return encodeNotLeader(r.committer.commit(ctx, envelopes...))
	})
	peer.Serve(r.peers, readIndexMethod, func(ctx context.Context, _ domain.MemberID, _ struct{}) (uint64, error) {
		return encodeNotLeader(r.committer.barrier(ctx))
	})
	peer.Serve(r.peers, healthMethod, func(ctx context.Context, _ domain.MemberID, _ struct{}) (healthReport, error) {
		leadership, _ := r.Leadership()
		if leadership == nil {
			return encodeNotLeader(healthReport{}, errNotLeader)
		}
		membership, err := store.Read(ctx, r.store, store.Reader.Membership)
		return healthReport{Leader: r.config.Member, Members: leadership.Health(membership), RowsInDispute: leadership.CheckRows() != nil}, err
	})
	peer.Serve(r.peers, pingMethod, func(context.Context, domain.MemberID, struct{}) (struct{}, error) { return struct{}{}, nil })
	peer.Serve(r.peers, digestMethod, r.comparer.digest)
	peer.Serve(r.peers, verdictMethod, func(_ context.Context, _ domain.MemberID, comparison domain.Comparison) (struct{}, error) {
		r.comparer.haltIfOutvoted(comparison)
		return struct{}{}, nil
	})
}

// Health returns the leader, and what it sees of each member.
func (r *Replica) Health(ctx context.Context) (domain.MemberID, map[domain.MemberID]domain.Health, error) {
	report, err := peer.CallLeader(ctx, r.peers, healthMethod, struct{}{})
	return report.Leader, report.Members, err
}

// Unreachable returns the members that do not answer a ping now.
func (r *Replica) Unreachable(ctx context.Context) ([]domain.MemberID, error) {
	membership, err := store.Read(ctx, r.store, store.Reader.Membership)
	return r.finder.unreachable(ctx, membership.IDs()), err
}

// MajorityAgrees puts a question to every voter, and reports whether more than
// half of them say yes before ctx ends. One that cannot answer counts as a no.
func MajorityAgrees[Question any](ctx context.Context, r *Replica, method peer.Method[Question, bool], question Question) bool {
	voters, agreed := latestMembership(r.raft).Voters(), 0
	for answer := range peer.AskAll(ctx, voters, method.With(r.peers, question)) {
		if answer.Err == nil && answer.Value {
			agreed++
		}
		if 2*agreed > len(voters) {
			return true
		}
	}
	return false
}
