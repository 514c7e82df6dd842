package simulation

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

// The checks of this file take only the ends and the scope of a relation from its record. Who belongs in it is worked out here.

// farEnd returns the application whose units a unit meets in a relation, or "" if it has no part in that.
func farEnd(relation domain.Relation, unit domain.Unit) domain.ApplicationName {
	for i, end := range relation.Ends {
		far := relation.Ends[len(relation.Ends)-1-i].Application
		besideAnother := relation.ContainerScoped && unit.Principal != "" && unit.Principal.Application() != far
		if relation.Key.Model == unit.Key.Model && end.Application == unit.Key.Name.Application() && !besideAnother {
			return far
		}
	}
	return ""
}

func meets(relation domain.Relation, unit, other domain.Unit) bool {
	together := unit.Principal == other.Key.Name || other.Principal == unit.Key.Name
	return other.Key != unit.Key && other.Key.Model == unit.Key.Model && other.Key.Name.Application() == farEnd(relation, unit) &&
		(together || !relation.ContainerScoped)
}

func mayRead(relation domain.Relation, reader domain.UnitContext, data domain.RelationData) bool {
	self, far := reader.Unit.Key.Name, farEnd(relation, reader.Unit)
	owner, ofUnit := data.Owner.Unit()
	switch {
	case far == "":
		return false
	case !ofUnit:
		return data.Owner.Application() == far || data.Owner.Application() == self.Application() && reader.Application.Leader == self
	case owner == self:
		return true
	}
	return owner.Application() == far && (!relation.ContainerScoped || owner == reader.Unit.Principal || data.Principal == self)
}

// checkSent runs on each update that a machine is sent.
func (c unitChecks) checkSent(machine domain.MachineKey, update *musterv1.UnitsUpdate) {
	if len(update.GetRelations()) == 0 {
		return
	}
	readers := read(c.cluster, func(r store.Reader) ([]domain.UnitContext, error) {
		units, err := r.UnitsOn(machine)
		if err != nil {
			return nil, err
		}
		return r.UnitContexts(units)
	})
	for _, encoded := range update.GetRelations() {
		var told domain.RelationUpdate
		c.ok(storedjson.Unmarshal(encoded, &told))
		relation := told.Relation
		if !slices.ContainsFunc(c.workloads.sent, func(r domain.Relation) bool { return r.Key == relation.Key }) {
			c.workloads.sent = append(c.workloads.sent, relation)
		}
		for _, data := range told.Data {
			if !slices.ContainsFunc(readers, func(reader domain.UnitContext) bool { return mayRead(relation, reader, data) }) {
				c.failf("machine %s is sent the data of %s in %s, which none of its units may read", machine.ID, data.Owner, relation)
			}
		}
	}
}

// checkCause runs as each hook begins. Departed and broken make a charm destroy data, so something must really have
// ended. Only the first generation is checked, as in that nothing comes back to life.
func (c unitChecks) checkCause(f *folder, v unitstate.View, hook domain.Hook) {
	self, event := v.Unit.Key, hook.Relation
	switch {
	case !c.workloads.related || c.generation > 1 || v.Goal.Dying:
		return
	case hook.Kind == domain.ConfigChanged && !f.diary.relations.has(peerEndpoint):
		c.failf("%s runs config-changed before its peer relation is created", self.Name)
		return
	case hook.Kind != domain.RelationDeparted && hook.Kind != domain.RelationBroken:
		return
	}
	relations := read(c.cluster, func(r store.Reader) ([]domain.Relation, error) { return r.Relations(self.Model) })
	i := slices.IndexFunc(relations, func(r domain.Relation) bool { return r.Key.ID == event.ID })
	remote := domain.UnitKey{Model: self.Model, Name: event.RemoteUnit}
	switch {
	case i < 0:
		c.reached[relationVanished]++
	case relations[i].Life != domain.Alive:
		c.reached[relationLeft]++
	case hook.Kind == domain.RelationBroken:
		c.failf("%s runs %s, though both it and the relation are alive", self.Name, hook.Name())
	case !c.workloads.wiped[remote] && slices.ContainsFunc(c.allUnits(), func(u domain.Unit) bool { return u.Key == remote && u.Life == domain.Alive }):
		c.failf("%s is told that %s has departed, which is alive", self.Name, remote.Name)
	default:
		c.reached[unitDeparted]++
	}
}

// checkRelationsSettled runs at the end of a run, when every unit is alive.
func (c unitChecks) checkRelationsSettled() {
	if !c.workloads.related || c.failure != "" {
		return
	}
	var relations []domain.Relation
	for _, model := range read(c.cluster, store.Reader.Models) {
		relations = append(relations, read(c.cluster, func(r store.Reader) ([]domain.Relation, error) { return r.Relations(model.UUID) })...)
		c.unitChecks.checkTasksEnded(model.UUID)
	}
	units := c.allUnits()
	c.unitChecks.checkNothingLeft(relations)
	for _, unit := range units {
		own := where(relations, func(r domain.Relation) bool { return farEnd(r, unit) != "" })
		c.unitChecks.checkSubordinates(unit, own, units)
		diary := c.diaryOf(unit).relations
		for _, id := range slices.Sorted(maps.Keys(diary)) {
			if !diary[id].mayVanish() && !slices.ContainsFunc(own, func(r domain.Relation) bool { return r.Key.ID == id }) {
				c.failf("%s is never told that relation %d has gone", unit.Key.Name, id)
			}
		}
		for _, relation := range own {
			if provider := relation.Ends[0]; provider.Name != domain.JujuInfo || provider.Application != unit.Key.Name.Application() {
				c.unitChecks.checkSeen(unit, relation, where(units, func(other domain.Unit) bool { return meets(relation, unit, other) }))
			}
		}
	}
}

func (c *cluster) diaryOf(unit domain.Unit) diary {
	return c.workloads.folders[folderKey{c.records[unit.Machine].Machine.Claim, unit.Key.Name}].diary
}

// checkSeen compares what a unit's hooks last read in a relation with what the others last wrote.
func (c unitChecks) checkSeen(unit domain.Unit, relation domain.Relation, others []domain.Unit) {
	stored := func(owner domain.DataOwner) string {
		return read(c.cluster, func(r store.Reader) (string, error) {
			data, _, err := r.RelationDataOf(relation.Key, owner)
			return data.Settings[dataKey], err
		})
	}
	want := map[domain.UnitName]string{}
	for _, other := range others {
		want[other.Key.Name] = stored(domain.DataOwner(other.Key.Name))
	}
	name, far := unit.Key.Name, farEnd(relation, unit)
	switch known, created := c.diaryOf(unit).relations[relation.Key.ID]; {
	case !created:
		c.failf("%s is never told of %s", name, relation)
	case !maps.Equal(known.units, want) || known.greeted != "":
		c.failf("%s is left knowing %v in %s, which has %v", name, known.units, relation, want)
	case known.application != stored(domain.DataOwner(far)):
		c.failf("%s never sees the last data of %s in %s", name, far, relation)
	case c.generation == 1 && known.wrote != stored(domain.DataOwner(name)):
		c.failf("the last data that %s wrote in %s is lost", name, relation)
	}
}

// checkSubordinates takes the relations that a unit has a part in.
func (c unitChecks) checkSubordinates(unit domain.Unit, relations []domain.Relation, units []domain.Unit) {
	relations = where(relations, func(r domain.Relation) bool { return r.ContainerScoped })
	if unit.Principal != "" && len(relations) == 0 {
		c.failf("%s outlives its last relation with %s", unit.Key.Name, unit.Principal)
	}
	for _, relation := range relations {
		beside := where(units, func(other domain.Unit) bool { return meets(relation, unit, other) })
		if len(beside) != 1 || beside[0].Machine != unit.Machine {
			c.failf("%s is left with %d units of %s, and must have one on its own machine", unit.Key.Name, len(beside), farEnd(relation, unit))
		}
	}
}

// checkNothingLeft looks for what a removal has left behind, and for a peer relation that is missing.
func (c unitChecks) checkNothingLeft(relations []domain.Relation) {
	applications := c.applications()
	for _, relation := range relations {
		for _, end := range relation.Ends {
			key := domain.ApplicationKey{Model: relation.Key.Model, Name: end.Application}
			if relation.Life != domain.Alive || !slices.ContainsFunc(applications, func(a domain.Application) bool { return a.Key == key }) {
				c.failf("relation %s is left %s, or without %s", relation, relation.Life, key.Name)
			}
		}
	}
	for _, a := range applications {
		var got []string
		for _, relation := range relations {
			if len(relation.Ends) == 1 && relation.Key.Model == a.Key.Model && relation.Ends[0].Application == a.Key.Name {
				got = append(got, relation.Ends[0].Name)
			}
		}
		declared := read(c.cluster, func(r store.Reader) (domain.Charm, error) { return r.Charm(a.Charm.SHA256) }).Definition.Endpoints
		if slices.Sort(got); !slices.Equal(got, where(slices.Sorted(maps.Keys(declared)), isPeerEndpoint)) {
			c.failf("%s is left with the peer relations %v, which are not those of its charm", a.Key.Name, got)
		}
	}
	for _, gone := range c.workloads.sent {
		if slices.ContainsFunc(relations, func(r domain.Relation) bool { return r.Key == gone.Key }) {
			continue
		}
		for _, end := range gone.Ends {
			if left := read(c.cluster, func(r store.Reader) ([]domain.RelationData, error) {
				return r.RelationData(gone.Key, end.Application, 0)
			}); len(left) > 0 {
				c.failf("the data of %s outlives %s", left[0].Owner, gone)
			}
		}
	}
}
