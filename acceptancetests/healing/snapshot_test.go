package healing

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/probe"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// snapshotThreshold is how many entries make a controller take a snapshot.
const snapshotThreshold = 8192

func TestALearnerIsKeptThroughASlowFirstSnapshot(t *testing.T) {
	t.Parallel()
	const learner = "1"
	all := []string{"0", "1", "2"}
	c := bootstrap(t)
	c.MustRun(t, "model-config", slowBoot)
	c.MustRun(t, "enable-ha")
	nodes := []harness.Node{c.Node(t, "0"), c.Node(t, "1"), c.Node(t, "2")}

	step(t, "a long log is cut down to a snapshot", func(t *testing.T) {
		const writers = 128
		var writing errgroup.Group
		for range writers {
			writing.Go(func() (err error) {
				for i := 0; i < snapshotThreshold/writers && err == nil; i++ {
					_, err = c.api.Models().SetConstraints(harness.Context(t), &musterv1.SetConstraintsRequest{Model: model, Constraints: fmt.Sprint("cores=", i)})
				}
				return err
			})
		}
		if err := writing.Wait(); err != nil {
			t.Fatal(err)
		}
		harness.Eventually(t, "a snapshot", func() error { return probe.HasSnapshot(nodes[0]) })
	})

	step(t, "the learner shows as catching up, and no machine is added", func(t *testing.T) {
		// Holding the learner's port, and then the leader, makes time to slow its disk.
		s := c.waitForShape(t, "a peer address", func(s shape) bool { return s.machine(learner).GetController().GetPeerAddress() != "" })
		address := s.machine(learner).GetController().GetPeerAddress()
		port, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = port.Close() }()
		c.FinishBoot(t, learner)
		harness.Eventually(t, "the learner to try its port", func() error {
			if !strings.Contains(nodes[1].Log(), "address already in use") {
				return errors.New("its log says nothing of it")
			}
			return nil
		})
		nodes[0].Freeze(t)
		_ = port.Close()
		harness.Eventually(t, "the learner's replica to open", func() error {
			// A dial could reach the test's own port, which a child that is being started still holds.
			if !strings.Contains(nodes[1].Log(), "entering follower state") {
				return errors.New("its log says nothing of it")
			}
			return nil
		})
		resume := probe.StallState(t, nodes[1])
		defer resume()
		nodes[0].Thaw(t)

		harness.Eventually(t, "the snapshot to arrive", func() error { return probe.HasSnapshot(nodes[1]) })
		arrived := time.Now()
		c.MustRun(t, "controller-config", "ha-replace-after=1s")
		s = c.waitForShape(t, "it to be catching up for longer than replacement takes", func(s shape) bool {
			if !slices.Equal(s.ids(), all) || s.machine(learner).GetController().GetHaState() != musterv1.HAState_HA_STATE_PENDING {
				t.Fatalf("the controller is %v", s)
			}
			return time.Since(arrived) > lostAfter+time.Second && strings.Contains(s.machine(learner).GetController().GetMessage(), "catching up")
		})
		says(t, c.MustRun(t, "status", learner), "adding-vote", "catching up with the leader")
		c.MustRun(t, "controller-config", "ha-replace-after=never")

		resume()
		c.FinishBoot(t, "2")
		c.WaitForControllers(t, all...)
		c.waitForInstances(t, all...)
		if was, now := s.member(learner), c.shape(t).member(learner); now != was {
			t.Errorf("it was member %s, and is %s", was, now)
		}
	})

	step(t, "the snapshots are private, and every controller starts from its own", func(t *testing.T) {
		for _, node := range nodes {
			if err := probe.HasSnapshot(node); err != nil {
				t.Error(err)
			}
			node.PowerCut(t)
			probe.WantPrivate(t, probe.ReplicaDir(node))
		}
		for _, node := range nodes {
			node.PowerOn(t)
		}
		c.WaitForControllers(t, all...)
		c.wantWrite(t, 7)
		probe.WaitForSameState(t, nodes...)
	})
}
