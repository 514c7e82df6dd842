package uniter

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/juju/clock/testclock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/unitexec"
	"github.com/muster-ha/muster/internal/machine/unithost"
)

const setup = "install config-changed start"

func TestAUnitsLifeLeavesOnlyItsStorage(t *testing.T) {
	for _, destroy := range []bool{false, true} {
		f := newFixture(t)
		f.deploy(`*-attached) storage-get location >"$WORK/location"; echo rows >"$JUJU_STORAGE_LOCATION/table";;
			install) cat "$(resource-get site)" "$(resource-get site)" >"$WORK/site";;`, web0)
		f.change(func() {
			unit := f.units[web0]
			unit.Goal.Storage, unit.Unit.Storage = []domain.StorageID{"data/0"}, []domain.StorageID{"data/0"}
			unit.Definition.Resources = map[string]charm.ResourceSpec{"site": {Filename: "site.txt"}}
			unit.Unit.Charm.Resources = map[string]domain.Resource{"site": {SHA256: f.addBlob([]byte("page\n"))}}
		})
		f.start(web0)
		f.awaitStarted(web0)
		f.change(func() { f.units[web0].Goal.Dying, f.units[web0].Unit.DestroyStorage = true, destroy })
		f.eventually("the unit to go", func() bool { return f.units[web0] == nil })

		f.want("hooks", "data-storage-attached "+setup+" data-storage-detaching stop remove")
		f.want("site", "page page")
		left, _ := f.host.Files.Units()
		if _, err := os.Stat(f.read("location") + "/table"); (err != nil) != destroy || len(left) > 0 || f.calls["download"] != 2 {
			t.Errorf("destroying storage: %t; its file: %v; folders: %v; downloads: %d", destroy, err, left, f.calls["download"])
		}
	}
}

func TestUnitsShareADownloadAndTakeTurns(t *testing.T) {
	f := newFixture(t)
	f.deploy(`*) mkdir "$WORK/busy"; await go; rmdir "$WORK/busy";;`, web0, web1)
	first := f.start(web0)
	f.awaitHooks("install")
	f.awaitStep(f.start(web1), "run install: waiting for the machine lock")
	f.awaitStep(first, "run install")
	f.touch("go")
	f.awaitStarted(web0)
	f.awaitStarted(web1)
	if f.calls["download"] != 1 {
		t.Errorf("the charm was downloaded %d times", f.calls["download"])
	}
}

func TestACommitOutlastsTheControllersAndTheAgent(t *testing.T) {
	f := newFixture(t)
	f.deploy(`install) await go; state-set key=value;;`, web0)
	w := f.start(web0)
	f.awaitHooks("install")
	f.change(func() { f.failures["commit"] = errAway })
	f.touch("go")
	f.eventually("the commit to be sent again", func() bool { return f.calls["commit"] > 1 })
	f.change(func() { f.detached = true })
	f.awaitStep(w, "wait: not attached")
	f.stop(w)
	f.want("hooks", "install")

	f.start(web0)
	f.change(func() { f.detached, f.failures["commit"] = false, nil })
	f.awaitStarted(web0)
	f.want("hooks", setup)
	if len(f.commits) != 3 || len(f.commits[0].Changes.State) != 1 {
		t.Errorf("the commits were %+v", f.commits)
	}
}

func TestRefusedChangesFailTheHook(t *testing.T) {
	f := newFixture(t)
	f.failures["state"] = apierror.New(errors.NotValid, "too much state")
	f.deploy(`install) state-set key=value;;`, web0)
	f.start(web0)
	f.eventually("a failure", func() bool { return f.units[web0].Unit.Failure != nil })
	if unit := f.units[web0].Unit; unit.Progress.Installed || !strings.HasSuffix(unit.Failure.Reason, "refused: too much state") {
		t.Errorf("got %+v, %+v", unit.Progress, unit.Failure)
	}
}

func TestALongHookIsReportedWithItsStatus(t *testing.T) {
	f := newFixture(t)
	f.deploy(`install) status-set maintenance unpacking; await go; echo broken; exit 3;;`, web0)
	f.start(web0)
	f.eventually("the reports", func() bool { return f.units[web0].Unit.Running != nil && f.units[web0].Unit.Workload != nil })
	f.touch("go")
	f.eventually("a failure", func() bool { return f.units[web0].Unit.Failure != nil })
	if unit := f.units[web0].Unit; unit.Running != nil || unit.Failure.ExitCode != 3 || strings.Join(unit.Failure.Output, "") != "broken" {
		t.Errorf("got %+v, %+v", unit.Running, unit.Failure)
	}
}

func TestAnOrderlyStopPutsNoUnitInError(t *testing.T) {
	f := newFixture(t)
	f.deploy(`install) await first;; config-changed) await second;;`, web0)
	// The clock stands still, so this hook has all the time it needs.
	f.clock = testclock.NewClock(time.Now())
	w := f.start(web0)
	f.awaitHooks("install")
	w.Kill()
	f.touch("first")
	f.stop(w)

	// This one runs out of time.
	f.clock = testclock.NewDilatedWallClock(time.Millisecond)
	w = f.start(web0)
	f.awaitHooks("install config-changed")
	f.stop(w)

	f.touch("second")
	f.start(web0)
	f.awaitStarted(web0)
	f.want("hooks", "install config-changed config-changed start")
}

func TestAbandoningAUnitKillsItsHookAtOnce(t *testing.T) {
	f := newFixture(t)
	f.deploy(`install) await never;;`, web0)
	f.clock = testclock.NewClock(time.Now())
	w := f.start(web0)
	f.awaitHooks("install")
	w.Abandon()
	f.check(w.Wait())
	if len(f.host.Lock) != 0 {
		t.Error("the machine lock is still held")
	}
}

func TestAnObstacleIsReportedOnceAndThenCleared(t *testing.T) {
	f := newFixture(t)
	f.failures["download"] = errors.New("wrong checksum")
	f.deploy("", web0)
	f.start(web0)
	f.eventually("an obstacle", func() bool { return f.units[web0].Unit.Obstacle == "downloading local:web-0: wrong checksum" })
	var tries int
	f.change(func() { tries, f.failures["download"] = f.calls["download"], errors.New("another wrong checksum") })
	f.eventually("more tries", func() bool { return f.calls["download"] > tries+1 })
	f.change(func() {
		if f.failures["download"] = nil; f.calls["report"] != 1 {
			t.Errorf("there were %d reports", f.calls["report"])
		}
	})
	f.awaitStarted(web0)
	if obstacle := f.units[web0].Unit.Obstacle; obstacle != "" {
		t.Errorf("the obstacle is still %q", obstacle)
	}
}

func TestAUnitThatCannotBeTakenOnSaysWhy(t *testing.T) {
	f := newFixture(t)
	inTheWay := f.host.Files.Runner()
	f.check(os.WriteFile(inTheWay, nil, 0o600))
	f.deploy("", web0)
	f.start(web0)
	f.eventually("an obstacle", func() bool { return strings.Contains(f.units[web0].Unit.Obstacle, inTheWay) })
	f.check(os.Remove(inTheWay))
	f.awaitStarted(web0)
}

func TestADamagedRecordIsReportedAndNotActedOn(t *testing.T) {
	f := newFixture(t)
	f.deploy("", web0)
	w := f.start(web0)
	f.awaitStarted(web0)
	f.stop(w)
	record := string(f.host.Files) + "/units/unit-web-0/state.json"
	f.check(os.WriteFile(record, []byte("{"), 0o600))
	f.start(web0)
	f.eventually("an obstacle", func() bool { return strings.Contains(f.units[web0].Unit.Obstacle, record) })
	f.want("hooks", setup)
}

func TestLeaderElectedWaitsForConfirmation(t *testing.T) {
	f := newFixture(t)
	f.failures["lead"] = errAway
	f.deploy(`leader-elected) is-leader >"$WORK/leads";;`, web0)
	f.change(func() { f.units[web0].Goal.LeaderEpoch = 1 })
	f.start(web0)
	f.eventually("two questions", func() bool { return f.calls["confirm"] > 1 })
	f.want("hooks", "install")
	f.change(func() { f.failures["lead"] = nil })
	f.awaitStarted(web0)
	f.want("leads", "True")
}

func TestAYesIsReusedOnlyBriefly(t *testing.T) {
	f, clock := newFixture(t), testclock.NewClock(time.Now())
	l := lead{api: f, unit: web0, clock: clock}
	for i, step := range []struct {
		after time.Duration
		epoch uint64
		calls int
	}{{0, 1, 1}, {confirmationLife - 1, 1, 1}, {1, 1, 2}, {0, 2, 3}} {
		clock.Advance(step.after)
		if leads, err := l.confirm(t.Context(), step.epoch); !leads || err != nil || f.calls["confirm"] != step.calls {
			t.Errorf("step %d: got %t, %v after %d calls", i, leads, err, f.calls["confirm"])
		}
	}
}

func TestANoStandsForTheRestOfTheHook(t *testing.T) {
	f := newFixture(t)
	f.failures["lead"] = errAway
	f.deploy(`install) is-leader >>"$WORK/leads"; await go; is-leader >>"$WORK/leads";;`, web0)
	f.change(func() { f.units[web0].Goal.LeaderEpoch = 1 })
	f.start(web0)
	f.eventually("an answer", func() bool { return f.read("leads") != "" })
	f.change(func() { f.failures["lead"] = nil })
	f.touch("go")
	f.awaitStarted(web0)
	f.want("leads", "False False")
}

func TestARebootOfASharedHostRestartsTheAgent(t *testing.T) {
	f := newFixture(t)
	f.deploy(`config-changed) [ ! -e "$WORK/reboot" ] || juju-reboot;;`, web0)
	w := f.start(web0)
	f.awaitStarted(web0)
	f.touch("reboot")
	f.change(func() { f.units[web0].Goal.Config = "second" })
	if err := w.Wait(); !errors.Is(err, agentconfig.ErrRestart) {
		t.Fatalf("the worker ended with %v", err)
	}
	f.host = unithost.New(f.host.Config)
	f.awaitStep(f.start(web0), "wait: idle")
	f.want("hooks", setup+" config-changed start")
}

func TestARebootWaitsForTheResultOfTheCommandThatAskedForIt(t *testing.T) {
	f := newFixture(t)
	f.deploy(``, web0)
	w := f.start(web0)
	f.awaitStarted(web0)
	ctx, sent := context.WithCancel(t.Context())
	defer sent()
	var output strings.Builder
	if result := f.commands.Run(ctx, web0, unitexec.Command{Script: "juju-reboot", Stdout: &output, Stderr: &output}); result != (unitexec.Result{Outcome: unitexec.Exited}) {
		t.Fatalf("got %+v, %q", result, &output)
	}
	f.awaitStep(w, "reboot: waiting for the command's result to be sent")
	sent()
	if err := w.Wait(); !errors.Is(err, agentconfig.ErrRestart) {
		t.Fatalf("the worker ended with %v", err)
	}
}

func TestCommandsRunForAUnitInError(t *testing.T) {
	f := newFixture(t)
	f.deploy(`install) exit 1;;`, web0)
	// No report is ever due.
	f.clock = testclock.NewClock(time.Now())
	f.awaitStep(f.start(web0), "wait: install has failed")
	run := func(ctx context.Context, script string) (unitexec.Result, string) {
		var stdout, stderr strings.Builder
		result := f.commands.Run(ctx, web0, unitexec.Command{Script: script, Stdout: &stdout, Stderr: &stderr})
		return result, stdout.String() + stderr.String()
	}
	result, output := run(t.Context(), `status-set blocked help; echo $JUJU_UNIT_NAME`)
	if unit := f.units[web0].Unit; result != (unitexec.Result{Outcome: unitexec.Exited}) || output != "web/0\n" || unit.Workload == nil || unit.Failure == nil {
		t.Errorf("got %+v, %q; the unit is %+v", result, output, unit)
	}
	commits := len(f.commits)
	if result, _ := run(t.Context(), `status-set active; status-set blocked help; exit 4`); result.ExitCode != 4 || len(f.commits) != commits {
		t.Errorf("a command that changed nothing gave %+v, and committed %+v", result, f.commits[commits:])
	}
	f.change(func() { f.failures["state"] = apierror.New(errors.NotValid, "too much state") })
	if result, output := run(t.Context(), `state-set key=value`); result.ExitCode != 1 || !strings.Contains(output, "too much state") {
		t.Errorf("a refused command gave %+v, %q", result, output)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	killed := f.commands.Run(ctx, web0, unitexec.Command{Script: "echo began; sleep 1000", Stdout: cancelOnWrite(cancel), Stderr: cancelOnWrite(cancel)})
	if killed.Outcome != unitexec.Killed {
		t.Errorf("an interrupted command gave %+v", killed)
	}
	if result := f.commands.Run(t.Context(), web1, unitexec.Command{}); result.Outcome != unitexec.NotRun {
		t.Errorf("a command for an absent unit gave %+v", result)
	}
}

type cancelOnWrite context.CancelFunc

func (c cancelOnWrite) Write(data []byte) (int, error) {
	c()
	return len(data), nil
}
