package replica

import (
	"bytes"
	"context"
	"database/sql"
	stderrors "errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

func (n *node) logFile() string { return logPath(n.config.Dir, n.config.Member) }

func (n *node) snapshotFile(t *testing.T, name string) string {
	return filepath.Join(n.config.Dir, snapshotsDir, must(latestByName(n.config.Dir))(t).ID, name)
}

// overwrite changes every copy of some text in a file, in place.
func overwrite(t *testing.T, path, old, replacement string) {
	t.Helper()
	content := must(os.ReadFile(path))(t)
	if !bytes.Contains(content, []byte(old)) {
		t.Fatalf("%s has no %q", path, old)
	}
	file := must(os.OpenFile(path, os.O_WRONLY, 0))(t)
	must(file.Write(bytes.ReplaceAll(content, []byte(old), []byte(replacement))))(t)
	check(t, file.Close())
}

// editLog rewrites each entry of a stopped replica, and leaves its checksum to edit.
func (n *node) editLog(t *testing.T, edit func(*raft.Log)) {
	t.Helper()
	bolt := must(openBolt(n.logFile()))(t)
	for index := must(bolt.FirstIndex())(t); index <= must(bolt.LastIndex())(t); index++ {
		var log raft.Log
		check(t, bolt.GetLog(index, &log))
		edit(&log)
		check(t, bolt.StoreLog(&log))
	}
	check(t, bolt.Close())
}

func (n *node) wantDamage(t *testing.T, reason string) {
	t.Helper()
	opened, err := Open(n.config)
	if err == nil {
		check(t, opened.Close())
	}
	if !isDamage(err) || !strings.Contains(err.Error(), reason) {
		t.Fatalf("opening gave %v; want damage, with %q", err, reason)
	}
}

func TestDamageIsFoundAtStart(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		harm   func(*testing.T, *node)
		reason string
	}{
		"a changed command": {func(t *testing.T, n *node) { overwrite(t, n.logFile(), `"write-4"`, `"write-5"`) }, "fails its checksum"},
		"a lost checksum":   {func(t *testing.T, n *node) { n.editLog(t, func(log *raft.Log) { log.Extensions = nil }) }, "lost its checksum"},
		"a log cut short":   {func(t *testing.T, n *node) { check(t, os.Truncate(n.logFile(), int64(2*os.Getpagesize()))) }, "cut short"},
		"an empty log":      {func(t *testing.T, n *node) { check(t, os.Truncate(n.logFile(), 0)) }, "no valid header"},
		"no log":            {func(t *testing.T, n *node) { check(t, os.Remove(n.logFile())) }, "is missing"},
		"a changed snapshot": {
			func(t *testing.T, n *node) { overwrite(t, n.snapshotFile(t, "state.bin"), `"id":"2"`, `"id":"3"`) }, "fails its check",
		},
		"a snapshot with another voter": {
			func(t *testing.T, n *node) {
				overwrite(t, n.snapshotFile(t, "meta.json"), `"Suffrage":0`, `"Suffrage":1`)
			}, "does not match",
		},
		"a snapshot with no index": {
			func(t *testing.T, n *node) { overwrite(t, n.snapshotFile(t, "meta.json"), `"Index"`, `"Indey"`) }, "does not match",
		},
		"an unreadable meta.json": {func(t *testing.T, n *node) { check(t, os.Truncate(n.snapshotFile(t, "meta.json"), 9)) }, "fails its check"},
		"no snapshot": {
			func(t *testing.T, n *node) { check(t, os.RemoveAll(filepath.Join(n.config.Dir, snapshotsDir))) }, "in neither",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 1)
			c.write(3)
			c.compact()
			c.write(2)
			n := c.nodes[0]
			n.off(t)
			test.harm(t, n)
			n.wantDamage(t, test.reason)
			if err := Salvage(n.config.Dir, n.config.Member, openStore(t)); !isDamage(err) {
				t.Errorf("a recovery got %v", err)
			}
		})
	}
}

func openStore(t *testing.T) *store.Store {
	state := must(store.Open(t.TempDir()))(t)
	t.Cleanup(func() { check(t, state.Close()) })
	return state
}

// readLog returns what a replica would take from its log.
func readLog(dir string, member domain.MemberID) (content string, err error) {
	d, err := openDisk(dir, member, hclog.NewNullLogger())
	if err != nil {
		return "", err
	}
	defer func() { err = stderrors.Join(err, d.close()) }()
	if _, err := d.survey(); err != nil {
		return "", err
	}
	for index := uint64(1); index <= d.knownCommitted(); index++ {
		var log raft.Log
		if err := d.log.GetLog(index, &log); err != nil {
			return "", err
		}
		content += fmt.Sprintf("%d %d %d %s\n", log.Index, log.Term, log.Type, log.Data)
	}
	return content, nil
}

func TestNoFlippedBitChangesTheLogUnnoticed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.write(20)
	n := c.nodes[0]
	n.off(t)
	want, whole := must(readLog(n.config.Dir, n.config.Member))(t), must(os.ReadFile(n.logFile()))(t)
	meta, _ := latestBoltMeta(bytes.NewReader(whole))
	whole = whole[:meta.pages*meta.pageSize]

	// The headers of the pages get a flip in every byte, and the rest a sample.
	found := 0
	for offset := range whole {
		if offset%int(meta.pageSize) >= 80 && offset%61 != 0 {
			continue
		}
		flipped := bytes.Clone(whole)
		flipped[offset] ^= 1 << (offset % 7)
		check(t, os.WriteFile(n.logFile(), flipped, 0o600))
		switch got, err := readLog(n.config.Dir, n.config.Member); {
		case isDamage(err):
			found++
		case err != nil || got != want:
			t.Fatalf("a flip at byte %d gave %v, and the log:\n%s", offset, err, got)
		}
	}
	if found == 0 {
		t.Error("no flip was damage")
	}
}

func TestASoleMemberSendsNoDamageAndLosesNothingThatItStillHolds(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(*testing.T, *cluster, *node){
		"an entry": func(t *testing.T, c *cluster, n *node) {
			// A restart empties the cache of entries.
			n.off(t)
			n.on(t)
			c.write(1)
			overwrite(t, n.logFile(), `"write-2"`, `"write-3"`)
		},
		"a snapshot": func(t *testing.T, c *cluster, n *node) {
			c.compact()
			overwrite(t, n.snapshotFile(t, "state.bin"), `"id":"2"`, `"id":"3"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 1)
			c.write(3)
			sole := c.nodes[0]
			harm(t, c, sole)
			learner := c.newNode()
			_, term := c.leader()
			// It may stop before it answers.
			_ = term.AddLearner(t.Context(), learner.config.Member, 0)
			sole.wantStopped(t, "damaged")
			if applied, _ := learner.Store().Applied(); applied != 0 {
				t.Errorf("the learner has applied up to entry %d", applied)
			}

			sole.off(t)
			sole.on(t)
			c.addLearner(learner)
			c.converge()
			if repairs := c.repairs.Load(); repairs != 1 {
				t.Errorf("%d repairs were reported", repairs)
			}
		})
	}
}

func TestALogThatIsRuinedWhileInUseStopsOnlyItsReplica(t *testing.T) {
	t.Parallel()
	header := int64(2 * os.Getpagesize())
	zero := func(path string, from int64) error {
		file := must(os.OpenFile(path, os.O_WRONLY, 0))(t)
		_, err := file.WriteAt(make([]byte, must(file.Stat())(t).Size()-from), from)
		return stderrors.Join(err, file.Close())
	}
	for name, harm := range map[string]func(path string) error{
		"cut short":      func(path string) error { return os.Truncate(path, header) },
		"emptied":        func(path string) error { return os.Truncate(path, 0) },
		"with no pages":  func(path string) error { return zero(path, header) },
		"with no header": func(path string) error { return zero(path, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 3)
			c.write(2)
			c.converge()
			leader, _ := c.leader()
			n := c.others(leader)[0]
			// The last barrier may still be on its way. Appending it during the harm
			// would write anew every page of so small a log, and leave it whole.
			eventually(t, "the follower to have the whole log", func() error {
				if has, all := n.raft.LastIndex(), leader.raft.LastIndex(); has < all {
					return fmt.Errorf("it has %d of %d entries", has, all)
				}
				return nil
			})
			check(t, harm(n.logFile()))
			c.write(1)
			n.wantStopped(t, "damaged")
			n.off(t)
			n.wantDamage(t, "the raft log")
		})
	}
}

func TestEntriesOfFormat1AreReadAndGivenChecksums(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.write(3)
	n := c.nodes[0]
	n.off(t)
	n.editLog(t, func(log *raft.Log) {
		log.Extensions, log.Data = nil, bytes.Replace(log.Data, fmt.Appendf(nil, `{"format":%d`, store.Format), []byte(`{"format":1`), 1)
	})
	n.on(t)
	c.write(1)
	c.converge()

	n.off(t)
	overwrite(t, n.logFile(), `"write-2"`, `"write-3"`)
	n.wantDamage(t, "fails its checksum")
}

func TestAnEntryThatArrivesDamagedIsNotStored(t *testing.T) {
	entry := &raft.Log{Index: 1, Term: 1, Data: []byte("remove 3")}
	entry.Extensions, entry.Data = checksumOf(entry), []byte("remove 2")
	stored := raft.NewInmemStore()
	log := guardedLog{stored, guard{t.Context(), func(err error) { t.Errorf("it stopped for %v", err) }}}
	if err := log.StoreLog(entry); err == nil || must(stored.LastIndex())(t) != 0 {
		t.Errorf("got %v", err)
	}
}

// tamper changes a row of a running replica, behind raft's back.
func (n *node) tamper(t *testing.T, label string) {
	t.Helper()
	db := must(sql.Open("sqlite3", filepath.Join(n.config.Dir, stateDir, "state.db")))(t)
	must(db.Exec(`UPDATE machine SET record = json_set(record, '$.label', ?) WHERE id = '1'`, label))(t)
	check(t, db.Close())
}

func TestAReplicaThatAMajorityAgreesAgainstStopsForGood(t *testing.T) {
	t.Parallel()
	for name, choose := range map[string]func(*cluster) *node{
		"a follower": (*cluster).follower,
		"the leader": func(c *cluster) *node { n, _ := c.leader(); return n },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 3)
			c.write(2)
			c.converge()
			odd := choose(c)
			other := c.others(odd)[0]
			odd.tamper(t, "odd")
			eventually(t, "a verdict", func() error {
				if comparison, err := other.Compare(t.Context()); !odd.Stopped() {
					return fmt.Errorf("got %+v, %v", comparison, err)
				}
				return nil
			})
			odd.wantStopped(t, "differ from those of a majority")
			odd.off(t)
			odd.wantDamage(t, "differ from those of a majority")
			c.write(1)
			c.converge()
		})
	}
}

func TestANewLeaderWithWrongRowsIsNeverConfirmed(t *testing.T) {
	t.Parallel()
	// Only the handover is to change the leader.
	c := newClusterWithTimeout(t, 3, 3*time.Second)
	c.write(2)
	c.converge()
	odd := c.follower()
	_, term := c.leader()
	odd.tamper(t, "odd")
	// The old leader's own comparison may stop it first, which is as good.
	_ = term.HandOver(t.Context(), odd.config.Member)
	eventually(t, "it to stop", func() error {
		if term, _ := odd.Leadership(); term != nil && term.Confirm(t.Context()) == nil {
			t.Fatal("it could have changed the cloud")
		}
		if !odd.Stopped() {
			return errors.New("it runs")
		}
		return nil
	})
}

func TestReplicasThatDifferWithNoMajorityAreReportedAndRunOn(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.write(2)
	c.converge()
	down := c.follower()
	down.off(t)
	odd := c.follower()
	odd.tamper(t, "odd")
	eventually(t, "both to be compared", func() error {
		if comparison, err := odd.Compare(t.Context()); len(comparison.Groups()) != 2 {
			return fmt.Errorf("got %+v, %v", comparison, err)
		}
		return nil
	})
	c.write(1)
	if running := len(c.others(nil)); running != 2 {
		t.Errorf("%d members run", running)
	}

	// A new term begins with a comparison.
	leader, term := c.leader()
	_ = term.HandOver(t.Context(), c.others(leader)[0].config.Member)
	eventually(t, "the leader's rows to be in dispute", func() error {
		if _, term := c.leader(); term.Confirm(t.Context()) != nil || term.CheckRows() == nil {
			return errors.New("it could release an instance")
		}
		return nil
	})
	if err := odd.CheckLeadersRows(t.Context()); !errors.Is(err, errRowsInDispute) {
		t.Errorf("a member was told %v", err)
	}
	down.on(t)
	eventually(t, "the majority to decide", func() error {
		if !odd.Stopped() {
			return errors.New("the odd one runs")
		}
		return down.CheckLeadersRows(t.Context())
	})
}

func TestBusyReplicasAreComparedAtOneIndex(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for i, n := range c.nodes {
		writers.Go(func() {
			for j := 0; ctx.Err() == nil; j++ {
				// An election may cost a write, which no replica then has.
				_, _ = n.addMachine(ctx, fmt.Sprint(i, "-", j))
			}
		})
	}
	indexes := map[uint64]bool{}
	eventually(t, "all three to be compared at ten indexes", func() error {
		comparison, err := c.nodes[len(indexes)%3].Compare(t.Context())
		if len(comparison.Groups()) > 1 {
			t.Fatalf("they differ: %+v", comparison)
		}
		if len(comparison.Digests) == 3 {
			indexes[comparison.Index] = true
		}
		if len(indexes) < 10 {
			return fmt.Errorf("%d so far (%v)", len(indexes), err)
		}
		return nil
	})
}
