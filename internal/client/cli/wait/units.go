package wait

import (
	"context"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Change is a change to an application that each of its units answers with hooks.
type Change struct {
	Application string
	// Refresh also waits until every unit has the application's charm.
	Refresh bool
	// Before has the hooks that had failed, which the change may cure.
	// Each of those that will be tried again by itself gets that try.
	Before Before
}

// Removal is what remove-unit or remove-application has begun to remove.
type Removal struct {
	Applications, Units, Machines []string
	// Forced means that a failed hook does not hold it up.
	Forced bool
	Before Before
}

// Added is reached when new units have run the hooks that they owe.
func Added(model string, units []string, before Before) Goal {
	return unitGoal(model, ApplicationsOf(units), before, func(seen []*musterv1.Application) Verdict { return judgeAdded(units, seen) })
}

// Resolved is reached when units that were in error have run the hooks that they owe, or have gone.
func Resolved(model string, units []string, before Before) Goal {
	return unitGoal(model, ApplicationsOf(units), before, func(seen []*musterv1.Application) Verdict { return judgeResolved(units, seen) })
}

// Applied is reached when an application's units have run the hooks that they owe.
func Applied(model string, change Change) Goal {
	return unitGoal(model, []string{change.Application}, change.Before, func(seen []*musterv1.Application) Verdict { return judgeChange(change, seen) })
}

// Settled is reached when the units of several applications have run the hooks that they owe.
func Settled(model string, applications []string, before Before) Goal {
	return unitGoal(model, applications, before, func(seen []*musterv1.Application) (verdict Verdict) {
		for _, name := range applications {
			verdict.addChange(Change{Application: name, Before: before}, seen)
		}
		return verdict
	})
}

// UnitsRemoved is reached when all that is being removed has gone.
func UnitsRemoved(model string, removal Removal) Goal {
	applications := append(ApplicationsOf(removal.Units), removal.Applications...)
	goal := unitGoal(model, applications, removal.Before, func(seen []*musterv1.Application) Verdict { return judgeUnitsRemoved(removal, seen) })
	if len(removal.Machines) == 0 {
		return goal
	}
	units, machines := goal.Check, Removed(model, removal.Machines, false)
	goal.Watch = machines.Watch
	goal.Check = func(ctx context.Context, conn *command.Conn) (Verdict, error) {
		verdict, err := units(ctx, conn)
		if err != nil {
			return Verdict{}, err
		}
		ofMachines, err := machines.Check(ctx, conn)
		if err != nil {
			return Verdict{}, err
		}
		verdict.Subjects = append(verdict.Subjects, ofMachines.Subjects...)
		return verdict, nil
	}
	return goal
}

// unitGoal is reached when judge is satisfied with the changed applications, and the units that are related to them have settled too.
func unitGoal(model string, changed []string, before Before, judge func([]*musterv1.Application) Verdict) Goal {
	request := &musterv1.GetApplicationsRequest{Model: model, Applications: withRelated(changed, changed, before)}
	return Goal{
		WatchUnits: &musterv1.WatchApplicationsRequest{Model: model},
		Check: func(ctx context.Context, conn *command.Conn) (Verdict, error) {
			for {
				response, err := command.Call(ctx, conn.Applications().GetApplications, request)
				if err != nil {
					return Verdict{}, err
				}
				seen := response.GetApplications()
				// All must be settled in one answer, since one unit's hook can give another a hook to run.
				if names := withRelated(request.Applications, changed, seen); len(names) > len(request.Applications) {
					request.Applications = names
					continue
				}
				verdict := judge(seen)
				verdict.addRelated(changed, before, seen)
				return verdict, nil
			}
		},
	}
}

// withRelated adds to names the applications that a change reaches.
func withRelated(names, changed []string, known []*musterv1.Application) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(relatedTo(changed, known).applications(), names...))))
}

// ApplicationsOf returns the names of units' applications, in order and without repeats.
func ApplicationsOf(units []string) []string {
	names := lists.Map(units, func(unit string) string { return string(domain.UnitName(unit).Application()) })
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
