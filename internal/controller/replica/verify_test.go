package replica

import (
	"crypto/tls"
	"sync/atomic"
	"testing"

	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/internal/controller/peer"
)

// partitions restarts each node so that it can be cut off from the others while it runs.
func (c *cluster) partitions() (cut func(*node)) {
	isCut := map[*node]*atomic.Bool{}
	for _, n := range c.nodes {
		flag, certificate := &atomic.Bool{}, n.config.Certificate
		isCut[n] = flag
		n.off(c.t)
		n.config.Certificate = func() (*tls.Certificate, error) {
			if flag.Load() {
				return nil, errors.New("cut off")
			}
			return certificate()
		}
		n.on(c.t)
	}
	return func(n *node) {
		isCut[n].Store(true)
		n.network.hangUp()
	}
}

// withoutLogGrowth repeats work until it has run within one term, and fails if that term's log grew.
func (c *cluster) withoutLogGrowth(work func(leader *node, term *Leadership) error) {
	c.t.Helper()
	eventually(c.t, "a term that outlasts the work", func() error {
		leader, term := c.leader()
		if err := term.Confirm(c.t.Context()); err != nil {
			return err
		}
		before := leader.raft.LastIndex()
		if err := work(leader, term); err != nil {
			return err
		}
		after := leader.raft.LastIndex()
		if err := term.check(); err != nil {
			return err
		}
		if after != before {
			c.t.Fatalf("the log grew from %d to %d", before, after)
		}
		return nil
	})
}

func TestCatchUpShowsEveryWriteAndAddsNothingToTheLog(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	for range 5 {
		c.write(1)
		c.withoutLogGrowth(func(*node, *Leadership) error {
			var callers errgroup.Group
			for _, n := range c.nodes {
				callers.Go(func() error { return n.CatchUp(c.t.Context()) })
			}
			return callers.Wait()
		})
		for _, n := range c.nodes {
			n.wantWrites(t, c.writes)
		}
	}
}

func TestOnlyVotersOfTheTermVerifyIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	voters := c.others(nil)
	for range 3 {
		c.addLearner(c.newNode())
	}
	c.converge()
	leader, term := c.leader()
	eventually(t, "a member to deny an earlier term", func() error {
		current, err := peer.Call(t.Context(), leader.peers, c.others(leader)[0].Member(), termMethod, term.term-1)
		if current {
			t.Fatal("a member vouched for a term that it has left")
		}
		return err
	})
	for _, n := range voters {
		if n != leader {
			n.off(t)
		}
	}
	if term.Verify(t.Context()) == nil {
		t.Error("the term was verified by members that have no vote")
	}
}
