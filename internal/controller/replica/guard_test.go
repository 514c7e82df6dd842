package replica

import (
	"context"
	stderrors "errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/juju/errors"
	"golang.org/x/sys/unix"
)

// fillDiskUnder makes the writes to a file that this process has open fail for
// want of room, until it is opened again.
func fillDiskUnder(t *testing.T, path string) {
	t.Helper()
	full := must(os.OpenFile("/dev/full", os.O_RDWR, 0))(t)
	defer func() { _ = full.Close() }()
	path = must(filepath.EvalSymlinks(path))(t)
	eventually(t, path+" to be open", func() error {
		err := os.ErrClosed
		for _, entry := range must(os.ReadDir("/proc/self/fd"))(t) {
			if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); target == path {
				err = unix.Dup3(int(full.Fd()), must(strconv.Atoi(entry.Name()))(t), unix.O_CLOEXEC)
			}
		}
		return err
	})
}

// wantStopped waits for the replica to stop itself, for the reason given.
func (n *node) wantStopped(t *testing.T, reason string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testPatience)
	defer cancel()
	if err := n.Wait(ctx); err == nil || !strings.Contains(err.Error(), reason) {
		t.Fatalf("the replica ended with %v; want %q", err, reason)
	}
}

func TestAMemberStopsOnAFullDiskAndCatchesUpOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	theLog := func(n *node) string { return logPath(n.config.Dir, n.config.Member) }
	theState := func(n *node) string { return filepath.Join(n.config.Dir, stateDir, "state.db-wal") }
	leader := func(c *cluster) *node { n, _ := c.leader(); return n }
	for name, test := range map[string]struct {
		victim func(*cluster) *node
		file   func(*node) string
		reason string
	}{
		"a follower's append": {(*cluster).follower, theLog, "writing raft's log"},
		"the leader's append": {leader, theLog, "writing raft's log"},
		"a follower's apply":  {(*cluster).follower, theState, "applying entry"},
		"the leader's apply":  {leader, theState, "applying entry"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// In an election, the first write to fail would be the term's.
			c := newClusterWithTimeout(t, 3, 3*time.Second)
			c.write(2)
			c.converge()
			victim := test.victim(c)
			applied, _ := victim.Store().Applied()

			fillDiskUnder(t, test.file(victim))
			c.write(3)
			victim.wantStopped(t, test.reason)
			if now, _ := victim.Store().Applied(); now != applied {
				t.Errorf("it went on from entry %d to %d", applied, now)
			}

			victim.off(t)
			victim.on(t)
			c.converge()
		})
	}
}

func TestAMemberThatCannotSaveANewTermStopsAndCastsNoVote(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.write(1)
	c.converge()
	victim, candidate, absent := c.nodes[0], c.nodes[1], c.nodes[2]
	candidate.off(t)
	absent.off(t)
	eventually(t, "the term to end", func() error {
		if leader, _ := victim.Leader(); leader != "" {
			return errors.New("it has a leader")
		}
		return nil
	})

	fillDiskUnder(t, logPath(victim.config.Dir, victim.config.Member))
	candidate.on(t)
	candidatesLast := candidate.raft.LastIndex()
	victim.wantStopped(t, "raft's term")
	victim.off(t)
	if candidate.raft.LastIndex() != candidatesLast {
		t.Errorf("a term began: the log went from %d to %d", candidatesLast, candidate.raft.LastIndex())
	}

	victim.on(t)
	c.write(1)
	absent.on(t)
	c.converge()
}

func TestAMemberStopsWhenItCannotTakeASnapshot(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.write(2)
	n := c.nodes[0]
	folder := filepath.Join(n.config.Dir, snapshotsDir)
	check(t, stderrors.Join(os.Remove(folder), os.WriteFile(folder, nil, 0o600)))

	if n.raft.Snapshot().Error() == nil {
		t.Fatal("it took a snapshot")
	}
	n.wantStopped(t, "writing a snapshot")

	n.off(t)
	check(t, os.Remove(folder))
	n.on(t)
	c.write(1)
	c.compact()
}

func TestALearnerStopsWhenASnapshotFillsItsDisk(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.write(3)
	c.compact()
	learner := c.newNode()
	release := c.throttle(learner)
	c.addLearner(learner)

	unfinished := learner.awaitSnapshotFile(t)
	fillDiskUnder(t, unfinished)
	release()
	learner.wantStopped(t, "writing a snapshot")

	learner.off(t)
	learner.on(t)
	c.converge()
	if _, err := os.Stat(unfinished); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the unfinished snapshot is still there: %v", err)
	}
}

func TestHeartbeatsAloneDoNotEndASilence(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	transport, term := c.nodes[0].transport, c.nodes[0].raft.CurrentTerm()
	lastContact := func() string {
		transport.mu.Lock()
		defer transport.mu.Unlock()
		return fmt.Sprint(transport.follower("other", term).lastContact)
	}
	transport.observe("other", term, unix.ECONNRESET, nil)
	before := lastContact()
	if transport.observe("other", term, nil, func(*follower) {}); lastContact() != before {
		t.Error("a heartbeat counted as a sign of life")
	}
	if transport.observe("other", term, nil, func(f *follower) { f.appended = true }); lastContact() == before {
		t.Error("an append did not count as a sign of life")
	}
}
