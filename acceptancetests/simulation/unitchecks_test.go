package simulation

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

// unitChecks are the invariants of a cluster's applications and units.
type unitChecks struct{ *cluster }

// reliance is how long a charm may act on a true is-leader.
const reliance = 30 * time.Second

// leadKey is an application in one generation. No promise holds between two.
type leadKey struct {
	generation  uint64
	application domain.ApplicationUUID
}

// belief is the last yes that any unit of an application got.
type belief struct {
	unit  domain.UnitName
	until time.Time
}

func (c unitChecks) believer(application domain.ApplicationUUID) domain.UnitName {
	if b := c.workloads.beliefs[leadKey{c.generation, application}]; time.Now().Before(b.until) {
		return b.unit
	}
	return ""
}

// believe runs when a unit is told that it leads.
func (c unitChecks) believe(v unitstate.View, told time.Time) {
	name := v.Unit.Key.Name
	if other := c.unitChecks.believer(v.Application); other != "" && other != name {
		c.failf("%s is told that it leads, while %s still relies on that", name, other)
	}
	c.workloads.beliefs[leadKey{c.generation, v.Application}] = belief{name, told.Add(reliance)}
	c.unitChecks.checkLeads()
}

// disbelieve runs when a unit resigns.
func (c unitChecks) disbelieve(v unitstate.View) {
	maps.DeleteFunc(c.workloads.beliefs, func(key leadKey, b belief) bool { return key.application == v.Application && b.unit == v.Unit.Key.Name })
}

// checkLeads runs after each yes, and each command that may name a leader.
func (c unitChecks) checkLeads() {
	for _, lead := range read(c.cluster, store.Reader.Leads) {
		if believer := c.unitChecks.believer(lead.UUID); believer != "" && believer != lead.Leader {
			c.failf("the leader is %q, while %s still relies on a yes", lead.Leader, believer)
		}
	}
}

// books is what a unit's successful hooks have stored, by their own count.
type books struct {
	// generation is the cluster that they are kept against, and 0 before the first hook.
	generation   uint64
	count, extra int
}

// checkLanded runs as each hook begins, and at the end. A lost folder or a new generation may
// have lost changes, so the first hook after either takes the cluster's word.
func (c unitChecks) checkLanded(key domain.UnitKey, f *folder) {
	var unit domain.Unit
	state := read(c.cluster, func(r store.Reader) (_ map[string]string, err error) {
		if unit, err = r.Unit(key); domain.IsNotFound(err) {
			return nil, nil
		}
		return r.UnitState(key)
	})
	count, _ := strconv.Atoi(state[counterKey])
	stored, own := books{c.generation, count, unit.StorageCount(extraStorage)}, f.diary.books
	switch {
	case unit.Incarnation != f.record.Incarnation:
		// It has been deleted, and its agent has yet to hear.
		return
	case own.generation != c.generation:
		if own.generation != 0 {
			c.reached[unitRegenerated]++
		}
	case stored.count != own.count:
		c.failf("the hooks of %s have counted to %d, and its state says %d", key.Name, own.count, stored.count)
	case stored.extra > own.extra, stored.extra < own.extra && unit.Life == domain.Alive:
		c.failf("the hooks of %s have added %d of storage, and it has %d", key.Name, own.extra, stored.extra)
	}
	f.diary.books = stored
}

func (c unitChecks) countRepeat(model domain.ModelUUID, envelope store.Envelope) {
	var command store.CommitHook
	if c.reached[commitRepeated] > 0 || envelope.Kind != store.KindOf(command) || !c.ok(json.Unmarshal(envelope.Body, &command)) {
		return
	}
	commit := command.Commit
	if read(c.cluster, func(r store.Reader) (bool, error) {
		unit, _ := r.Unit(domain.UnitKey{Model: model, Name: commit.Unit})
		return unit.Incarnation == commit.Incarnation && unit.LastHook >= commit.Number, nil
	}) {
		c.reached[commitRepeated]++
	}
}

// checkVacated runs after a removal without force. units are those that were not to go.
func (c unitChecks) checkVacated(removals []store.Removal, units []domain.Unit) {
	for _, removal := range removals {
		if alive := aliveWithin(units, removal.ID); len(alive) > 0 {
			c.failf("machine %s is removed without force, though it has %s", removal.ID, alive[0].Key.Name)
		}
	}
}

// checkEmptied runs after a removal of units, on the machines that go with them.
func (c unitChecks) checkEmptied(done store.UnitRemovals) {
	for _, removal := range done.Machines {
		c.reached[machineEmptied]++
		owner := c.workloads.madeFor[removal.ID]
		others := c.machines(func(m *domain.Machine) bool { return m.Life == domain.Alive && m.Key.ID.Host() == removal.ID })
		switch {
		case !slices.ContainsFunc(done.Units, func(u store.UnitRemoval) bool { return u.Name == owner }):
			c.failf("machine %s goes with units that it was not made for", removal.ID)
		case removal.Controller, len(others) > 0:
			c.failf("machine %s goes with its unit, though it is a controller or hosts a container", removal.ID)
		}
	}
}

// checkWipe runs as a release takes effect. A surplus instance under the same claim never had the units.
func (c unitChecks) checkWipe(n *node) {
	m := c.records[c.history.machineOf[n.claim]].Machine
	if m == nil || m.Claim != n.claim || !m.Started() || c.history.instanceOf[n.claim] != n.id {
		return
	}
	for _, unit := range c.allUnits() {
		if unit.Machine == m.Key.ID || unit.Machine.Host() == m.Key.ID && (unit.Life == domain.Alive || !m.Forced) {
			c.failf("%s is released while it has %s", n.id, unit.Key.Name)
		}
	}
}

// checkSettled runs at the end of a run.
func (c unitChecks) checkSettled() {
	if c.workloads == nil {
		return
	}
	var used []domain.Digest
	for _, application := range c.applications() {
		name, led := application.Key.Name, false
		units := read(c.cluster, func(r store.Reader) ([]domain.Unit, error) { return r.Units(application.Key) })
		for _, unit := range units {
			c.unitChecks.checkUnitSettled(application, unit)
			led = led || unit.Key.Name == application.Leader
		}
		switch used = append(used, application.Charm.SHA256); {
		case application.Life != domain.Alive:
			c.failf("application %s is left %s", name, application.Life)
		case application.Refresh != nil:
			c.failf("the refresh of %s never ends", name)
		case len(units) > 0 && !led:
			c.failf("application %s is left with no leader", name)
		}
	}
	slices.Sort(used)
	if kept := read(c.cluster, store.Reader.CharmFiles); !slices.Equal(kept, slices.Compact(used)) {
		c.failf("the charms %v are kept, and the applications use %v", kept, used)
	}
	for _, model := range read(c.cluster, store.Reader.Models) {
		if model.Life != domain.Alive {
			c.failf("model %s is left %s", model.Name, model.Life)
		}
	}
	c.unitChecks.checkRelationsSettled()
}

func (c unitChecks) checkUnitSettled(application domain.Application, unit domain.Unit) {
	name, n := unit.Key.Name, c.nodeOf(unit)
	f := c.workloads.folders[folderKey{c.records[unit.Machine].Machine.Claim, name}]
	if unit.Life != domain.Alive || n == nil || f == nil {
		c.failf("%s is left %s, or with no files", name, unit.Life)
		return
	}
	c.unitChecks.checkLanded(unit.Key, f)
	recorded := read(c.cluster, func(r store.Reader) (domain.UnitContext, error) { return r.UnitContext(unit.Key) })
	switch d, leads := f.diary, application.Leader == name; {
	case !recorded.Settled() || unit.Resolution != nil:
		c.failf("%s never settles: %+v", name, unit)
	case !d.installed || !d.running() || d.startedIn != n.agent.boot():
		c.failf("%s is left not running", name)
	case f.files != application.Charm.SHA256 || d.charm != f.files:
		c.failf("%s is left with %s, and takes itself for %s", name, f.files, d.charm)
	case !d.knowsConfig || d.colour != application.Config[option]:
		c.failf("%s is never told of its config", name)
	case slices.ContainsFunc(unit.Storage, func(id domain.StorageID) bool { return !slices.Contains(d.attached, id) }):
		c.failf("%s has the storage %v, and is told only of %v", name, unit.Storage, d.attached)
	case !leads && d.password != application.LeaderSettings[settingKey]:
		c.failf("%s is never told of its leader's settings", name)
	case leads && d.epoch != application.LeaderEpoch:
		c.failf("%s is never told that it leads", name)
	case leads && f.record.Leads(unitstate.View{UnitAssignment: domain.UnitAssignment{Goal: recorded.Goal()}}) == 0:
		c.failf("%s leads, and is-leader tells it otherwise", name)
	}
}
