package unitfeed

import (
	"cmp"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// access is what the units of one machine may read of one relation. Each list is sorted.
type access struct {
	// remote has the applications whose data, and whose units' data, they read.
	remote []domain.ApplicationName
	// own has the units themselves, and the application of each that leads.
	own []domain.DataOwner
	// principals is nil unless the relation is container-scoped. Only units that have one of these are read.
	principals []domain.UnitName
	// hidden has the dying units of a held machine, whose agent is not yet to learn of their removal.
	hidden []domain.DataOwner
	// pruned is the relation's. Records that were dropped can be taken from an agent only by sending all that are left.
	pruned int
}

// accessOf takes the machine's units that are in the relation, or are to enter it.
func accessOf(relation domain.Relation, units []domain.UnitContext) (a access) {
	for _, c := range units {
		name := c.Unit.Key.Name
		_, remote := relation.EndsFor(name.Application())
		a.remote, a.own = append(a.remote, remote.Application), append(a.own, domain.DataOwner(name))
		if c.Leads() && !relation.IsPeer() {
			a.own = append(a.own, domain.DataOwner(name.Application()))
		}
		if relation.ContainerScoped {
			a.principals = append(a.principals, c.Unit.Scope())
		}
		if c.Machine.Held && c.Unit.Life != domain.Alive {
			a.hidden = append(a.hidden, domain.DataOwner(name))
		}
	}
	return access{asSet(a.remote), asSet(a.own), asSet(a.principals), asSet(a.hidden), relation.Pruned}
}

func asSet[T cmp.Ordered](values []T) []T {
	slices.Sort(values)
	return slices.Compact(values)
}

func (a access) equal(b access) bool {
	return slices.Equal(a.remote, b.remote) && slices.Equal(a.own, b.own) && slices.Equal(a.principals, b.principals) &&
		slices.Equal(a.hidden, b.hidden) && a.pruned == b.pruned
}

// show returns a relation as the agent is to see it. One that dies with a hidden unit's application would give the removal away.
func (a access) show(relation domain.Relation) domain.Relation {
	if len(a.hidden) > 0 {
		relation.Life, relation.Forced = domain.Alive, false
	}
	return relation
}

// read returns in order the readable records that changed after a sequence, and the sequence to give it next time.
func (a access) read(records Records, key domain.RelationKey, after domain.RelationSequence) (changed []domain.RelationData, last domain.RelationSequence, _ error) {
	for _, application := range a.remote {
		data, err := a.readRemote(records, key, application, after)
		if err != nil {
			return nil, 0, err
		}
		changed = append(changed, data...)
	}
	for _, owner := range a.own {
		if slices.Contains(a.remote, owner.Application()) {
			continue
		}
		data, found, err := records.RelationDataOf(key, owner)
		if err != nil {
			return nil, 0, err
		}
		if found && data.Sequence > after {
			changed = append(changed, data)
		}
	}
	last = after
	for i, data := range changed {
		last, changed[i].Departed = max(last, data.Sequence), data.Departed && !slices.Contains(a.hidden, data.Owner)
	}
	slices.SortFunc(changed, func(x, y domain.RelationData) int { return cmp.Compare(x.Sequence, y.Sequence) })
	// An application's record comes once for each principal.
	return slices.CompactFunc(changed, func(x, y domain.RelationData) bool { return x.Owner == y.Owner }), last, nil
}

func (a access) readRemote(records Records, key domain.RelationKey, application domain.ApplicationName, after domain.RelationSequence) (changed []domain.RelationData, _ error) {
	if a.principals == nil {
		return records.RelationData(key, application, after)
	}
	for _, principal := range a.principals {
		data, err := records.RelationDataBeside(key, application, principal, after)
		if err != nil {
			return nil, err
		}
		changed = append(changed, data...)
	}
	return changed, nil
}
