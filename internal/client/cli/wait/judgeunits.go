package wait

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

func judgeAdded(names []string, applications []*musterv1.Application) (verdict Verdict) {
	units := unitsByName(applications...)
	for _, name := range names {
		if unit := units[name]; unit.GetLife() == musterv1.Life_LIFE_ALIVE {
			verdict.addUnit(unit)
		} else {
			verdict.add("unit "+name, Failed, removedMeanwhile)
		}
	}
	return verdict
}

func judgeResolved(names []string, applications []*musterv1.Application) (verdict Verdict) {
	units := unitsByName(applications...)
	for _, name := range names {
		if unit, present := units[name]; present {
			verdict.addUnit(unit)
		} else {
			verdict.add("unit "+name, Reached, "removed")
		}
	}
	return verdict
}

func judgeChange(change Change, applications []*musterv1.Application) (verdict Verdict) {
	verdict.addChange(change, applications)
	return verdict
}

func (v *Verdict) addChange(change Change, applications []*musterv1.Application) {
	application := applicationNamed(applications, change.Application)
	if application.GetLife() != musterv1.Life_LIFE_ALIVE {
		v.add("application "+change.Application, Failed, removedMeanwhile)
		return
	}
	before, refresh := unitsByName(change.Before...), application.GetRefresh()
	awaitsTurn := map[string]bool{}
	if change.Refresh {
		for _, name := range refresh.GetLeft() {
			awaitsTurn[name] = !slices.Contains(refresh.GetTurn(), name)
		}
	}
	for _, unit := range application.GetUnits() {
		switch subject := "unit " + unit.GetName(); {
		case unit.GetLife() != musterv1.Life_LIFE_ALIVE:
			// A unit that is being removed owes the change nothing.
		case awaitsTurn[unit.GetName()]:
			v.add(subject, Waiting, "waiting for its turn")
		default:
			v.addChangedUnit(unit, before[unit.GetName()])
		}
	}
	switch subject := "application " + change.Application; {
	case !change.Refresh:
	case refresh.GetStopped() != "":
		v.add(subject, Failed, describe.Refresh(application))
	case refresh != nil:
		v.add(subject, Waiting, describe.Refresh(application))
	case !v.has(Waiting) && !v.has(Failed):
		v.add(subject, Reached, "runs "+application.GetCharm().GetUrl())
	}
}

// addChangedUnit is addUnit for a unit whose failed hook the change may have cured.
func (v *Verdict) addChangedUnit(unit, before *musterv1.Unit) {
	if awaitsRetry(unit.GetFailure(), before.GetFailure()) {
		v.add("unit "+unit.GetName(), Waiting, "before this change, "+unit.GetWaiting())
	} else {
		v.addUnit(unit)
	}
}

// awaitsRetry reports whether a failure is the one from before a change, and will be tried again by itself.
func awaitsRetry(now, before *musterv1.HookFailure) bool {
	return before != nil && now.GetNextTry() != nil && !now.GetResolved() && proto.Equal(now.GetAt(), before.GetAt())
}

func judgeUnitsRemoved(removal Removal, applications []*musterv1.Application) (verdict Verdict) {
	units := unitsByName(applications...)
	for _, name := range removal.Units {
		switch unit, present := units[name]; {
		case !present:
			verdict.add("unit "+name, Reached, "removed")
		case isInError(unit) && !removal.Forced:
			verdict.addFailedHook(unit)
		default:
			verdict.add("unit "+name, Waiting, cmp.Or(unit.GetWaiting(), "being removed"))
		}
	}
	for _, name := range removal.Applications {
		// One that is alive has been deployed since, under the same name.
		if application := applicationNamed(applications, name); application == nil || application.GetLife() == musterv1.Life_LIFE_ALIVE {
			verdict.add("application "+name, Reached, "removed")
		} else if held := heldByOthers(application, removal.Before, applications); held != "" && !removal.Forced {
			verdict.add("application "+name, Reached, "its units are gone, but its name stays taken by "+held)
		} else {
			verdict.add("application "+name, Waiting, "being removed")
		}
	}
	return verdict
}

// addUnit judges a unit that is meant to run the hooks that it owes.
func (v *Verdict) addUnit(unit *musterv1.Unit) {
	switch subject := "unit " + unit.GetName(); {
	case unit.GetSettled():
		v.add(subject, Reached, detailed(describe.Workload(unit.GetWorkload()), unit.GetWorkload().GetMessage()))
	case isInError(unit):
		v.addFailedHook(unit)
	case unit.GetMachineFailed() && unit.GetLife() == musterv1.Life_LIFE_ALIVE:
		v.add(subject, Failed, unit.GetWaiting())
	default:
		v.add(subject, Waiting, cmp.Or(unit.GetWaiting(), describe.UnitAgent(unit.GetAgent())))
	}
}

// isInError leaves out a failure that an operator has answered, or whose hook is running again. It also leaves
// out a unit whose agent is down, since that is what the unit waits for, and its removal needs no hook.
func isInError(unit *musterv1.Unit) bool {
	return unit.GetFailure() != nil && !unit.GetFailure().GetResolved() && unit.GetRunning() == nil &&
		unit.GetAgent().GetState() != musterv1.UnitAgentState_UNIT_AGENT_STATE_LOST
}

// addFailedHook says all of only the first failure, since many units tend to fail alike.
func (v *Verdict) addFailedHook(unit *musterv1.Unit) {
	failure := unit.GetFailure()
	if v.has(Failed) {
		v.add("unit "+unit.GetName(), Failed, fmt.Sprintf("hook failed: %q", failure.GetHook()))
		return
	}
	v.add("unit "+unit.GetName(), Failed, unit.GetWaiting())
	if len(failure.GetOutput()) > 0 {
		v.Evidence = []string{fmt.Sprintf("unit %s: hook failed: %q, whose last lines were:", unit.GetName(), failure.GetHook())}
		for _, line := range failure.GetOutput() {
			v.Evidence = append(v.Evidence, "  "+strings.ReplaceAll(line, "\t", "    "))
		}
	}
}

// needsOperator says why one of the units will not come up by itself, or is "".
func needsOperator(units ...*musterv1.Unit) string {
	for _, unit := range units {
		switch {
		case unit.GetLife() != musterv1.Life_LIFE_ALIVE:
		case unit.GetMachineFailed(), isInError(unit) && unit.GetFailure().GetNextTry() == nil:
			return unit.GetWaiting()
		}
	}
	return ""
}

func applicationNamed(applications []*musterv1.Application, name string) *musterv1.Application {
	found, _ := lists.Find(applications, func(application *musterv1.Application) bool { return application.GetName() == name })
	return found
}

func unitsByName(applications ...*musterv1.Application) map[string]*musterv1.Unit {
	units := map[string]*musterv1.Unit{}
	for _, application := range applications {
		for _, unit := range application.GetUnits() {
			units[unit.GetName()] = unit
		}
	}
	return units
}
