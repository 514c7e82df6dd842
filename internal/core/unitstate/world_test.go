package unitstate_test

import (
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

type fataler interface {
	Fatalf(format string, args ...any)
}

// world is one unit's disk, its charm, and the controllers' record of it.
type world struct {
	t                            fataler
	view                         unitstate.View
	backup                       domain.UnitAssignment
	relations, backedUpRelations relations
	record                       unitstate.Record
	gone                         bool
	serial                       int
	// broken hooks fail until they are fixed. once says what the next run of a hook does instead of succeeding.
	broken map[string]bool
	once   map[string]string
	// pauseAt stops the agent just before a hook.
	pauseAt string
	// ran is the hooks that succeeded.
	ran []domain.Hook
	log []string
}

func newWorld(t fataler) *world {
	w := &world{t: t, broken: map[string]bool{}, once: map[string]string{}, relations: relations{}}
	w.view = unitstate.View{Boot: "first", Now: epoch}
	w.view.Application, w.view.Unit.Key.Name = "web-uuid", "web/0"
	w.view.Unit.Charm = domain.CharmRevision{Name: "web"}
	w.view.Goal = domain.UnitGoal{Charm: w.stamp(), Config: w.stamp(), LeaderSettings: w.stamp()}
	return w
}

func (w *world) stamp() domain.Stamp {
	w.serial++
	return domain.Stamp(strconv.Itoa(w.serial))
}

func (w *world) say(format string, args ...any) { w.log = append(w.log, fmt.Sprintf(format, args...)) }

// apply makes one event happen.
func (w *world) apply(line string) {
	event, argument, _ := strings.Cut(line, " ")
	unit, goal := &w.view.Unit, &w.view.Goal
	switch event {
	case "deploy":
	case "retry-hooks":
		w.view.Environment.RetryHooks = true
	case "status-interval":
		w.view.Environment.UpdateStatusInterval = w.duration(argument)
	case "config":
		goal.Config = w.stamp()
	case "lead":
		w.serial++
		goal.LeaderEpoch = uint64(w.serial)
	case "lose-lead":
		goal.LeaderEpoch = 0
	case "leader-set":
		goal.LeaderSettings = w.stamp()
	case "add-storage":
		goal.Storage = append(goal.Storage[:len(goal.Storage):len(goal.Storage)], domain.StorageID(argument))
	case "refresh":
		unit.Charm.Number++
		goal.Charm, unit.ForceRefresh = w.stamp(), argument == "--force-units"
	case "remove":
		goal.Dying, unit.Forced = true, unit.Forced || argument == "--force"
	case "resolved":
		if unit.Failure != nil {
			unit.Resolution = &domain.Resolution{Serial: w.stamp(), Hook: unit.Failure.Hook, Skip: argument == "--no-retry"}
		}
	case "break", "fix":
		w.broken[argument] = event == "break"
	case "next":
		hook, behaviour, _ := strings.Cut(argument, " ")
		w.once[hook] = behaviour
	case "pause-at":
		w.pauseAt = argument
	case "secret":
		w.applySecret(argument)
	case "obstacle":
		unit.Obstacle = "the disk is full"
	case "reboot":
		w.view.Boot = unitstate.BootID(w.stamp())
	case "lose-disk":
		w.record = unitstate.Record{}
	case "redeploy":
		w.view.Application, *unit = "another-uuid", domain.Unit{Key: unit.Key, Charm: unit.Charm}
	case "backup":
		w.backup, w.backedUpRelations = w.view.UnitAssignment, maps.Clone(w.relations)
	case "restore":
		w.view.UnitAssignment, w.relations, w.gone = w.backup, maps.Clone(w.backedUpRelations), false
		w.publish()
	case "task":
		w.addTask(argument)
	case "started-task":
		w.addTask(argument)
		unit.Tasks[len(unit.Tasks)-1].Status = domain.TaskRunning
	case "exec":
		w.exec(argument)
	case "pass":
		w.pass(w.duration(argument))
	case "set-clock-back":
		w.view.Now = w.view.Now.Add(-w.duration(argument))
	default:
		if !w.applyToRelations(line) {
			w.t.Fatalf("unknown event %q", line)
		}
	}
}

func (w *world) duration(text string) time.Duration {
	duration, err := time.ParseDuration(text)
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	return duration
}

// pass moves the clock, stopping whenever the unit asks to be woken.
func (w *world) pass(duration time.Duration) {
	for end := w.view.Now.Add(duration); ; {
		until := w.settle().Until
		if until.IsZero() || until.After(end) {
			w.view.Now = end
			return
		}
		w.view.Now = until
		w.say("at %s:", until.Sub(epoch).Round(time.Second))
	}
}

// settle takes steps until the unit waits, or has gone.
func (w *world) settle() unitstate.Step {
	for range 200 {
		if step, more := w.step(); !more {
			return step
		}
	}
	w.t.Fatalf("the unit never settles:\n%s", strings.Join(w.log, "\n"))
	return unitstate.Step{}
}

// save takes the record through its saved form, so that every step starts as it would after a crash.
func (w *world) save(record unitstate.Record) {
	encoded, err := storedjson.Marshal(record)
	if w.record = (unitstate.Record{}); err == nil {
		err = storedjson.Unmarshal(encoded, &w.record)
	}
	if err != nil {
		w.t.Fatalf("%v", err)
	}
}

func (w *world) step() (_ unitstate.Step, more bool) {
	if w.gone {
		return unitstate.Step{}, false
	}
	step, unit := unitstate.Next(w.record, w.view), &w.view.Unit
	switch step.Kind {
	case unitstate.Wait:
		w.checkAgreement()
		return step, false
	case unitstate.SetAside:
		w.say("set aside the folder")
		w.record = unitstate.Record{}
	case unitstate.Create:
		w.save(unitstate.New(w.view.Application, domain.Incarnation(w.stamp())))
	case unitstate.Begin:
		w.say("begin")
		unit.Incarnation, unit.LastHook, unit.Progress, unit.Failure = w.record.Incarnation, 0, domain.UnitProgress{}, nil
	case unitstate.Save:
		w.say("%s", step.Why)
		w.save(step.Record)
	case unitstate.Commit:
		w.commit(*w.record.Commit)
	case unitstate.Unpack:
		w.save(w.record.Unpacking())
		if w.take("unpack") == "crashes" {
			w.say("unpack %s: crashes", unit.Charm)
			return step, false
		}
		w.say("unpack %s", unit.Charm)
		w.save(w.record.Unpacked(w.view))
	case unitstate.Run:
		if step.Hook.Name() == w.pauseAt {
			w.pauseAt = ""
			return step, false
		}
		w.save(w.record.BeginHook(w.view, step.Hook))
		w.run(step.Hook.Name(), w.take(step.Hook.Name()))
	case unitstate.RunTask:
		w.runTask(step.Task)
	case unitstate.Reboot:
		w.say("reboot")
		w.apply("reboot")
	case unitstate.Finish:
		w.say("finish")
		w.record, w.gone = unitstate.Record{}, true
	}
	return step, true
}

func (w *world) take(name string) string {
	defer delete(w.once, name)
	if w.broken[name] && w.once[name] == "" {
		return "fails"
	}
	return w.once[name]
}

func (w *world) exec(behaviour string) {
	if w.gone || !w.record.CanRunCommand(w.view) {
		w.say("command: waits")
		return
	}
	w.save(w.record.BeginCommand(w.view))
	w.run("command", behaviour)
}

var outcomes = map[string]unitstate.Outcome{
	"":                  {Ending: unitstate.Succeeded},
	"fails":             {Ending: unitstate.Failed, ExitCode: 1, Changes: domain.UnitChanges{AddStorage: map[string]int{"dropped": 1}}},
	"is-interrupted":    {Ending: unitstate.Interrupted},
	"reports":           {Ending: unitstate.Succeeded, Reported: true},
	"reboots":           {Ending: unitstate.Succeeded, Reboot: true},
	"reboots-now":       {Ending: unitstate.Interrupted, Reboot: true},
	"sets-status":       {Ending: unitstate.Succeeded, Changes: domain.UnitChanges{Workload: &domain.WorkloadStatus{State: domain.WorkloadActive}}},
	"adds-a-secret":     addsASecret,
	"asks-for-too-much": {Ending: unitstate.Succeeded, Changes: domain.UnitChanges{AddStorage: map[string]int{"data": 1000}}},
}

func (w *world) run(name, behaviour string) {
	w.say("%s", strings.TrimSuffix(name+w.aboutRelation()+": "+behaviour, ": "))
	if behaviour == "crashes" {
		return
	}
	outcome, known := outcomes[behaviour]
	if !known {
		outcome, known = w.relationOutcome(behaviour)
	}
	if !known {
		w.t.Fatalf("unknown behaviour %q", behaviour)
	}
	if name != "command" && outcome.Ending == unitstate.Succeeded {
		w.ran = append(w.ran, w.record.Attempt.Hook)
	}
	w.save(w.record.End(w.view, outcome))
	if w.record.Commit == nil {
		w.say("  nothing to commit")
	}
}

func (w *world) commit(commit domain.HookCommit) {
	unit := &w.view.Unit
	if commit.Changes.AddStorage["dropped"] > 0 {
		w.t.Fatalf("the changes of a failed hook were committed")
	}
	if commit.Changes.AddStorage != nil {
		w.say("  commit refused")
		if commit.Ran != nil {
			w.ran = w.ran[:len(w.ran)-1]
		}
		w.save(w.record.Refused(w.view, "too much storage"))
		return
	}
	w.commitToRelations(commit)
	defer w.publish()
	w.commitSecrets(commit)
	unit.LastHook, unit.Progress, unit.Failure, unit.Obstacle = commit.Number, commit.Progress, commit.Failure, ""
	if unit.Resolution != nil && unit.Resolution.Serial == commit.Resolved {
		unit.Resolution = nil
	}
	w.finishTask(commit.Task)
	if commit.Resign {
		w.view.Goal.LeaderEpoch = 0
	}
	if commit.Changes.Workload != nil {
		w.say("  status %s", commit.Changes.Workload.State)
	}
	if failure := commit.Failure; failure != nil && failure.Number == commit.Number {
		w.say("  %s", strings.TrimSuffix(fmt.Sprintf("error in %s, try %d: %s", failure.Hook.Name(), failure.Tries, failure.Reason), ": "))
	}
}

// checkAgreement holds whenever a unit waits.
func (w *world) checkAgreement() {
	unit := w.view.Unit
	if !cmp.Equal(unit.Progress, w.record.Progress, cmpopts.EquateEmpty()) || !reflect.DeepEqual(unit.Failure, w.record.Failure) || unit.Resolution != nil {
		w.t.Fatalf("the controllers have %+v, and the machine %+v:\n%s", unit, w.record, strings.Join(w.log, "\n"))
	}
	if unit.Failure == nil {
		w.checkRelationsAgree()
	}
	if hook, owed := unit.Progress.Owed(w.view.Goal); owed && unit.Failure == nil {
		w.t.Fatalf("the unit waits, but owes %s:\n%s", hook.Name(), strings.Join(w.log, "\n"))
	}
}
