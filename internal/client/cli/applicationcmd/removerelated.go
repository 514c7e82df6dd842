package applicationcmd

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// dependents is what a removal takes with it through relations.
type dependents struct {
	// principals has the principal of each subordinate unit that goes.
	principals map[string]string
	// ended are the relations of the applications that go. left are the others that units leave. Neither has peer relations.
	ended, left []*musterv1.Relation
}

func dependentsOf(plan *musterv1.RemoveUnitsResponse, applications []*musterv1.Application) dependents {
	going := map[string]bool{}
	for _, unit := range plan.GetUnits() {
		going[unit.GetUnit()] = true
	}
	d := dependents{principals: map[string]string{}}
	var removed, shrunk []*musterv1.Application
	for _, application := range applications {
		for _, unit := range application.GetUnits() {
			if principal := unit.GetPrincipal(); principal != "" && (going[principal] || going[unit.GetName()]) {
				d.principals[unit.GetName()] = principal
			}
		}
		if slices.Contains(plan.GetApplications(), application.GetName()) {
			removed = append(removed, application)
		} else if slices.ContainsFunc(application.GetUnits(), func(unit *musterv1.Unit) bool { return going[unit.GetName()] && unit.GetPrincipal() == "" }) {
			shrunk = append(shrunk, application)
		}
	}
	d.ended = lists.Filter(describe.Relations(removed), func(r *musterv1.Relation) bool { return len(r.GetEnds()) > 1 })
	d.left = lists.Filter(describe.Relations(shrunk), func(r *musterv1.Relation) bool { return len(r.GetEnds()) > 1 && !r.GetContainerScoped() })
	return d
}

// unlisted returns the subordinates that go, and that a plan does not name.
func (d dependents) unlisted(plan *musterv1.RemoveUnitsResponse) []string {
	rest := maps.Clone(d.principals)
	for _, unit := range plan.GetUnits() {
		delete(rest, unit.GetUnit())
	}
	return slices.Sorted(maps.Keys(rest))
}

// unit names a unit that goes, and says whose subordinate it is.
func (d dependents) unit(name string) string {
	if principal := d.principals[name]; principal != "" {
		return "unit " + name + ", a subordinate of " + principal + ","
	}
	return "unit " + name
}

// lines says what becomes of them. verb is such as "will remove".
func (d dependents) lines(verb string, plan *musterv1.RemoveUnitsResponse) (lines []string) {
	for _, name := range d.unlisted(plan) {
		lines = append(lines, verb+" "+d.unit(name)+" with it")
	}
	for _, relation := range d.ended {
		lines = append(lines, verb+" relation "+describe.Relation(relation))
	}
	for _, relation := range d.left {
		lines = append(lines, verb+" the units from relation "+describe.Relation(relation)+", which stays")
	}
	return lines
}
