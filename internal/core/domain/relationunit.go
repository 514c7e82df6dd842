package domain

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/charm"
)

// This file has a unit's part in relations, as the controllers see it.

// UnitRelation is a relation that a unit is in, or is to enter.
type UnitRelation struct {
	Relation
	// Latest is what RelationProgress.Seen is when the unit is up to date. It is 0 while the remote end has no data.
	Latest RelationSequence
}

// Scope returns what RelationData.Principal is for the unit in a container-scoped relation.
func (u Unit) Scope() UnitName {
	if u.Principal != "" {
		return u.Principal
	}
	return u.Key.Name
}

// Concerns reports whether the relation is one of a unit's. A subordinate has no
// part in its application's container-scoped relations with other principals.
func (r Relation) Concerns(unit Unit) bool {
	application := unit.Key.Name.Application()
	local, remote := r.EndsFor(application)
	if local.Application != application {
		return false
	}
	return !r.ContainerScoped || unit.Principal == "" || remote.Subordinate || remote.Application == unit.Principal.Application()
}

// Includes reports whether a unit that runs the given charm is in the relation, or is to enter it.
// During a refresh in batches, a unit whose charm lacks the endpoint waits for its turn.
func (r Relation) Includes(unit Unit, definition charm.Definition) bool {
	if !r.Concerns(unit) {
		return false
	}
	if _, in := unit.Progress.Relations[r.Key.ID]; in {
		return true
	}
	local, _ := r.EndsFor(unit.Key.Name.Application())
	endpoint, has := EndpointOf(definition, local.Name)
	fits := has && endpoint.Role == local.Role && (r.IsPeer() || endpoint.Interface == r.Interface)
	return r.Life == Alive && unit.Life == Alive && fits
}

// EndpointOf finds one of a charm's endpoints, the implicit one included.
func EndpointOf(definition charm.Definition, name string) (charm.Endpoint, bool) {
	endpoint, declared := definition.Endpoints[name]
	if !declared && name == JujuInfo {
		return charm.Endpoint{Role: charm.Provides, Interface: JujuInfo}, true
	}
	return endpoint, declared
}

// owedInRelations returns a hook that stands for those that the unit owes in its relations. Only the agent
// knows which remote units it has seen, so relation-changed stands for joined and departed too.
func (c UnitContext) owedInRelations() (owed Hook, _ bool) {
	progress := c.Unit.Progress.Relations
	for _, relation := range c.Relations {
		local, remote := relation.EndsFor(c.Unit.Key.Name.Application())
		event := RelationEvent{ID: relation.Key.ID, Endpoint: local.Name, RemoteApplication: remote.Application}
		seen, in := progress[relation.Key.ID]
		_, declared := EndpointOf(c.Charm.Definition, local.Name)
		leaving := relation.Life != Alive || c.Unit.Life != Alive
		switch {
		case !in:
			return Hook{Kind: RelationCreated, Relation: event}, true
		case owed.Kind != "":
		case relation.IsPeer() && c.Unit.Life != Alive && (c.Unit.Progress.Stopped || !c.Unit.Progress.Started):
			// A unit stays among its peers until its last hook.
		case leaving && relation.IsPeer():
			owed = Hook{Kind: RelationDeparted, Relation: event}
		case leaving:
			owed = Hook{Kind: RelationBroken, Relation: event}
		case relation.IsPeer() && !declared:
			// A refresh in batches keeps a peer relation that the new charm drops, but a unit with that charm gets no hooks for it.
		case seen.Seen == nil || *seen.Seen != relation.Latest:
			owed = Hook{Kind: RelationChanged, Relation: event}
		}
	}
	if owed.Kind != "" || len(progress) == len(c.Relations) {
		return owed, owed.Kind != ""
	}
	vanished, found := lists.Find(slices.Sorted(maps.Keys(progress)), func(id RelationID) bool {
		return !slices.ContainsFunc(c.Relations, func(r UnitRelation) bool { return r.Key.ID == id })
	})
	return Hook{Kind: RelationBroken, Relation: RelationEvent{ID: vanished}}, found
}

// owedWithRelations puts the relations' hooks in their place among the others.
func (c UnitContext) owedWithRelations(goal UnitGoal) (Hook, bool) {
	other, owesOther := c.Unit.Progress.Owed(goal)
	related, owesRelated := c.owedInRelations()
	installing := !c.Unit.Progress.Installed || other.Kind == Install || other.Kind == UpgradeCharm
	if owesRelated && (!owesOther || goal.Dying || related.Kind == RelationCreated && !installing) {
		return related, true
	}
	return other, owesOther
}

// WithSettings returns the record as it is after a change to its settings, at its present Sequence.
func (d RelationData) WithSettings(settings map[string]string) RelationData {
	d.Settings, d.Version = settings, stampOf([]any{d.Sequence, settings})
	return d
}
