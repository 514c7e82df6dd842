package unitstate

import (
	"maps"

	"github.com/muster-ha/muster/internal/core/domain"
)

// RelationRecord is what a unit's hooks have been told of one relation. It is enough to leave one that has vanished.
type RelationRecord struct {
	Endpoint string                 `json:"endpoint"`
	Remote   domain.ApplicationName `json:"remote"`
	// Implicit means that the charm gets no hooks for the relation.
	Implicit bool `json:"implicit,omitempty"`
	// Units has those that have joined and not departed, each with the version that changed was last shown.
	Units map[domain.UnitName]domain.Stamp `json:"units,omitempty"`
	// Application is the same for the remote application's data.
	Application domain.Stamp `json:"application,omitempty"`
	// Joined is the unit for which joined has run, until changed has.
	Joined domain.UnitName `json:"joined,omitempty"`
	// LastChanged is the unit whose turn for changed was last.
	LastChanged domain.UnitName `json:"last-changed,omitempty"`
	// OwnAddresses has the address keys that the charm has written, which are then left to it.
	OwnAddresses map[string]bool `json:"own-addresses,omitempty"`
}

// RelationsBefore is what a refused commit puts back.
type RelationsBefore struct {
	Relations map[domain.RelationID]RelationRecord `json:"relations,omitempty"`
}

func recordOf(event domain.RelationEvent) RelationRecord {
	return RelationRecord{Endpoint: event.Endpoint, Remote: event.RemoteApplication}
}

func (k RelationRecord) hook(kind domain.HookKind, id domain.RelationID, unit domain.UnitName) domain.Hook {
	return domain.Hook{Kind: kind, Relation: domain.RelationEvent{ID: id, Endpoint: k.Endpoint, RemoteApplication: k.Remote, RemoteUnit: unit}}
}

// versionShown returns the version of the data that a relation-changed hook is about.
func versionShown(v View, hook domain.Hook) domain.Stamp {
	if hook.Kind != domain.RelationChanged {
		return ""
	}
	s, _ := v.sideOf(hook.Relation.ID, recordOf(hook.Relation))
	return s.version(hook.Relation.RemoteUnit)
}

// afterRelationHook counts the last attempt in the records of the relations.
func (r Record) afterRelationHook() Record {
	event := r.Attempt.Hook.Relation
	known, unit := r.Relations[event.ID], event.RemoteUnit
	switch r.Attempt.Hook.Kind {
	case domain.RelationCreated:
		return r.enter(event.ID, recordOf(event))
	case domain.RelationJoined:
		known.Units, known.Joined = with(known.Units, unit, ""), unit
	case domain.RelationChanged:
		if unit == "" {
			known.Application = r.Attempt.Version
		} else {
			known.Units, known.Joined, known.LastChanged = with(known.Units, unit, r.Attempt.Version), "", unit
		}
	case domain.RelationDeparted:
		known.Units = without(known.Units, unit)
	case domain.RelationBroken:
		return r.leave(event.ID)
	case domain.Remove:
		// Only peer relations are left. As in Juju, stop and remove can still use them.
		r.Relations, r.Progress.Relations = nil, nil
		return r
	default:
		return r
	}
	r.Relations, r.LastRelation = with(r.Relations, event.ID, known), event.ID
	return r
}

func (r Record) enter(id domain.RelationID, known RelationRecord) Record {
	r.Relations, r.Progress.Relations = with(r.Relations, id, known), with(r.Progress.Relations, id, domain.RelationProgress{})
	return r
}

func (r Record) leave(id domain.RelationID) Record {
	r.Relations, r.Progress.Relations = without(r.Relations, id), without(r.Progress.Relations, id)
	return r
}

// misdirected returns the relations that the commit enters or writes to, but whose ids a restore has given to others.
func (r Record) misdirected(v View) (ids []domain.RelationID) {
	if r.Commit == nil {
		return nil
	}
	for id := range v.Related {
		known, has := r.Relations[id]
		if !has && r.RelationsBefore != nil {
			known, has = r.RelationsBefore.Relations[id]
		}
		_, enters := r.Commit.Progress.Relations[id]
		_, writes := r.Commit.Changes.Relations[id]
		if _, same := v.sideOf(id, known); has && !same && (enters || writes) {
			ids = append(ids, id)
		}
	}
	return ids
}

// redirect takes those out of the commit, so that no application is given data that was meant for another.
func (r Record) redirect(v View) Record {
	for _, id := range r.misdirected(v) {
		commit := *r.Commit
		commit.Progress.Relations, commit.Changes.Relations = without(commit.Progress.Relations, id), without(commit.Changes.Relations, id)
		r.Commit, r.Progress.Relations = &commit, commit.Progress.Relations
	}
	return r
}

// with returns a copy of a map that has one more entry.
func with[K comparable, V any](entries map[K]V, key K, value V) map[K]V {
	if entries = maps.Clone(entries); entries == nil {
		entries = map[K]V{}
	}
	entries[key] = value
	return entries
}

// without returns a copy of a map that lacks a key. An empty one is nil, as it is once saved and read.
func without[K comparable, V any](entries map[K]V, key K) map[K]V {
	entries = maps.Clone(entries)
	if delete(entries, key); len(entries) == 0 {
		return nil
	}
	return entries
}
