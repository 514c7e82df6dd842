package wait

import (
	"cmp"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// RelationRemoval is what remove-relation has begun to remove.
type RelationRemoval struct {
	Relation *musterv1.Relation
	// Units are the subordinates that go with it.
	Units []string
	// Forced means that a failed hook does not hold it up.
	Forced bool
}

// Integrated is reached when the units at both ends of a relation have run the hooks that they owe.
func Integrated(model string, relation *musterv1.Relation, before Before) Goal {
	return unitGoal(model, applicationsIn(relation), before, func(seen []*musterv1.Application) Verdict { return judgeIntegrated(relation, before, seen) })
}

// RelationRemoved is reached when a relation has gone, with the subordinates that it made.
func RelationRemoved(model string, removal RelationRemoval, before Before) Goal {
	return unitGoal(model, applicationsIn(removal.Relation), before, func(seen []*musterv1.Application) Verdict { return judgeRelationRemoved(removal, seen) })
}

func applicationsIn(relation *musterv1.Relation) []string {
	return lists.Map(relation.GetEnds(), (*musterv1.RelationEnd).GetApplication)
}

// relationNow returns nil if the relation has gone.
func relationNow(relation *musterv1.Relation, seen []*musterv1.Application) *musterv1.Relation {
	now, _ := lists.Find(describe.Relations(seen), func(r *musterv1.Relation) bool { return r.GetId() == relation.GetId() })
	return now
}

func judgeIntegrated(relation *musterv1.Relation, before Before, seen []*musterv1.Application) (verdict Verdict) {
	if relationNow(relation, seen).GetLife() != musterv1.Life_LIFE_ALIVE {
		verdict.add("relation "+describe.Relation(relation), Failed, removedMeanwhile)
		return verdict
	}
	earlier := unitsByName(before...)
	for _, unit := range unitsIn(relation, seen) {
		verdict.addChangedUnit(unit, earlier[unit.GetName()])
	}
	return verdict
}

// unitsIn returns the alive units at a relation's ends. A container-scoped one leaves out subordinates with no counterpart beside them.
func unitsIn(relation *musterv1.Relation, seen []*musterv1.Application) (units []*musterv1.Unit) {
	for _, name := range applicationsIn(relation) {
		counterparts := map[string]bool{}
		for _, unit := range applicationNamed(seen, otherEnd(relation, name)).GetUnits() {
			counterparts[principalOf(unit)] = true
		}
		units = append(units, lists.Filter(applicationNamed(seen, name).GetUnits(), func(unit *musterv1.Unit) bool {
			isElsewhere := relation.GetContainerScoped() && unit.GetPrincipal() != "" && !counterparts[unit.GetPrincipal()]
			return unit.GetLife() == musterv1.Life_LIFE_ALIVE && !isElsewhere
		})...)
	}
	return units
}

func judgeRelationRemoved(removal RelationRemoval, seen []*musterv1.Application) Verdict {
	verdict := judgeUnitsRemoved(Removal{Units: removal.Units, Forced: removal.Forced}, seen)
	subject, now := "relation "+describe.Relation(removal.Relation), relationNow(removal.Relation, seen)
	if now == nil {
		verdict.add(subject, Reached, "removed")
		return verdict
	}
	if !removal.Forced && !verdict.has(Waiting) {
		verdict.Stalled = heldByError(now, seen)
	}
	verdict.add(subject, Waiting, cmp.Or(now.GetWaiting(), "being removed"))
	return verdict
}

// heldByError says that a dying relation seems to wait for a unit in error, or is "". The answer
// does not say which units are still in a relation, so this ends a wait only if it lasts.
func heldByError(relation *musterv1.Relation, seen []*musterv1.Application) string {
	hasFailed := func(unit *musterv1.Unit) bool { return unit.GetFailure() != nil }
	for _, name := range applicationsIn(relation) {
		if slices.ContainsFunc(applicationNamed(seen, name).GetUnits(), hasFailed) {
			return "relation " + describe.Relation(relation) + ": " + relation.GetWaiting()
		}
	}
	return ""
}

// heldByOthers says that all that is left of a dying application is relations whose other ends have
// units that were in error already, or is "". The removal is not about those, and does not wait for them.
func heldByOthers(application *musterv1.Application, before Before, seen []*musterv1.Application) (held string) {
	if len(application.GetUnits()) > 0 {
		return ""
	}
	earlier := unitsByName(before...)
	for _, relation := range application.GetRelations() {
		others := applicationNamed(seen, otherEnd(relation, application.GetName())).GetUnits()
		if !slices.ContainsFunc(others, func(unit *musterv1.Unit) bool { return stillInError(unit, earlier[unit.GetName()]) }) {
			return ""
		}
		held = "relation " + describe.Relation(relation) + ": " + relation.GetWaiting()
	}
	return held
}
