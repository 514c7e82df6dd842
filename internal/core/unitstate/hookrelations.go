package unitstate

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// HookRelations is a unit's relations as one hook, command or action sees them. The zero
// value has none. Making one copies nothing, so a hook pays only for what its tools read.
type HookRelations struct {
	view  View
	known map[domain.RelationID]RelationRecord
	hook  domain.Hook
}

// HookRelations returns the relations as a hook sees them. The hook is zero for a command or an action.
func (r Record) HookRelations(v View, hook domain.Hook) HookRelations {
	h := HookRelations{view: v, known: r.Relations, hook: hook}
	if hook.Kind == domain.RelationCreated {
		h.known = with(h.known, hook.Relation.ID, recordOf(hook.Relation))
	}
	return h
}

// IDs returns an endpoint's relations, in order. A relation is not among them in its broken hook.
func (h HookRelations) IDs(endpoint string) []domain.RelationID {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(h.known)), func(id domain.RelationID) bool {
		return h.known[id].Endpoint != endpoint || h.hook.Kind == domain.RelationBroken && h.hook.Relation.ID == id
	})
}

// Find returns a relation that the unit is in, or is entering in this hook.
func (h HookRelations) Find(id domain.RelationID) (HookRelation, bool) {
	known, entered := h.known[id]
	s, exists := h.view.sideOf(id, known)
	return HookRelation{ID: id, Endpoint: known.Endpoint, Remote: known.Remote, Gone: !exists, all: h, side: s}, entered
}

// HookRelation is one of HookRelations.
type HookRelation struct {
	ID       domain.RelationID
	Endpoint string
	Remote   domain.ApplicationName
	// Gone means that the controllers no longer have the relation. It has no data, and writes to it must be dropped.
	Gone bool

	all  HookRelations
	side side
}

// IsPeer reports whether the relation is among the units of the unit's own application.
func (h HookRelation) IsPeer() bool { return h.Remote == h.all.view.Unit.Key.Name.Application() }

// Units returns the remote units that the charm has been told of, this hook included, in order.
func (h HookRelation) Units() []domain.UnitName {
	units := h.all.known[h.ID].Units
	switch hook := h.all.hook; {
	case hook.Relation.ID != h.ID:
	case hook.Kind == domain.RelationJoined:
		units = with(units, hook.Relation.RemoteUnit, "")
	case hook.Kind == domain.RelationDeparted:
		units = without(units, hook.Relation.RemoteUnit)
	}
	return slices.SortedFunc(maps.Keys(units), domain.UnitName.Compare)
}

// Settings returns the data of the unit, of either application, or of a remote unit within the unit's scope, which must
// not be modified. It returns false for any other owner. The caller decides whether the unit may read its own application's.
func (h HookRelation) Settings(owner domain.DataOwner) (map[string]string, bool) {
	self, data := h.all.view.Unit.Key.Name, h.side.data[owner]
	var settings map[string]string
	if data != nil {
		settings = data.Settings
	}
	switch unit, isUnit := owner.Unit(); {
	case unit == self:
		return h.withAddresses(h.side.ownSettings(h.all.view)), true
	case owner == domain.DataOwner(self.Application()) || owner == domain.DataOwner(h.Remote) || h.side.isRemote(data):
		return settings, true
	case isUnit:
		// A unit that the charm has been told of stays readable, although a restore or a forced removal has taken its data.
		_, joined := h.all.known[h.ID].Units[unit]
		return nil, joined || h.all.hook.Relation.ID == h.ID && h.all.hook.Relation.RemoteUnit == unit
	}
	return nil, false
}

// withAddresses returns the unit's own data with the address keys that its next commit brings.
func (h HookRelation) withAddresses(settings map[string]string) map[string]string {
	for key, value := range h.side.addressChanges(h.all.view, h.all.known[h.ID]) {
		if value == nil {
			settings = without(settings, key)
		} else {
			settings = with(settings, key, *value)
		}
	}
	return settings
}
