package domain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/plugins"
)

// This file decides which endpoints of two applications a relation joins.

// RelationSide is one of the two applications that a user asks to relate.
type RelationSide struct {
	// EndpointRef has no Name if any endpoint will do.
	EndpointRef
	Definition charm.Definition
	Base       plugins.Base
}

// MatchEndpoints returns the one relation that two sides can have, without its key, life or time.
// If they can have none, or several, the refusal lists the candidates.
func MatchEndpoints(a, b RelationSide) (Relation, error) {
	for _, side := range []RelationSide{a, b} {
		if err := side.checkNamed(); err != nil {
			return Relation{}, err
		}
	}
	if a.Application == b.Application {
		return Relation{}, NotValidf("cannot relate %s to itself; its units meet in the peer relations that its charm declares", a.Application)
	}
	fitting := append(pairings(a, b), pairings(b, a)...)
	matches := lists.Filter(fitting, func(r Relation) bool { return !r.ContainerScoped || r.Ends[0].Subordinate || r.Ends[1].Subordinate })
	explicit := lists.Filter(matches, func(r Relation) bool { return !a.isImplicit(r.Ends[0]) && !b.isImplicit(r.Ends[0]) })
	if len(explicit) > 0 {
		matches = explicit
	}
	switch {
	case len(fitting) == 0:
		return Relation{}, NotValidf("cannot relate %s and %s: one must provide an interface that the other requires. %s. %s",
			a.EndpointRef, b.EndpointRef, a.describe(), b.describe())
	case len(matches) == 0:
		return Relation{}, NotValidf("cannot relate %s: the relation has container scope, so one of the applications must be a subordinate", fitting[0])
	case len(matches) > 1:
		return Relation{}, NotValidf("%s and %s can be related in %d ways; name the endpoints of one:%s", a.EndpointRef, b.EndpointRef, len(matches), ListRelations(matches))
	case matches[0].ContainerScoped:
		return matches[0], checkCommonBase(a, b)
	}
	return matches[0], nil
}

// ListRelations lists relations after a colon, for a user to choose from. The CLI prints an error on one line.
func ListRelations(relations []Relation) string {
	return strings.Join(lists.Map(relations, func(r Relation) string { return fmt.Sprintf(" %s (interface %s)", r, r.Interface) }), ",")
}

// IsBetween reports whether a relation joins two endpoints, in either order. One without a name stands for any of its application's.
func (r Relation) IsBetween(a, b EndpointRef) bool {
	is := func(end RelationEnd, ref EndpointRef) bool {
		return end.Application == ref.Application && (ref.Name == "" || ref.Name == end.Name)
	}
	local, remote := r.EndsFor(a.Application)
	return is(local, a) && is(remote, b)
}

func (s RelationSide) checkNamed() error {
	switch endpoint, found := EndpointOf(s.Definition, s.Name); {
	case s.Name == "":
	case !found:
		return NotValidf("application %s has no endpoint %.100q%s (%s)", s.Application, s.Name, suggest.Hint(s.Name, s.allNames()), s.describe())
	case endpoint.Role == charm.Peers:
		return NotValidf("%s is a peer endpoint: its relation is among the units of %s, and has existed since they were deployed", s.EndpointRef, s.Application)
	}
	return nil
}

func (s RelationSide) allNames() []string {
	names := append(slices.Collect(maps.Keys(s.Definition.Endpoints)), JujuInfo)
	slices.Sort(names)
	return slices.Compact(names)
}

func (s RelationSide) isImplicit(end RelationEnd) bool {
	_, declared := s.Definition.Endpoints[end.Name]
	return end.Application == s.Application && !declared
}

// offered returns the names of the endpoints that have a role, and that the user has not ruled out.
func (s RelationSide) offered(role charm.Role) []string {
	return lists.Filter(s.allNames(), func(name string) bool {
		endpoint, _ := EndpointOf(s.Definition, name)
		return endpoint.Role == role && (s.Name == "" || s.Name == name)
	})
}

// End returns the side's part in a relation by one of its endpoints.
func (s RelationSide) End(name string) RelationEnd {
	endpoint, _ := EndpointOf(s.Definition, name)
	return RelationEnd{EndpointRef: EndpointRef{Application: s.Application, Name: name}, Role: endpoint.Role, Subordinate: s.Definition.Subordinate}
}

func pairings(provider, requirer RelationSide) (relations []Relation) {
	needs := requirer.offered(charm.Requires)
	for _, offer := range provider.offered(charm.Provides) {
		provided, _ := EndpointOf(provider.Definition, offer)
		for _, need := range needs {
			if required := requirer.Definition.Endpoints[need]; required.Interface == provided.Interface {
				relations = append(relations, Relation{
					Ends: []RelationEnd{provider.End(offer), requirer.End(need)}, Interface: provided.Interface,
					ContainerScoped: provided.ContainerScoped || required.ContainerScoped,
				})
			}
		}
	}
	return relations
}

// describe lists all of the side's endpoints: "web provides site (http); requires db (mysql)".
func (s RelationSide) describe() string {
	s.Name = ""
	var parts []string
	for _, role := range []charm.Role{charm.Provides, charm.Requires} {
		listed := lists.Map(s.offered(role), func(name string) string {
			endpoint, _ := EndpointOf(s.Definition, name)
			return fmt.Sprintf("%s (%s)", name, endpoint.Interface)
		})
		if len(listed) == 0 {
			listed = []string{"nothing"}
		}
		parts = append(parts, fmt.Sprintf("%s %s", role, strings.Join(listed, ", ")))
	}
	return fmt.Sprintf("%s %s", s.Application, strings.Join(parts, "; "))
}

// bases returns those that the side's charm lists, and the one that it was deployed on. It is empty if any will do.
func (s RelationSide) bases() (bases []string) {
	for _, platform := range s.Definition.Platforms {
		bases = append(bases, constraints.FormatBase(platform.Base))
	}
	if s.Base != (plugins.Base{}) {
		bases = append(bases, constraints.FormatBase(s.Base))
	}
	slices.Sort(bases)
	return slices.Compact(bases)
}

func checkCommonBase(a, b RelationSide) error {
	ofA, ofB := a.bases(), b.bases()
	if len(ofA) == 0 || len(ofB) == 0 || slices.ContainsFunc(ofA, func(base string) bool { return slices.Contains(ofB, base) }) {
		return nil
	}
	return NotValidf("cannot relate %s and %s: their units would share machines, so their bases must match, but %[1]s runs on %[3]s and %[2]s on %[4]s. "+
		"Deploy the subordinate again with the other's --base", a.Application, b.Application, JoinIDs(ofA), JoinIDs(ofB))
}

// usersOf returns those of an application's relations that use one of its endpoints.
func usersOf(endpoint EndpointRef, relations []Relation) []Relation {
	return lists.Filter(relations, func(r Relation) bool {
		local, _ := r.EndsFor(endpoint.Application)
		return local.EndpointRef == endpoint
	})
}

// CheckRoomForRelation refuses one more relation for an endpoint. The relations are its application's, and a dying one counts.
func CheckRoomForRelation(endpoint EndpointRef, definition charm.Definition, relations []Relation) error {
	if len(relations) >= MaxRelations {
		return Conflictf("application %s has %d relations, which is the most that one may have", endpoint.Application, len(relations))
	}
	limit, users := definition.Endpoints[endpoint.Name].Limit, usersOf(endpoint, relations)
	if limit == 0 || len(users) < limit {
		return nil
	}
	if dying, found := lists.Find(users, func(r Relation) bool { return r.Life != Alive }); found {
		return Conflictf("endpoint %s has a limit of %d, and relation %s is still being removed; try again once it has gone", endpoint, limit, dying)
	}
	return Conflictf("endpoint %s has a limit of %d; first end one of its relations with remove-relation:%s", endpoint, limit, ListRelations(users))
}

// CheckRelationsKept refuses a charm that would break one of an application's alive relations. Peer relations follow the charm.
func CheckRelationsKept(application ApplicationName, definition charm.Definition, relations []Relation) error {
	relations = lists.Filter(relations, func(r Relation) bool { return r.Life == Alive && !r.IsPeer() })
	for _, relation := range relations {
		local, _ := relation.EndsFor(application)
		var reason string
		switch endpoint, found := EndpointOf(definition, local.Name); {
		case !found || endpoint.Role != local.Role:
			reason = fmt.Sprintf("has no endpoint %q under %q", local.Name, local.Role)
		case endpoint.Interface != relation.Interface:
			reason = fmt.Sprintf("gives %q the interface %s, in place of %s", local.Name, endpoint.Interface, relation.Interface)
		case endpoint.ContainerScoped && !relation.ContainerScoped:
			reason = fmt.Sprintf("gives %q container scope", local.Name)
		case endpoint.Limit > 0 && len(usersOf(local.EndpointRef, relations)) > endpoint.Limit:
			reason = fmt.Sprintf("gives %q a limit of %d, which its relations exceed", local.Name, endpoint.Limit)
		default:
			continue
		}
		return Conflictf(`cannot refresh %s: it would break relation %s, since this charm %s. Run "muster remove-relation %[2]s" first`, application, relation, reason)
	}
	return nil
}
