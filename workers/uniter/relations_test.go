package uniter

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

// relate puts web/0 in relation 7, with some units of db that have each written a value.
func (f *fixture) relate(units int, value string) {
	f.change(func() {
		f.units[web0].Relations, f.units[web0].Definition.Endpoints = []domain.RelationID{7}, map[string]charm.Endpoint{"db": {}}
		f.relation = &domain.RelationUpdate{Relation: domain.Relation{Key: domain.RelationKey{ID: 7}, Life: domain.Alive, Ends: []domain.RelationEnd{
			{EndpointRef: domain.EndpointRef{Application: "db", Name: "server"}}, {EndpointRef: domain.EndpointRef{Application: "web", Name: "db"}},
		}}}
		f.sequence++
		for n := range units {
			f.relation.Data = append(f.relation.Data, domain.RelationData{
				Owner: domain.DataOwner("db/" + strconv.Itoa(n)), Settings: map[string]string{"key": value}, Version: domain.Stamp(value), Sequence: f.sequence,
			})
		}
	})
}

func (f *fixture) awaitCaughtUp() {
	f.t.Helper()
	f.eventually("the unit to catch up", func() bool {
		seen := f.units[web0].Unit.Progress.Relations[7].Seen
		return seen != nil && *seen == f.sequence
	})
}

func TestARelationHookKeepsItsSnapshotAndALaterWriteBringsAnother(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy(`db-relation-changed) await go; relation-get key >>$WORK/values ;;
db-*) echo "$JUJU_RELATION,$JUJU_RELATION_ID,$JUJU_REMOTE_APP,$JUJU_REMOTE_UNIT,$JUJU_DEPARTING_UNIT" >>$WORK/env ;;`, web0)
	f.relate(1, "first")
	f.start(web0)
	const setup = "install db-relation-created config-changed start db-relation-joined db-relation-changed"
	f.awaitHooks(setup)
	f.relate(1, "second")
	f.touch("go")
	f.awaitCaughtUp()
	f.want("values", "first second")

	f.change(func() { f.units[web0].Relations, f.relation = nil, nil })
	f.eventually("the unit to leave", func() bool { return len(f.units[web0].Unit.Progress.Relations) == 0 })
	f.want("hooks", setup+" db-relation-changed db-relation-departed db-relation-broken")
	f.want("env", "db,db:7,db,, db,db:7,db,db/0, db,db:7,db,db/0,db/0 db,db:7,db,,")
}

func TestARunOfRelationHooksIsOneCommitAndEachIsOnDiskAsItRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy(`db-relation-changed) tr -d '\n ' <../state.json | grep -q '"running":"hook".*"remote-unit":"'$JUJU_REMOTE_UNIT'"' ;;`, web0)
	f.relate(10, "first")
	f.start(web0)
	f.awaitCaughtUp()
	var before int
	f.change(func() { before = len(f.commits) })
	f.relate(10, "second")
	f.awaitCaughtUp()
	f.change(func() {
		if commits, hooks := len(f.commits)-before, strings.Count(f.read("hooks"), "db-relation-changed"); commits != 1 || hooks != 20 {
			t.Errorf("%d commits, and %d changed hooks in all; want 1 and 20", commits, hooks)
		}
	})
}

func TestAHookThatWritesTooMuchToSendFails(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy(`db-relation-created) relation-set --file $WORK/large; relation-set --app --file $WORK/large; state-set --file $WORK/large ;;`, web0)
	// JSON takes six bytes for each of these characters.
	f.check(os.WriteFile(filepath.Join(f.work, "large"), []byte(`{"key": "`+strings.Repeat("<", 1_000_000)+`"}`), 0o600))
	f.change(func() { f.units[web0].Goal.LeaderEpoch = 1 })
	f.relate(1, "first")
	f.start(web0)
	var failure *domain.HookFailure
	f.eventually("the hook to end", func() bool {
		failure = f.units[web0].Unit.Failure
		return failure != nil || len(f.units[web0].Unit.Progress.Relations) > 0
	})
	if failure == nil || !strings.Contains(failure.Reason, "as JSON, and the limit is 16777216") {
		t.Errorf("the failure is %+v", failure)
	}
}

// withOnly replaces the unit's dispatch with some hooks that do nothing.
func (f *fixture) withOnly(w *Worker, hooks ...string) {
	f.check(os.Remove(filepath.Join(w.files.Charm(), "dispatch")))
	f.check(os.MkdirAll(filepath.Join(w.files.Charm(), "hooks"), 0o755))
	for _, hook := range hooks {
		f.check(os.WriteFile(filepath.Join(w.files.Charm(), "hooks", hook), []byte("#!/bin/sh\n"), 0o755))
	}
}

func TestHooksThatTheCharmLacksNeedNoLock(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.deploy("", web0)
	w := f.start(web0)
	f.awaitStarted(web0)
	f.withOnly(w)
	f.host.Lock <- struct{}{}
	defer f.host.Lock.Release()
	f.relate(10, "first")
	f.awaitCaughtUp()
	f.stop(w)
	record, err := w.files.Load()
	if f.check(err); len(record.Relations[7].Units) != 10 {
		t.Errorf("the saved record has %+v", record.Relations)
	}
}

// processorTime is what this process, and the children that have ended, have used.
func processorTime(b *testing.B) (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		if err := syscall.Getrusage(who, &usage); err != nil {
			b.Fatal(err)
		}
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// BenchmarkRelationChanged has 100 remote units write, again and again.
func BenchmarkRelationChanged(b *testing.B) {
	const units = 100
	for name, hooks := range map[string][]string{"empty": {"db-relation-changed"}, "missing": nil} {
		b.Run(name, func(b *testing.B) {
			f := newFixture(b)
			f.deploy("", web0)
			w := f.start(web0)
			f.awaitStarted(web0)
			f.withOnly(w, hooks...)
			f.relate(units, "first")
			f.awaitCaughtUp()
			before := processorTime(b)
			for round := 0; b.Loop(); round++ {
				f.relate(units, strconv.Itoa(round))
				f.awaitCaughtUp()
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*units), "ms/hook")
			b.ReportMetric((processorTime(b)-before).Seconds()*1000/float64(b.N*units), "cpu-ms/hook")
		})
	}
}
