package domain

import (
	"fmt"

	"github.com/muster-ha/muster/internal/base/lists"
)

// HasUnits is the obstacle of a dying machine that waits for its units' last hooks.
const HasUnits FailureKind = "has-units"

// MostUnitsNamed is how many units a message names before it only counts the rest.
const MostUnitsNamed = 10

// ExplainUnitWait says what a dying machine of the named model waits for. It has at least one unit.
func ExplainUnitWait(model string, units []Unit) string {
	force := func(unit Unit) string {
		return fmt.Sprintf(`"muster remove-unit -m %s --force %s"`, model, unit.Key.Name)
	}
	// One that is forced goes whatever its hooks do, so it needs nothing from an operator.
	unforced := lists.Filter(units, func(u Unit) bool { return !u.Forced })
	if unit, found := lists.Find(unforced, func(u Unit) bool { return u.Failure != nil }); found {
		return fmt.Sprintf(`waiting for unit %s, whose hook %q failed; run "muster resolved -m %s %[1]s", with --no-retry to skip the hook, or %[4]s`,
			unit.Key.Name, unit.Failure.Hook.Name(), model, force(unit))
	}
	for _, unit := range unforced {
		if task, started := unit.StartedTask(); started {
			return fmt.Sprintf(`waiting for action %q of unit %s to end; to stop it, run "muster cancel-task -m %s %d", or %s`, task.Action, unit.Key.Name, model, task.ID, force(unit))
		}
	}
	if unit, found := lists.Find(unforced, func(u Unit) bool { return u.Obstacle != "" }); found {
		return fmt.Sprintf("waiting for unit %s: %s; to stop waiting, run %s", unit.Key.Name, unit.Obstacle, force(unit))
	}
	if unit, found := lists.Find(unforced, func(u Unit) bool { return u.Running != nil }); found {
		return fmt.Sprintf("waiting for hook %q of unit %s to end; to stop waiting, run %s", unit.Running.Hook.Name(), unit.Key.Name, force(unit))
	}
	return "waiting for its units to go: " + lists.Abridge(lists.Map(units, func(u Unit) string { return string(u.Key.Name) }), ", ", MostUnitsNamed)
}

// ExplainRelationWait says what a dying relation of the named model waits for. The units are those that are still in it.
func ExplainRelationWait(model string, relation Relation, units []Unit) string {
	names := lists.Abridge(lists.Map(units, func(u Unit) string { return string(u.Key.Name) }), ", ", MostUnitsNamed)
	wait := "waiting for its units to leave it: " + names
	if relation.Forced {
		return wait
	}
	if unit, found := lists.Find(units, func(u Unit) bool { return u.Failure != nil }); found {
		wait = fmt.Sprintf(`waiting for unit %s, whose hook %q failed; run "muster resolved -m %s %[1]s"`, unit.Key.Name, unit.Failure.Hook.Name(), model)
	}
	return fmt.Sprintf(`%s; to stop waiting, run "muster remove-relation -m %s --force %d"`, wait, model, relation.Key.ID)
}
