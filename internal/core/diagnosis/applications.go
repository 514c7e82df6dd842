package diagnosis

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// leaderAbsence is how long a leader's agent may be down. A successor takes about a minute.
const leaderAbsence = 3 * time.Minute

// Application is an application of any model.
type Application struct {
	domain.Application
	Model string
	// Units is in order of number.
	Units []Unit
	// DyingRelations has those of the application's that are being removed.
	DyingRelations []DyingRelation
}

// Unit is a unit, with what is known of its machine's agent.
type Unit struct {
	domain.Unit
	Down bool
	// DownSince is zero if it is not known.
	DownSince time.Time
}

func (a Application) name() string {
	return fmt.Sprintf("application %s of model %s", a.Key.Name, a.Model)
}

// command quotes a command line that acts in the application's model.
func (a Application) command(verb, arguments string) string {
	return fmt.Sprintf(`"muster %s -m %s %s"`, verb, a.Model, arguments)
}

// applications says nothing of a cluster that has none.
func (e Evidence) applications() (findings []Finding) {
	units := 0
	for _, a := range e.Applications {
		units += len(a.Units)
		findings = slices.Concat(findings, e.unitFindings(a), a.blocked(), a.stoppedRefresh(), e.leadership(a), e.missingFiles(a), e.stuckRelations(a))
	}
	if e.Stale || len(e.Applications) == 0 {
		return findings
	}
	return orOK(findings, Applications, "%d checked, with %s; none is in error, blocked, stuck or lost", len(e.Applications), countUnits(units))
}

// blocked is for what a leader says of the whole application, when no unit says the same.
func (a Application) blocked() []Finding {
	if a.Status == nil || a.Status.State != domain.WorkloadBlocked || a.Life != domain.Alive || slices.ContainsFunc(a.Units, Unit.blocked) {
		return nil
	}
	return []Finding{{Applications, Problem, a.name(), fmt.Sprintf("its leader says that it is blocked: %q", a.Status.Message), a.unblock()}}
}

func (a Application) unblock() string {
	return "do what the charm asks; to see and change its settings, run " + a.command("config", string(a.Key.Name))
}

func (a Application) stoppedRefresh() []Finding {
	if a.Refresh == nil || a.Refresh.Stopped == "" || a.Life != domain.Alive {
		return nil
	}
	return []Finding{{
		Applications, Problem, a.name(), fmt.Sprintf("its refresh to %s has stopped: %s", a.Charm, a.Refresh.Stopped),
		fmt.Sprintf("fix the cause and repeat the refresh, or go back to the old charm, with %s", a.command("refresh", string(a.Key.Name)+" ...")),
	}}
}

func (e Evidence) leadership(a Application) []Finding {
	candidates := lists.Filter(a.Units, func(u Unit) bool { return u.Life == domain.Alive && u.Incarnation != "" })
	if e.Stale || len(candidates) == 0 {
		return nil
	}
	leader, found := lists.Find(a.Units, func(u Unit) bool { return u.Key.Name == a.Leader })
	message, severity := "it has no leader", Warning
	if found {
		absence := e.Now.Sub(leader.DownSince)
		if !leader.Down || leader.DownSince.IsZero() || absence < leaderAbsence {
			return nil
		}
		message, severity = fmt.Sprintf("the agent of its leader, %s, has been down for %s", a.Leader, roughly(absence)), Problem
	}
	if !slices.ContainsFunc(candidates, func(u Unit) bool { return !u.Down }) {
		return []Finding{{
			Applications, Problem, a.name(), message + ", and no unit is up to take the lead",
			"bring back one of its machines, or run " + a.command("add-unit", string(a.Key.Name)),
		}}
	}
	return []Finding{{
		Applications, severity, a.name(), message,
		fmt.Sprintf(`a unit that is up takes the lead within a minute; if none does, "muster debug-log -m %s --include-module leadership" says why`, domain.ControllerModelName),
	}}
}

// missingFiles finds the controllers that lack a charm or a resource of an application.
func (e Evidence) missingFiles(a Application) (findings []Finding) {
	if !slices.ContainsFunc(e.SelfReports, func(report SelfReport) bool { return len(report.MissingCharmFiles) > 0 }) {
		return nil
	}
	files := map[domain.Digest]string{}
	for _, revision := range append(lists.Map(a.Units, func(u Unit) domain.CharmRevision { return u.Charm }), a.Charm) {
		files[revision.SHA256] = "charm " + revision.String()
		for name, resource := range revision.Resources {
			files[resource.SHA256] = fmt.Sprintf("resource %q", name)
		}
	}
	for _, digest := range slices.Sorted(maps.Keys(files)) {
		lacking := lists.Filter(e.SelfReports, func(report SelfReport) bool { return slices.Contains(report.MissingCharmFiles, digest) })
		switch ids := lists.Map(lacking, func(report SelfReport) domain.MachineID { return report.Machine }); len(ids) {
		case 0:
		case len(e.SelfReports):
			findings = append(findings, Finding{
				Applications, Problem, a.name(), fmt.Sprintf("no controller that answers has its %s, so no new unit can fetch it", files[digest]),
				"bring back any controller that is down, or supply the file again with " + a.command("refresh", string(a.Key.Name)+" ..."),
			})
		default:
			findings = append(findings, Finding{
				Applications, Warning, a.name(), fmt.Sprintf("its %s is missing from these controllers: %s", files[digest], domain.JoinIDs(ids)),
				"wait; each fetches it from another. If that does not happen, check their disks",
			})
		}
	}
	return findings
}
