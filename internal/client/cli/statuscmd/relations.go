package statuscmd

import (
	"cmp"
	"io"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// relationView has Juju's keys, down to scope.
type relationView struct {
	Application string `json:"related-application" yaml:"related-application"`
	Interface   string `json:"interface" yaml:"interface"`
	Scope       string `json:"scope" yaml:"scope"`
	Life        string `json:"life,omitempty" yaml:"life,omitempty"`
	Waiting     string `json:"waiting,omitempty" yaml:"waiting,omitempty"`
}

// relationViews returns an application's relations by its own endpoint.
func relationViews(application *musterv1.Application) map[string][]relationView {
	views := map[string][]relationView{}
	for _, relation := range application.GetRelations() {
		local, remote := describe.Ends(relation, application.GetName())
		view := relationView{
			Application: remote.GetApplication(), Interface: termsafe.Line(relation.GetInterface()), Scope: "global",
			Life: describe.Life(relation.GetLife()), Waiting: termsafe.Line(relation.GetWaiting()),
		}
		if relation.GetContainerScoped() {
			view.Scope = "container"
		}
		endpoint := termsafe.Line(local.GetEndpoint())
		views[endpoint] = append(views[endpoint], view)
	}
	return views
}

// subordinateTo names the applications that a subordinate one has container-scoped relations with.
func subordinateTo(application *musterv1.Application) (names []string) {
	for _, relation := range application.GetRelations() {
		if _, remote := describe.Ends(relation, application.GetName()); application.GetSubordinate() && relation.GetContainerScoped() {
			names = append(names, remote.GetApplication())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// tabledRelations returns all the relations with --relations. Otherwise it returns those that are
// being removed, since nothing else would say what they wait for.
func (r report) tabledRelations() []*musterv1.Relation {
	relations := lists.Filter(describe.Relations(r.GetApplications()), func(relation *musterv1.Relation) bool {
		return r.allRelations || describe.Life(relation.GetLife()) != ""
	})
	slices.SortFunc(relations, func(a, b *musterv1.Relation) int { return cmp.Compare(describe.Relation(a), describe.Relation(b)) })
	return relations
}

func writeRelationTable(w io.Writer, r report, relations []*musterv1.Relation) error {
	table := r.table("Type", "Interface")
	table.Row("Integration provider", "Requirer", "Interface", "Type", "Message")
	for _, relation := range relations {
		ends, kind := relation.GetEnds(), "regular"
		if len(ends) == 1 {
			kind = "peer"
		} else if relation.GetContainerScoped() {
			kind = "subordinate"
		}
		var message string
		if describe.Life(relation.GetLife()) != "" {
			message = cmp.Or(relation.GetWaiting(), "being removed")
		}
		table.Row(describe.Endpoint(ends[0]), describe.Endpoint(ends[len(ends)-1]), relation.GetInterface(), kind, message)
	}
	return table.Write(w)
}

// nestedUnits returns the units in order, each followed by its subordinates. nested has
// those that follow their principals; a subordinate whose principal has gone stands alone.
func (r report) nestedUnits() (units []*musterv1.Unit, nested map[string]bool) {
	all, subordinates := r.units(), describe.Subordinates(r.GetApplications())
	nested = map[string]bool{}
	for _, unit := range all {
		for _, subordinate := range subordinates[unit.GetName()] {
			nested[subordinate.GetName()] = true
		}
	}
	for _, unit := range all {
		if !nested[unit.GetName()] {
			units = append(append(units, unit), subordinates[unit.GetName()]...)
		}
	}
	return units, nested
}
