package simulation

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

// relationDiary is the part of a diary that is about relations. Diaries are copied, so it is replaced and never changed.
type relationDiary map[domain.RelationID]knownRelation

// knownRelation is what a charm knows of one relation, from created until broken.
type knownRelation struct {
	endpoint string
	peer     bool
	// units has those that have joined and not departed. It and application hold what changed last read.
	units       map[domain.UnitName]string
	application string
	// greeted has joined, and changed has yet to run for it.
	greeted domain.UnitName
	// wrote is the unit's own data, and wroteAsLeader what it gave its application in the epoch ledIn.
	wrote, wroteAsLeader string
	ledIn                uint64
}

func (k knownRelation) names() []domain.UnitName {
	return slices.SortedFunc(maps.Keys(k.units), domain.UnitName.Compare)
}

// mayVanish reports whether the relation can end with no further hook. Peers get no broken.
func (k knownRelation) mayVanish() bool { return k.peer && len(k.units) == 0 }

func isPeerEndpoint(name string) bool { return name == peerEndpoint || name == extraPeerEndpoint }

// after takes what the hook read of the unit or application that it is about.
func (d relationDiary) after(hook domain.Hook, shown string) relationDiary {
	event := hook.Relation
	if event.Endpoint == "" {
		return d
	}
	next, known, units := relationDiary{}, d[event.ID], map[domain.UnitName]string{}
	maps.Copy(next, d)
	maps.Copy(units, known.units)
	known.units = units
	switch {
	case hook.Kind == domain.RelationCreated:
		known = knownRelation{endpoint: event.Endpoint, peer: isPeerEndpoint(event.Endpoint)}
	case hook.Kind == domain.RelationJoined:
		units[event.RemoteUnit], known.greeted = "", event.RemoteUnit
	case hook.Kind == domain.RelationDeparted:
		delete(units, event.RemoteUnit)
	case hook.Kind == domain.RelationBroken:
		delete(next, event.ID)
		return next
	case event.RemoteUnit == "":
		known.application = shown
	default:
		units[event.RemoteUnit], known.greeted = shown, ""
	}
	next[event.ID] = known
	return next
}

// afterWrites follows a hook or an action that has succeeded.
func (d relationDiary) afterWrites(changes domain.UnitChanges) relationDiary {
	text := func(settings map[string]*string) string {
		if value := settings[dataKey]; value != nil {
			return *value
		}
		return ""
	}
	next := maps.Clone(d)
	for id, known := range d {
		written := changes.Relations[id]
		if written.Unit != nil {
			known.wrote = text(written.Unit)
		}
		if written.Application != nil {
			known.wroteAsLeader, known.ledIn = text(written.Application), changes.LeaderEpoch
		}
		next[id] = known
	}
	return next
}

// relationObjection says why a relation's hook may not run now, or is "".
func (d diary) relationObjection(hook domain.Hook, v unitstate.View) string {
	event, self := hook.Relation, v.Unit.Key.Name
	known, created := d.relations[event.ID]
	_, joined := known.units[event.RemoteUnit]
	switch {
	case event.Endpoint == domain.JujuInfo:
		return "its charm does not declare that endpoint"
	case hook.Kind == domain.RelationCreated:
		return unless((!created || known.mayVanish()) && !v.Goal.Dying, "it has been told of the relation, or is dying")
	case !created || known.endpoint != event.Endpoint:
		return "created comes first"
	case known.greeted != "":
		return unless(hook.Kind == domain.RelationChanged && event.RemoteUnit == known.greeted, "changed must follow joined for "+string(known.greeted))
	case hook.Kind == domain.RelationBroken:
		return unless(!known.peer && len(known.units) == 0, "the relation is among peers, or some units have not departed")
	case hook.Kind == domain.RelationDeparted && v.Goal.Dying:
		return unless(joined && event.Departing == self, "that unit has not joined, or this one is not named as departing")
	case hook.Kind == domain.RelationDeparted:
		return unless(joined && event.Departing == event.RemoteUnit, "that unit has not joined, or is not named as departing")
	case v.Goal.Dying || !d.running():
		return "it is dying, or has not started"
	case hook.Kind == domain.RelationJoined:
		return unless(!joined && event.RemoteUnit != self, "that unit has joined already, or is itself")
	}
	return unless(joined || event.RemoteUnit == "", "joined comes first")
}

// anyLeft reports whether departed or broken is still to come in some relation.
func (d relationDiary) anyLeft() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(d)), func(k knownRelation) bool { return !k.mayVanish() })
}

func (d relationDiary) has(endpoint string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(d)), func(k knownRelation) bool { return k.endpoint == endpoint })
}
