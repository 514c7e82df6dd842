package replica

import (
	"context"
	stderrors "errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	digestMethod  peer.Method[uint64, digestReply]         = "/muster.peer/Digest"
	verdictMethod peer.Method[domain.Comparison, struct{}] = "/muster.peer/Verdict"

	// verdictFormat is the first format in which an outvoted replica stops. Before
	// it, members that run release 0.1.0 give no digest.
	verdictFormat = 2
	// digestTimeout is how long a member has to reach an index and hash its rows.
	digestTimeout = 5 * time.Second
	// quietLimit is how long to wait for writes that would reach an index.
	quietLimit   = 500 * time.Millisecond
	compareTries = 8
)

var (
	errPassed    = errors.New("a replica has passed the index")
	errUnreached = errors.New("the log has not reached the index")
)

type digestReply struct {
	Digest domain.Digest `json:"digest,omitempty"`
	// Passed means that the replica has applied later entries, and has no digest.
	Passed bool `json:"passed,omitempty"`
}

// Compare has each member hash its rows at one index, and stops any that a
// majority of the voters agree against. It writes nothing to the log.
func (r *Replica) Compare(ctx context.Context) (domain.Comparison, error) {
	return r.comparisons.do(ctx, func() (domain.Comparison, error) { return r.compare(r.ctx, func() {}) })
}

// compare calls agreed as soon as a majority has this replica's rows.
func (r *Replica) compare(ctx context.Context, agreed func()) (comparison domain.Comparison, err error) {
	// An idle cluster is compared where it stands, and a busy one a little ahead.
	var ahead uint64
	for range compareTries {
		from, _ := r.store.Applied()
		comparison, err = r.compareAt(ctx, from+ahead, agreed)
		switch now, _ := r.store.Applied(); {
		case errors.Is(err, errPassed):
			ahead = 2*max(ahead, now-from) + 1
		case errors.Is(err, errUnreached):
			ahead = 0
		case err != nil:
			return comparison, err
		default:
			binding, err := r.verdictsBind(ctx)
			if binding {
				r.deliverVerdicts(ctx, comparison)
			}
			return comparison, err
		}
	}
	return comparison, fmt.Errorf("finding an index to compare the replicas at: %w", err)
}

func (r *Replica) verdictsBind(ctx context.Context) (bool, error) {
	return store.Read(ctx, r.store, func(r store.Reader) (bool, error) { return r.HasFormat(verdictFormat) })
}

// members is raft's own configuration, which wrong rows cannot have changed.
func (r *Replica) members() domain.Membership {
	return domain.Membership{Members: membersOf(r.raft.GetConfiguration().Configuration())}
}

func (r *Replica) compareAt(ctx context.Context, index uint64, agreed func()) (domain.Comparison, error) {
	membership := r.members()
	calls, cancel := context.WithTimeout(ctx, digestTimeout)
	defer cancel()
	var unreached atomic.Bool
	quiet := r.config.Clock.AfterFunc(quietLimit, func() {
		if applied, _ := r.store.Applied(); applied < index {
			unreached.Store(true)
			cancel()
		}
	})
	defer quiet.Stop()
	comparison := domain.Comparison{Index: index, Digests: map[domain.MemberID]domain.Digest{}}
	for answer := range peer.AskAll(calls, membership.IDs(), digestMethod.With(r.peers, index)) {
		switch {
		case unreached.Load():
			return domain.Comparison{}, errUnreached
		case answer.Value.Passed:
			return domain.Comparison{}, errPassed
		case answer.Value.Digest == "":
			// A member that fails to answer is left out.
			continue
		}
		comparison.Digests[answer.Member] = answer.Value.Digest
		if majority, found := comparison.Majority(membership.Voters()); found && majority == comparison.Digests[r.config.Member] {
			agreed()
		}
	}
	return comparison, ctx.Err()
}

func (r *Replica) digest(ctx context.Context, _ domain.MemberID, index uint64) (digestReply, error) {
	ctx, cancel := context.WithTimeout(ctx, digestTimeout)
	defer cancel()
	pinned, err := r.pinner.pin(ctx, index)
	if err != nil {
		return digestReply{}, err
	}
	defer func() { _ = pinned.Close() }()
	if pinned.Index() > index {
		return digestReply{Passed: true}, nil
	}
	began := r.config.Clock.Now()
	digest, err := pinned.Digest(ctx)
	if err != nil && ctx.Err() == nil {
		// The next start builds the store afresh.
		r.halt(errors.Annotate(err, "hashing the state"))
	}
	r.digestTime.Store(int64(r.config.Clock.Now().Sub(began)))
	return digestReply{Digest: digest}, err
}

// deliverVerdicts tells the outvoted members, and this one last, since it stops at once.
func (r *Replica) deliverVerdicts(ctx context.Context, comparison domain.Comparison) {
	ctx, cancel := context.WithTimeout(ctx, digestTimeout)
	defer cancel()
	voters := r.members().Voters()
	for member := range comparison.Digests {
		if member != r.config.Member && comparison.Outvoted(member, voters) {
			// One that stops does not answer. Any other is told after the next comparison.
			_, _ = peer.Call(ctx, r.peers, member, verdictMethod, comparison)
		}
	}
	r.obey(comparison)
}

// obey stops this replica for good if it has been outvoted.
func (r *Replica) obey(comparison domain.Comparison) {
	if comparison.Outvoted(r.config.Member, r.members().Voters()) {
		reason := fmt.Sprintf("its rows at entry %d differ from those of a majority of the voters", comparison.Index)
		r.halt(stderrors.Join(errors.New(reason), markOutvoted(r.config.Dir, reason)))
	}
}
