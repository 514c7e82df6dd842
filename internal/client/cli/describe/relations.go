package describe

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
)

// Endpoint returns text such as "web:db".
func Endpoint(end *musterv1.RelationEnd) string {
	return end.GetApplication() + ":" + end.GetEndpoint()
}

// Relation names a relation by its ends, as remove-relation takes them: "db:server web:db".
func Relation(relation *musterv1.Relation) string {
	return strings.Join(lists.Map(relation.GetEnds(), Endpoint), " ")
}

// Ends returns an application's end of a relation, and the other. In a peer relation they are the same.
func Ends(relation *musterv1.Relation, application string) (local, remote *musterv1.RelationEnd) {
	for _, end := range relation.GetEnds() {
		if end.GetApplication() == application {
			local = end
		} else {
			remote = end
		}
	}
	return local, cmp.Or(remote, local)
}

// Relations returns the relations of applications, by id and without repeats.
func Relations(applications []*musterv1.Application) (relations []*musterv1.Relation) {
	for _, application := range applications {
		relations = append(relations, application.GetRelations()...)
	}
	slices.SortFunc(relations, func(a, b *musterv1.Relation) int { return cmp.Compare(a.GetId(), b.GetId()) })
	return slices.CompactFunc(relations, func(a, b *musterv1.Relation) bool { return a.GetId() == b.GetId() })
}

// Subordinates returns the subordinate units of applications, by their principals' names.
func Subordinates(applications []*musterv1.Application) map[string][]*musterv1.Unit {
	byPrincipal := map[string][]*musterv1.Unit{}
	for _, application := range applications {
		for _, unit := range application.GetUnits() {
			if principal := unit.GetPrincipal(); principal != "" {
				byPrincipal[principal] = append(byPrincipal[principal], unit)
			}
		}
	}
	return byPrincipal
}
