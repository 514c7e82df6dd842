package replica

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"connectrpc.com/connect"
	"github.com/hashicorp/raft"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestWritesSentTogetherEachGetTheirOwnOutcome(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.write(1)
	follower := c.follower()
	const writers = 30
	var writing sync.WaitGroup
	for count := range writers {
		writing.Go(func() {
			eventually(t, "an outcome", func() error {
				origin := store.Origin{User: "admin", Request: domain.RequestID(fmt.Sprint("together-", count))}
				added, err := store.DoFor(t.Context(), follower.Replica, origin, store.AddMachines{Model: testModel, Count: count})
				if refused := errors.Is(err, errors.NotValid); err != nil && !refused {
					return err
				} else if refused != (count == 0) || len(added.IDs) != count {
					t.Errorf("asking for %d machines gave %v, %v", count, added.IDs, err)
				}
				return nil
			})
		})
	}
	writing.Wait()
	follower.wantWrites(t, 1+writers*(writers-1)/2)
}

func TestAWriteThatWasGivenUpOnIsNotSent(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	ctx, giveUp := context.WithCancel(t.Context())
	giveUp()
	envelope := must(store.Seal(store.Origin{}, store.AddMachines{Model: testModel, Count: 1}))(t)
	c.nodes[0].forward([]*proposal{{ctx: ctx, in: envelope, done: make(chan struct{})}})
	c.write(1)
	c.nodes[0].wantWrites(t, 1)
}

type endedAppend struct {
	raft.ApplyFuture
	err error
}

func (e endedAppend) Error() error { return e.err }

func TestABatchIsTurnedAwayOnlyIfNoneOfItWasTaken(t *testing.T) {
	t.Parallel()
	taken, turnedAway := endedAppend{}, endedAppend{err: raft.ErrNotLeader}
	for _, test := range []struct {
		batch appends
		want  error
	}{
		{appends{taken, nil}, nil},
		{appends{turnedAway, nil, turnedAway}, raft.ErrNotLeader},
		{appends{taken, turnedAway}, raft.ErrLeadershipLost},
		{appends{endedAppend{err: raft.ErrRaftShutdown}, turnedAway}, raft.ErrRaftShutdown},
	} {
		if got := test.batch.Error(); !errors.Is(got, test.want) {
			t.Errorf("%v ends with %v; want %v", test.batch, got, test.want)
		}
	}
}

func TestAFollowerTurnsAwayAWriteWithTheCodeThatEveryReleaseKnows(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	envelopes := []store.Envelope{must(store.Seal(store.Origin{}, store.AddMachines{Model: testModel, Count: 1}))(t)}
	// With no vote, it cannot come to lead during the test.
	learner := c.newNode()
	c.addLearner(learner)
	c.converge()
	for _, from := range []*node{learner, c.nodes[0]} {
		_, err := peer.Call(t.Context(), from.Peers(), learner.config.Member, proposeMethod, envelopes)
		if connect.CodeOf(err) != connect.CodeFailedPrecondition || !answeredNotLeader(err) {
			t.Errorf("the call failed with %v; want failed_precondition", err)
		}
	}
	// Workers take a conflict to be the store's refusal.
	if _, err := learner.committer.commit(t.Context(), envelopes...); !errors.Is(err, errNotLeader) || errors.Is(err, apierror.Conflict) {
		t.Errorf("committing failed with %v; want errNotLeader, and no conflict", err)
	}
}
