package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

func active(message string) *domain.WorkloadStatus {
	return &domain.WorkloadStatus{State: domain.WorkloadActive, Message: message}
}

// reportOf returns a report from within the unit's next hook.
func (f *fixture) reportOf(name domain.UnitName, sequence uint64, changes domain.UnitChanges) ReportUnit {
	unit := f.unit(name)
	return ReportUnit{Claim: unit.Machine.Claim, Report: domain.UnitReport{
		Unit: name, Incarnation: unit.Unit.Incarnation, Number: domain.ReportNumber{Hook: unit.Unit.LastHook + 1, Sequence: sequence}, Changes: changes,
	}}
}

func TestAHookLandsOnce(t *testing.T) {
	f := newWebFixture(t, 1)
	late := f.reportOf("web/0", 1, domain.UnitChanges{Workload: active("stale")})
	commit := f.commitChanges("web/0", domain.UnitChanges{AddStorage: map[string]int{"data": 1}, Workload: active("fresh")})
	must(f, commit)
	before := f.rowsOfState()
	must(f, commit)
	must(f, late)
	same(f, "the rows", f.rowsOfState(), before)
	same(f, "storage", f.unit("web/0").Unit.Storage, []domain.StorageID{"data/0", "data/1"})

	must(f, f.reportOf("web/0", 2, domain.UnitChanges{Workload: active("second")}))
	must(f, f.reportOf("web/0", 1, domain.UnitChanges{Workload: active("first")}))
	same(f, "status", f.unit("web/0").Unit.Workload.Message, "second")
}

func TestOnlyAnObstacleIsTakenBeforeAUnitBegins(t *testing.T) {
	f := newFixture(t)
	f.startMachine(must(f, f.deployWeb(1, "")).Units[0].Machine, domain.Agent{})
	report := f.reportOf("web/0", domain.ObstacleSequence, domain.UnitChanges{Workload: active("early")})
	report.Report.Obstacle = "the disk is full"
	must(f, report)
	same(f, "the obstacle", f.unit("web/0").Unit.Obstacle, "the disk is full")
	same(f, "the status", f.unit("web/0").Unit.Workload, nil)
	f.begin("web/0")
	must(f, report)
	same(f, "the obstacle", f.unit("web/0").Unit.Obstacle, "")
}

func TestAnAgentCannotReachAnotherMachinesUnit(t *testing.T) {
	f := newWebFixture(t, 2)
	must(f, removeUnits("web/0"))
	other := f.unit("web/1").Machine.Claim
	commit, report := f.nextCommit("web/0"), f.reportOf("web/0", 1, domain.UnitChanges{})
	commit.Claim, report.Claim = other, other
	refused(f, commit, `unit "web/0" not found`)
	refused(f, report, `unit "web/0" not found`)
	refused(f, BeginUnit{Claim: other, Unit: "web/0", Incarnation: "x", Replaces: "first"}, `unit "web/0" not found`)
	refused(f, BeginUnit{Claim: other, Unit: "web/01", Incarnation: "x", Replaces: "first"}, "not found")
	must(f, FinishUnit{Claim: other, Unit: "web/0"})
	refused(f, FinishUnit{Claim: other, Unit: "web/1"}, "is not being removed")
	same(f, "units", f.webUnits(), []domain.UnitName{"web/0", "web/1"})
}

func TestANewIncarnationKeepsOnlyTheCharmsState(t *testing.T) {
	f := newWebFixture(t, 1)
	must(f, f.commitChanges("web/0", domain.UnitChanges{
		State: map[string]*string{"k": new("v")}, Workload: active("up"), Ports: &[]domain.OpenPort{{Range: "80/tcp"}},
	}))
	old, claim := f.nextCommit("web/0"), f.unit("web/0").Machine.Claim
	oldReport := f.reportOf("web/0", 1, domain.UnitChanges{Workload: active("late")})
	again := BeginUnit{Claim: claim, Unit: "web/0", Incarnation: "second", Replaces: "first"}
	must(f, again)
	refused(f, old, "another incarnation")
	refused(f, BeginUnit{Claim: claim, Unit: "web/0", Incarnation: "first"}, "another incarnation")
	must(f, oldReport)
	unit := f.unit("web/0").Unit
	if unit.Workload != nil || unit.Ports != nil || unit.LastHook != 0 || unit.Progress.Installed {
		t.Fatalf("the unit is still %+v", unit)
	}
	same(f, "state", read(f, func(r Reader) (map[string]string, error) { return r.UnitState(unit.Key) }), map[string]string{"k": "v"})
	f.settle("web/0")
	must(f, again)
	same(f, "settled after a repeat", f.unit("web/0").Settled(), true)
}

func TestOnlyTheLeaderOfThePresentEpochWrites(t *testing.T) {
	f := newWebFixture(t, 2)
	write := func(epoch uint64) domain.UnitChanges {
		return domain.UnitChanges{LeaderEpoch: epoch, LeaderSettings: map[string]*string{"epoch": new(fmt.Sprint(epoch))}}
	}
	must(f, f.reportOf("web/0", 1, write(1)))
	refused(f, f.reportOf("web/1", 1, write(1)), "not the leader")
	resign := f.nextCommit("web/0")
	resign.Commit.Resign = true
	must(f, resign)
	same(f, "leader", f.web().Leader, "")
	refused(f, MoveLead{Application: web, UUID: "web-uuid", Epoch: 1, To: "web/1"}, "has changed")
	refused(f, MoveLead{Application: web, UUID: "earlier", Epoch: 2, To: "web/1"}, "has changed")
	must(f, MoveLead{Application: web, UUID: "web-uuid", Epoch: 2, To: "web/0"})
	_, err := Do(f.Context(), f, f.commitChanges("web/0", write(1)))
	same(f, "forbidden", errors.Is(err, errors.Forbidden), true)
	must(f, f.commitChanges("web/0", write(3)))
	same(f, "settings", f.web().LeaderSettings, map[string]string{"epoch": "3"})

	must(f, removeUnits("web/0"))
	refused(f, MoveLead{Application: web, UUID: "web-uuid", Epoch: 3, To: "web/0"}, "cannot lead")
	f.finishUnit("web/0")
	must(f, f.addWebUnit("2"))
	f.begin("web/2")
	same(f, "the leader, which may still believe that it leads", f.web().Leader, "web/0")
}

func TestAChangeWakesOnlyThoseItConcerns(t *testing.T) {
	f := newWebFixture(t, 3)
	topics := map[string]Topic{
		"1": UnitsOn(keyOf("1")), "2": UnitsOn(keyOf("2")), "3": UnitsOn(keyOf("3")),
		"model": Applications(fixtureModel), "roster": Roster(), "files": CharmFiles(), "machines": AnyMachine(),
	}
	wakes := func(names string, act func()) {
		t.Helper()
		want := map[string]bool{}
		for name := range strings.FieldsSeq(names) {
			want[name] = true
		}
		same(f, "woken", f.woken(topics, act), want)
	}
	running := f.reportOf("web/0", 1, domain.UnitChanges{})
	running.Report.Running = &domain.RunningHook{Hook: domain.Hook{Kind: domain.UpdateStatus}}
	wakes("model", func() { must(f, running) })
	wakes("model 1", func() {
		must(f, f.reportOf("web/0", 2, domain.UnitChanges{LeaderEpoch: 1, ApplicationStatus: active("")}))
	})
	wakes("model 1 2 3", func() {
		must(f, f.reportOf("web/0", 3, domain.UnitChanges{LeaderEpoch: 1, LeaderSettings: map[string]*string{"k": new("v")}}))
	})
	wakes("model 2", func() { must(f, f.nextCommit("web/1")) })
	wakes("model roster 1 3", func() { must(f, MoveLead{Application: web, UUID: "web-uuid", Epoch: 1, To: "web/2"}) })
	wakes("model 1 2 3", func() { must(f, Configure{Application: web, Trust: new(true)}) })
	wakes("model roster files 1 2 3", func() { must(f, refreshTo(webCharm("two"))) })
}

func TestWhatAHookStoresIsBounded(t *testing.T) {
	f := newWebFixture(t, 1)
	huge := new(strings.Repeat("é", domain.MaxUnitState))
	for cause, changes := range map[string]domain.UnitChanges{
		"unit's state would take":    {State: map[string]*string{"k": huge}},
		"leader settings would take": {LeaderEpoch: 1, LeaderSettings: map[string]*string{"k": huge}},
		"ranges of ports":            {Ports: new(make([]domain.OpenPort, domain.MaxOpenPorts+1))},
		"at most 2":                  {AddStorage: map[string]int{"data": 2}},
		"up to 100":                  {AddStorage: map[string]int{"data": -1}},
		`no storage "logs"`:          {AddStorage: map[string]int{"logs": 1}},
		"is not active, blocked":     {Workload: &domain.WorkloadStatus{State: "error"}},
	} {
		refused(f, f.commitChanges("web/0", changes), cause)
	}
	failed := f.failure("web/0")
	failed.Commit.Changes = domain.UnitChanges{Workload: active("x" + *huge), Ports: &[]domain.OpenPort{{Range: "80/tcp"}}}
	failed.Commit.Failure.Output = append(make([]string, 50), *huge)
	must(f, failed)
	unit := f.unit("web/0").Unit
	same(f, "sizes", []int{len(unit.Workload.Message), len(unit.Failure.Output), len(unit.Failure.Output[domain.MaxFailureLines-1]), len(unit.Ports)},
		[]int{domain.MaxStatusMessage - 1, domain.MaxFailureLines, domain.MaxFailureLine, 0})
}

func TestAResolutionLastsForOneRunOfFailures(t *testing.T) {
	f := newWebFixture(t, 2)
	refused(f, Resolve{Model: fixtureModel, Units: []domain.UnitName{"web/0"}}, "is not in error")
	must(f, f.failure("web/1"))
	same(f, "resolved", must(f, Resolve{Model: fixtureModel, Serial: "a"}), []domain.UnitName{"web/1"})
	must(f, f.failure("web/1"))
	same(f, "kept over an automatic retry", f.unit("web/1").Unit.Resolution != nil, true)
	retried := f.failure("web/1")
	retried.Commit.Resolved = "a"
	must(f, retried)
	same(f, "once acted on", f.unit("web/1").Unit.Resolution, nil)
	must(f, Resolve{Model: fixtureModel, Serial: "b", Skip: true})
	must(f, f.nextCommit("web/1"))
	same(f, "once the failure has ended", f.unit("web/1").Unit.Resolution, nil)
}

func TestAUnitsHistoryKeepsWhatMatters(t *testing.T) {
	f := newWebFixture(t, 1)
	want := []UnitEventKind{UnitAdded, UnitBegan, UnitRanHook, UnitRanHook, UnitRanHook, UnitRanHook, UnitRanHook, UnitSettled}
	must(f, f.nextCommit("web/0"))
	same(f, "events", f.eventKinds("web/0"), want)
	must(f, f.failure("web/0"))
	for try := range keptUnitEvents {
		must(f, f.reportOf("web/0", 1, domain.UnitChanges{Workload: active(fmt.Sprint(try))}))
		must(f, f.failure("web/0"))
	}
	must(f, f.nextCommit("web/0"))
	same(f, "events", f.eventKinds("web/0"), append(want, UnitRanHook, UnitFailedHook, UnitRanHook, UnitSetWorkload, UnitSettled))
	for try := range keptUnitEvents {
		must(f, f.commitChanges("web/0", domain.UnitChanges{Workload: active(fmt.Sprint(try))}))
	}
	same(f, "events kept", len(f.eventKinds("web/0")), keptUnitEvents)
}

func TestAnObstacleNeverHidesTheReportsOfTheHookAfterIt(t *testing.T) {
	f := newWebFixture(t, 1)
	obstacle := f.reportOf("web/0", domain.ObstacleSequence, domain.UnitChanges{})
	for _, text := range []string{"disk full", "no such charm"} {
		obstacle.Report.Obstacle = text
		must(f, obstacle)
		same(f, "the obstacle", f.unit("web/0").Unit.Obstacle, text)
	}
	must(f, f.reportOf("web/0", domain.ObstacleSequence+1, domain.UnitChanges{LeaderEpoch: 1, LeaderSettings: map[string]*string{"k": new("v")}}))
	same(f, "settings", f.web().LeaderSettings, map[string]string{"k": "v"})
	must(f, obstacle)
	same(f, "the obstacle, after a late repeat", f.unit("web/0").Unit.Obstacle, "")
}
