package simulation

import (
	"slices"
	"strconv"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

const (
	// secondModel is the one that can be destroyed.
	secondModel domain.ModelUUID = "second"
	// secondModelFrom is its first machine number. The checks know a machine by its number alone.
	secondModelFrom = 40

	batchTimeout = 45 * time.Second
)

// deployFirstUnits gives two units a machine each, and puts a third beside one of them.
func (w *world) deployFirstUnits() {
	c := w.latest()
	c.operator.addSecondModel()
	web := domain.ApplicationKey{Model: secondModel, Name: "web"}
	c.operator.deploy(web, 2, nil)
	c.operator.addUnit(web, []placement.Directive{{Kind: placement.Machine, Value: strconv.Itoa(secondModelFrom + 1)}})
}

// addSecondModel also adds and deletes that model's first machines, unseen by the workers and the checks.
func (c operator) addSecondModel() {
	order(c.cluster, store.AddModel{UUID: secondModel, Name: "second", Config: modelConfig()})
	c.changes.Close()
	spent, _ := order(c.cluster, store.AddMachines{Model: secondModel, Count: secondModelFrom})
	order(c.cluster, store.RemoveMachines{Model: secondModel, IDs: spent.IDs})
	for _, id := range spent.IDs {
		key := domain.MachineKey{Model: secondModel, ID: id}
		order(c.cluster, store.ReapMachines{Machines: []domain.MachineKey{key}})
		order(c.cluster, store.Progress{Event: domain.Event{Kind: domain.EventRemoved, Machine: key}})
	}
	c.changes = c.store.Watch(store.AnyMachine())
}

// unitIncidents chooses how hooks fail in this run, and what may happen to its units.
func (w *world) unitIncidents() []incident {
	w.workloads.failRate = pick(w, []int{0, 5, 25})
	order(w.latest(), store.SetModelConfig{Model: secondModel, ConfigChange: store.ConfigChange{Set: config.Values{
		"automatically-retry-hooks": strconv.FormatBool(w.chance(50)),
	}}})
	own := []incident{
		deploy, addUnit, addUnit, removeUnit, vacateMachine, removeLeader, removeApplication, removeUnitsMachine, destroyModel,
		configure, refresh, refresh, refresh, resolve, resolve, crashAgent, crashAgent, cutOffLeader, cutOffLeader, loseFolder,
	}
	return append(where(own, func(incident) bool { return w.chance(70) }), configure)
}

// stormWithUnits mixes the incidents of units with those of any run.
func (w *world) stormWithUnits(others []incident) {
	own := w.unitIncidents()
	for range 4 + w.rand.IntN(6) {
		switch {
		case w.workloads.related && w.chance(40):
			pick(w, relationIncidents)(w)
		case w.chance(30):
			pick(w, others)(w)
		default:
			pick(w, own)(w)
		}
		if w.proceed(w.rand.IntN(pick(w, []int{8, 32, 96}))); w.failure != "" {
			return
		}
	}
}

// withAny calls do with one of the items, if there are any.
func withAny[T any](w *world, items []T, do func(T)) {
	if len(items) > 0 {
		do(pick(w, items))
	}
}

// placement chooses a new machine, an existing one, or a container on either.
func (c operator) placement(model domain.ModelUUID) []placement.Directive {
	machines := c.machines(func(m *domain.Machine) bool { return m.Key.Model == model })
	switch {
	case c.chance(10):
		return []placement.Directive{{Kind: placement.Container}}
	case len(machines) == 0 || c.chance(25):
		return nil
	}
	m := pick(c.world, machines)
	if isHost(m) && c.chance(40) {
		return []placement.Directive{{Kind: placement.Container, Value: string(m.Key.ID)}}
	}
	return []placement.Directive{{Kind: placement.Machine, Value: string(m.Key.ID)}}
}

func deploy(w *world) {
	c := w.latest()
	key := pick(w, []domain.ApplicationKey{{Model: secondModel, Name: "web"}, {Model: secondModel, Name: "db"}, {Model: modelID, Name: "monitor"}})
	c.operator.deploy(key, 1, c.operator.placement(key.Model))
}

func (c operator) deploy(key domain.ApplicationKey, count int, to []placement.Directive) {
	c.operator.place(store.Deploy{
		Application: key, UUID: domain.ApplicationUUID(c.unique("application-")), Count: count, Placements: to,
		Charm: c.workloads.archive(0, key.Name == subordinate), Revision: domain.CharmRevision{Origin: domain.LocalCharm},
	})
}

func addUnit(w *world) {
	c := w.latest()
	withAny(w, c.applications(), func(a domain.Application) { c.operator.addUnit(a.Key, c.operator.placement(a.Key.Model)) })
}

func (c operator) addUnit(key domain.ApplicationKey, to []placement.Directive) {
	c.operator.place(store.AddUnits{Application: key, Count: 1, Placements: to})
}

// place notes which machines are new, and for which unit.
func (c operator) place(command store.Command[store.AddedUnits]) {
	before := slices.Clone(c.ids)
	added, _ := order(c.cluster, command)
	for _, unit := range added.Units {
		for _, id := range []domain.MachineID{unit.Machine, unit.Machine.Host()} {
			if id != "" && !slices.Contains(before, id) {
				c.workloads.madeFor[id] = unit.Name
			}
		}
	}
}

func removeUnit(w *world) {
	c := w.latest()
	withAny(w, c.allUnits(), func(u domain.Unit) {
		c.operator.removeUnits(store.RemoveUnits{Model: u.Key.Model, Units: []domain.UnitName{u.Key.Name}})
	})
}

// vacateMachine removes a machine's units one by one, so the last may not be the one that it was made for.
func vacateMachine(w *world) {
	c := w.latest()
	units := c.allUnits()
	withAny(w, units, func(chosen domain.Unit) {
		for _, u := range aliveWithin(units, chosen.Machine) {
			c.operator.removeUnits(store.RemoveUnits{Model: u.Key.Model, Units: []domain.UnitName{u.Key.Name}})
			w.proceed(w.rand.IntN(16))
		}
	})
}

func removeLeader(w *world) {
	c := w.latest()
	withAny(w, c.applications(), func(a domain.Application) {
		c.operator.removeUnits(store.RemoveUnits{Model: a.Key.Model, Units: []domain.UnitName{a.Leader}})
	})
}

func removeApplication(w *world) {
	c := w.latest()
	withAny(w, c.applications(), func(a domain.Application) {
		c.operator.removeUnits(store.RemoveUnits{Model: a.Key.Model, Applications: []domain.ApplicationName{a.Key.Name}})
	})
}

func (c operator) removeUnits(command store.RemoveUnits) {
	command.Force = c.chance(30)
	done, accepted := order(c.cluster, command)
	if !accepted {
		return
	}
	units := c.allUnits()
	for _, unit := range done.Units {
		if command.Force {
			c.workloads.forced[domain.UnitKey{Model: command.Model, Name: unit.Name}] = true
		}
		if c.records[unit.Machine].Machine.Life == domain.Alive && len(aliveWithin(units, unit.Machine)) == 0 {
			c.reached[machineSpared]++
		}
	}
	c.unitChecks.checkVacated(done.Machines, units)
	c.unitChecks.checkEmptied(done)
	c.operator.condemn(done.Machines)
}

func removeUnitsMachine(w *world) {
	c := w.latest()
	withAny(w, c.allUnits(), func(u domain.Unit) { c.operator.remove(u.Machine, w.chance(50), w.chance(20)) })
}

func destroyModel(w *world) {
	if c := w.latest(); w.chance(50) {
		removals, _ := order(c, store.DestroyModel{Model: secondModel, Force: w.chance(30)})
		c.operator.condemn(removals)
	}
}

func configure(w *world) {
	c := w.latest()
	withAny(w, c.applications(), func(a domain.Application) {
		order(c, store.Configure{Application: a.Key, Set: charm.Config{option: pick(w, []string{"red", "green", "blue"})}})
	})
}

func refresh(w *world) {
	c := w.latest()
	withAny(w, c.applications(), func(a domain.Application) {
		c.operator.refresh(a.Key, w.workloads.archive(w.rand.IntN(revisions), a.Subordinate), pick(w, []int{0, 1, 2}), w.chance(35))
	})
}

func (c operator) refresh(key domain.ApplicationKey, archive domain.Charm, batch int, force bool) {
	order(c.cluster, store.RefreshApplication{
		Application: key, Charm: archive, Revision: domain.CharmRevision{Origin: domain.LocalCharm},
		Batch: batch, BatchTimeout: batchTimeout, ForceUnits: force,
	})
}

func inError(u domain.Unit) bool { return u.Failure != nil }

func resolve(w *world) {
	c := w.latest()
	withAny(w, where(c.allUnits(), inError), c.operator.resolve)
}

func (c operator) resolve(u domain.Unit) {
	command := store.Resolve{Model: u.Key.Model, Units: []domain.UnitName{u.Key.Name}, Skip: c.chance(40), Serial: domain.Stamp(c.unique("resolution-"))}
	c.workloads.skips[command.Serial] = command.Skip
	order(c.cluster, command)
}

// withUnitsNode calls do with one of the units, and its node, if the agent there is up.
func (c *cluster) withUnitsNode(units []domain.Unit, do func(domain.Unit, *node)) {
	withAny(c.world, units, func(u domain.Unit) {
		if n := c.nodeOf(u); n != nil && n.agent.up {
			do(u, n)
		}
	})
}

// crashAgent prefers one that is in the middle of something.
func crashAgent(w *world) {
	configure(w)
	w.proceed(w.rand.IntN(16))
	withAny(w, where(w.deployers, func(d *deployer) bool {
		return d.locked || slices.ContainsFunc(d.uniters, func(u *uniter) bool { return u.task.busy })
	}), func(d *deployer) {
		w.logf("the agent on %s crashes", d.host.id)
		w.agents.stopAgent(d.host)
		d.host.agent.backAt = w.absence()
	})
}

// cutOffLeader pauses the agent of an application's leader, soon after a hook.
func cutOffLeader(w *world) {
	c := w.latest()
	configure(w)
	w.proceed(w.rand.IntN(40))
	withAny(w, c.applications(), func(a domain.Application) {
		c.withUnitsNode(where(c.allUnits(), func(u domain.Unit) bool { return u.Key.Name == a.Leader }), func(u domain.Unit, n *node) {
			w.logf("%s, which has %s, is paused", n.id, u.Key.Name)
			if c.unitChecks.believer(a.UUID) != "" {
				w.reached[leaderCutOff]++
			}
			w.agents.silence(n)
			n.agent.frozen, n.agent.backAt = true, time.Now().Add(w.within(3*reliance))
		})
	})
}

func loseFolder(w *world) {
	c := w.latest()
	c.withUnitsNode(c.allUnits(), func(u domain.Unit, n *node) {
		w.logf("%s loses the folder of %s", n.id, u.Key.Name)
		w.reached[folderLost]++
		w.workloads.wiped[u.Key] = true
		w.agents.stopAgent(n)
		delete(w.workloads.folders, folderKey{n.agent.claim, u.Key.Name})
		n.agent.backAt = time.Now().Add(w.within(callTimeout))
	})
}

// tidyUnits starts an agent that an alive unit needs, resolves an error, or goes
// on with a refresh that has stopped. It reports whether there was any of these.
func (c operator) tidyUnits() bool {
	if c.workloads == nil {
		return false
	}
	units := c.allUnits()
	for _, u := range units {
		if n := c.nodeOf(u); u.Life == domain.Alive && n != nil && (!n.agent.up || n.agent.generation != c.generation) {
			c.operator.summon(n)
			return true
		}
	}
	if failed := where(units, func(u domain.Unit) bool { return inError(u) && !u.Forced && u.Resolution == nil }); len(failed) > 0 {
		c.operator.resolve(failed[0])
		return true
	}
	for _, a := range c.applications() {
		if a.Refresh != nil && a.Refresh.Stopped != "" {
			archive := read(c.cluster, func(r store.Reader) (domain.Charm, error) { return r.Charm(a.Charm.SHA256) })
			c.operator.refresh(a.Key, archive, a.Refresh.Batch, false)
			return true
		}
	}
	return false
}
