package unitstate

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Relation is what a machine knows of a relation, which may be more than one of its units may
// read. It is replaced and never changed, so a hook keeps the one that it began with.
type Relation struct {
	domain.Relation
	data map[domain.DataOwner]*domain.RelationData
	// units has the owners that are units, in order.
	units []domain.UnitName
}

// Updated returns the relation after an update. The receiver is nil for the first.
func (r *Relation) Updated(update domain.RelationUpdate) *Relation {
	next := &Relation{Relation: update.Relation, data: map[domain.DataOwner]*domain.RelationData{}}
	if r != nil && !update.Complete {
		next.data, next.units = maps.Clone(r.data), slices.Clone(r.units)
	}
	for _, data := range update.Data {
		if unit, isUnit := data.Owner.Unit(); isUnit && next.data[data.Owner] == nil {
			at, _ := slices.BinarySearchFunc(next.units, unit, domain.UnitName.Compare)
			next.units = slices.Insert(next.units, at, unit)
		}
		next.data[data.Owner] = &data
	}
	return next
}

// Concerns reports whether a unit's next step can depend on some data of the relation.
func (r *Relation) Concerns(unit domain.Unit, data domain.RelationData) bool {
	return data.Owner == domain.DataOwner(unit.Key.Name) || r.seenBy(unit).isRemote(&data)
}

// side is a relation as one unit sees it. One that has gone has an empty Relation.
type side struct {
	*Relation
	unit, principal domain.UnitName
	local, remote   domain.RelationEnd
}

func (r *Relation) seenBy(unit domain.Unit) side {
	s := side{Relation: r, unit: unit.Key.Name, principal: unit.Scope()}
	s.local, s.remote = r.EndsFor(s.unit.Application())
	return s
}

// side returns the unit's side of a relation, or false if the controllers give it none of that id.
func (v View) side(id domain.RelationID) (side, bool) {
	if relation := v.Related[id]; relation != nil {
		return relation.seenBy(v.Unit), true
	}
	return side{Relation: &Relation{}}, false
}

// sideOf is side for a relation that the unit knows. After a restore, its id may be another's.
func (v View) sideOf(id domain.RelationID, known RelationRecord) (side, bool) {
	s, exists := v.side(id)
	if exists && (s.local.Name != known.Endpoint || s.remote.Application != known.Remote) {
		return side{Relation: &Relation{}}, false
	}
	return s, exists
}

// isRemote reports whether data is the remote end's, and within the unit's scope. Among peers, the unit's own is.
func (s side) isRemote(data *domain.RelationData) bool {
	if data == nil || data.Owner.Application() != s.remote.Application {
		return false
	}
	_, isUnit := data.Owner.Unit()
	return !isUnit || !s.ContainerScoped || data.Principal == s.principal
}

// counterpart returns the data of another unit that is in the relation with this one, or nil.
func (s side) counterpart(unit domain.UnitName) *domain.RelationData {
	if data := s.data[domain.DataOwner(unit)]; s.isRemote(data) && !data.Departed && unit != s.unit {
		return data
	}
	return nil
}

// counterparts yields each such unit, in order, with the version of its data.
func (s side) counterparts() iter.Seq2[domain.UnitName, domain.Stamp] {
	return func(yield func(domain.UnitName, domain.Stamp) bool) {
		for _, unit := range s.units {
			if data := s.counterpart(unit); data != nil && !yield(unit, data.Version) {
				return
			}
		}
	}
}

// version returns that of a remote unit's data, or of the remote application's for "". It is "" if there is none.
func (s side) version(unit domain.UnitName) domain.Stamp {
	if data := s.data[domain.DataOwner(cmp.Or(string(unit), string(s.remote.Application)))]; data != nil {
		return data.Version
	}
	return ""
}

// latest returns what domain.RelationProgress.Seen is for a unit that is up to date.
func (s side) latest() (sequence domain.RelationSequence) {
	for _, data := range s.data {
		if s.isRemote(data) {
			sequence = max(sequence, data.Sequence)
		}
	}
	return sequence
}

// isImplicit reports whether the unit's end is the one that every application provides. A charm gets no hooks for it.
func (s side) isImplicit() bool {
	return s.local.Name == domain.JujuInfo && s.local.Role == charm.Provides
}

// isUsable reports whether the unit's charm has its end. During a refresh in batches, it may not have it yet.
func (s side) isUsable(v View) bool {
	_, has := domain.EndpointOf(v.Definition, s.local.Name)
	return has
}
