package replica

import (
	"context"
	stderrors "errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// haltFormat is the first format in which an outvoted replica stops. Before
	// it, members that run release 0.1.0 give no digest.
	haltFormat = 2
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

// comparer checks that the members' stores hold the same rows.
type comparer struct {
	config Config
	raft   *raft.Raft
	store  *store.Store
	pinner *pinner
	peers  *peer.Network
	halt   func(error)
	// digestTime is how many nanoseconds the last hash of the rows took.
	digestTime atomic.Int64
}

// Compare has each member hash its rows at one index, and stops any that a
// majority of the voters agree against. It writes nothing to the log.
func (r *Replica) Compare(ctx context.Context) (domain.Comparison, error) {
	return r.sharedCompare(ctx)
}

// compare calls agreed as soon as a majority has this replica's rows.
func (c *comparer) compare(ctx context.Context, agreed func()) (comparison domain.Comparison, err error) {
	// An idle cluster is compared where it stands, and a busy one a little ahead.
	var ahead uint64
	for range compareTries {
		from, _ := c.store.Applied()
		comparison, err = c.compareAt(ctx, from+ahead, agreed)
		switch now, _ := c.store.Applied(); {
		case errors.Is(err, errPassed):
			ahead = 2*max(ahead, now-from) + 1
		case errors.Is(err, errUnreached):
			ahead = 0
		case err != nil:
			return comparison, err
		default:
			halts, err := c.haltsOutvoted(ctx)
			if halts {
				c.notifyOutvoted(ctx, comparison)
			}
			return comparison, err
		}
	}
	return comparison, fmt.Errorf("finding an index to compare the replicas at: %w", err)
}

// haltsOutvoted reports whether the state's format is one in which an outvoted replica stops.
func (c *comparer) haltsOutvoted(ctx context.Context) (bool, error) {
	return store.Read(ctx, c.store, func(r store.Reader) (bool, error) { return r.HasFormat(haltFormat) })
}

func (c *comparer) compareAt(ctx context.Context, index uint64, agreed func()) (domain.Comparison, error) {
	membership := latestMembership(c.raft)
	calls, cancel := context.WithTimeout(ctx, digestTimeout)
	defer cancel()
	var unreached atomic.Bool
	quiet := c.config.Clock.AfterFunc(quietLimit, func() {
		if applied, _ := c.store.Applied(); applied < index {
			unreached.Store(true)
			cancel()
		}
	})
	defer quiet.Stop()
	comparison := domain.Comparison{Index: index, Digests: map[domain.MemberID]domain.Digest{}}
	for answer := range peer.AskAll(calls, membership.IDs(), digestMethod.With(c.peers, index)) {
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
		if majority, found := comparison.Majority(membership.Voters()); found && majority == comparison.Digests[c.config.Member] {
			agreed()
		}
	}
	return comparison, ctx.Err()
}

func (c *comparer) digest(ctx context.Context, _ domain.MemberID, index uint64) (digestReply, error) {
	ctx, cancel := context.WithTimeout(ctx, digestTimeout)
	defer cancel()
	pinned, err := c.pinner.pin(ctx, index)
	if err != nil {
		return digestReply{}, err
	}
	defer func() { _ = pinned.Close() }()
	if pinned.Index() > index {
		return digestReply{Passed: true}, nil
	}
	began := c.config.Clock.Now()
	digest, err := pinned.Digest(ctx)
	if err != nil && ctx.Err() == nil {
		// The next start builds the store afresh.
		c.halt(errors.Annotate(err, "hashing the state"))
	}
	c.digestTime.Store(int64(c.config.Clock.Now().Sub(began)))
	return digestReply{Digest: digest}, err
}

// notifyOutvoted sends the comparison to each outvoted member. This one comes last, since it stops at once.
func (c *comparer) notifyOutvoted(ctx context.Context, comparison domain.Comparison) {
	ctx, cancel := context.WithTimeout(ctx, digestTimeout)
	defer cancel()
	voters := latestMembership(c.raft).Voters()
	for member := range comparison.Digests {
		if member != c.config.Member && comparison.Outvoted(member, voters) {
			// One that stops does not answer. Any other is told after the next comparison.
			_, _ = peer.Call(ctx, c.peers, member, verdictMethod, comparison)
		}
	}
	c.haltIfOutvoted(comparison)
}

// haltIfOutvoted stops this replica for good if it has been outvoted.
func (c *comparer) haltIfOutvoted(comparison domain.Comparison) {
	if comparison.Outvoted(c.config.Member, latestMembership(c.raft).Voters()) {
		reason := fmt.Sprintf("its rows at entry %d differ from those of a majority of the voters", comparison.Index)
		c.halt(stderrors.Join(errors.New(reason), markOutvoted(c.config.Dir, reason)))
	}
}
