package replica

import (
	stderrors "errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/store"
)

func TestAnyMemberTakesAWriteAndSyncShowsItOnTheOthers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	for range 3 * len(c.nodes) {
		c.write(1)
		c.nodes[c.writes%len(c.nodes)].wantWrites(t, c.writes)
		c.converge()
	}
}

func TestARefusalComesBackThroughAFollower(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	eventually(t, "a refusal", func() error {
		if _, err := store.Do(t.Context(), c.follower().Replica, store.AddMachines{Model: testModel, Count: -1}); !errors.Is(err, errors.NotValid) {
			return fmt.Errorf("got %v", err)
		}
		return nil
	})
	c.converge()
}

func TestARequestHappensOnceAcrossAFailover(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.write(1)
	leader, term := c.leader()

	// Each survivor sends the same requests, while the leader goes.
	const requests = 12
	var writers sync.WaitGroup
	underWay := make(chan struct{})
	begun := sync.OnceFunc(func() { close(underWay) })
	for _, n := range c.others(leader) {
		writers.Go(func() {
			defer begun()
			for i := 1; i <= requests; i++ {
				id, err := n.addMachine(t.Context(), fmt.Sprint("write-", i))
				if err != nil || string(id) != fmt.Sprint(i) {
					t.Errorf("request %d made machine %q: %v", i, id, err)
					return
				}
				if i == requests/3 {
					begun()
				}
			}
		})
	}
	<-underWay
	leader.off(t)
	writers.Wait()

	if term.Confirm(t.Context()) == nil {
		t.Error("the old leader's term was confirmed")
	}
	c.writes = requests
	leader.on(t)
	c.converge()
}

func TestWithoutQuorumCallsFailAndNameTheMissing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.write(2)
	c.converge()
	survivor, lost := c.nodes[0], c.nodes[1:]
	for _, n := range lost {
		n.off(t)
	}
	eventually(t, "the survivor to know of no leader", func() error {
		if leader, _ := survivor.Leader(); leader != "" {
			return fmt.Errorf("it follows %s", leader)
		}
		return nil
	})

	_, writeErr := survivor.addMachine(t.Context(), "refused")
	for _, err := range []error{writeErr, survivor.Sync(t.Context())} {
		noQuorum, ok := stderrors.AsType[*NoQuorumError](err)
		if !ok || noQuorum.Voters != 3 || noQuorum.MayApply {
			t.Fatalf("got %#v (%[1]v)", err)
		}
		for _, n := range lost {
			if !strings.Contains(err.Error(), string(n.config.Member)) {
				t.Errorf("%q does not name %s", err, n.config.Member)
			}
		}
	}
	survivor.wantWrites(t, 2)

	lost[0].on(t)
	c.write(1)
	c.converge()
}
