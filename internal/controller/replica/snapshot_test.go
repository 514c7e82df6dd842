package replica

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func (n *node) wantSnapshot(t *testing.T) {
	t.Helper()
	snapshots := must(n.disk.snapshots.List())(t)
	if len(snapshots) == 0 {
		t.Fatal("it has no snapshot")
	}
	if first := must(n.disk.log.FirstIndex())(t); first != 0 && first <= snapshots[0].Index {
		t.Fatalf("its log starts at %d, within its snapshot of %d", first, snapshots[0].Index)
	}
}

func TestRestartFromASnapshotAndTheLogAfterIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.write(3)
	c.compact()
	c.write(2)
	c.converge()
	before := c.nodes[0].dump(t)
	for _, n := range c.nodes {
		n.off(t)
	}

	// The first is alone, and has only its own disk to go by.
	for _, n := range c.nodes {
		n.on(t)
		n.wantSnapshot(t)
		if after := n.dump(t); after != before {
			t.Fatalf("it held %s\nand now holds %s", before, after)
		}
	}
	// The snapshot remembers requests, so these are all repeats but the last.
	c.writes = 0
	c.write(6)
	c.converge()
}

func TestAMemberThatMissedTheLogCatchesUpFromASnapshot(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.write(2)
	c.converge()
	late := c.follower()
	late.off(t)
	c.write(3)
	// A leader holds an append for a member that is down; a new one has none.
	eventually(t, "a handover", func() error {
		leader, term := c.leader()
		return term.HandOver(t.Context(), c.others(leader)[0].config.Member)
	})
	c.write(1)
	c.compact()

	late.on(t)
	c.write(2)
	c.converge()
	late.wantSnapshot(t)

	late.off(t)
	late.on(t)
	late.wantWrites(t, c.writes)
	c.write(1)
	c.converge()
}

func TestALearnerIsReachableThroughoutASlowFirstSnapshot(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.write(3)
	c.compact()
	learner := c.newNode()
	release := c.throttle(learner)
	c.addLearner(learner)
	learner.awaitSnapshotFile(t)

	began, window := time.Now(), learner.transport.contactWindow
	eventually(t, "the transfer to outlast the time allowed for silence", func() error {
		health := c.health(learner)
		if health.CaughtUp {
			t.Fatalf("it is %+v without a snapshot", health)
		}
		if time.Since(began) < 2*window || !health.Reachable || health.Silence >= window || health.Lag == 0 {
			return fmt.Errorf("it is %+v", health)
		}
		return nil
	})
	c.writeThrough(c.nodes[0])

	release()
	c.converge()
	learner.wantSnapshot(t)
	eventually(t, "the learner to count as caught up", func() error {
		if health := c.health(learner); !health.CaughtUp {
			return fmt.Errorf("it is %+v", health)
		}
		return nil
	})
}

func (c *cluster) writeThrough(n *node) {
	c.t.Helper()
	c.writes++
	must(n.addMachine(c.t.Context(), fmt.Sprint("write-", c.writes)))(c.t)
}

func (n *node) unfinishedSnapshots(t *testing.T) []string {
	t.Helper()
	return must(filepath.Glob(filepath.Join(n.config.Dir, snapshotsDir, "*.tmp", "state.bin")))(t)
}

// awaitSnapshotFile returns the file that a snapshot is arriving in.
func (n *node) awaitSnapshotFile(t *testing.T) string {
	t.Helper()
	var files []string
	eventually(t, "a snapshot to start arriving", func() error {
		if files = n.unfinishedSnapshots(t); len(files) == 0 {
			return os.ErrNotExist
		}
		return nil
	})
	return files[0]
}

// throttle puts a slow link before a node, until it is released. Small
// messages pass at once, and bulk at a pace that finishes no snapshot.
func (c *cluster) throttle(n *node) (release func()) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(c.t)
	c.route(n, netip.MustParseAddrPort(listener.Addr().String()))
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	var links sync.WaitGroup
	relay := func(from net.Conn) {
		defer func() { _ = from.Close() }()
		to, err := net.Dial("tcp", n.config.Address.String())
		if err != nil {
			return
		}
		defer func() { _ = to.Close() }()
		links.Go(func() {
			_, _ = io.Copy(from, to)
			_ = from.Close()
		})
		for buffer := make([]byte, 4096); ; {
			size, err := from.Read(buffer)
			if _, writeErr := to.Write(buffer[:size]); err != nil || writeErr != nil {
				return
			}
			if size == len(buffer) {
				select {
				case <-time.After(time.Second):
				case <-released:
				}
			}
		}
	}
	links.Go(func() {
		for {
			from, err := listener.Accept()
			if err != nil {
				return
			}
			links.Go(func() { relay(from) })
		}
	})
	c.t.Cleanup(func() {
		release()
		_ = listener.Close()
		n.off(c.t)
		links.Wait()
	})
	return release
}
