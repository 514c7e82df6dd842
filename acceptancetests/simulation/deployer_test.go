package simulation

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/controller/unitfeed"
	"github.com/muster-ha/muster/internal/core/domain"
	machinefeed "github.com/muster-ha/muster/internal/machine/unitfeed"
)

// deployer is an agent's stream of assignments, and the uniters that follow it. The
// stream is a task of its own, woken by the store's real watch, so uniters act on old news.
type deployer struct {
	crew
	machine domain.MachineKey
	// attachedTo is the cluster that the stream comes from.
	attachedTo *cluster
	stream     *task
	uniters    []*uniter
	// sent is the controller's end of the stream, and received the machine's.
	sent     unitfeed.Feed
	received machinefeed.Feed
	// locked is the machine lock.
	locked bool
}

func (w agents) deployerOn(n *node) *deployer {
	if i := slices.IndexFunc(w.deployers, func(d *deployer) bool { return d.host == n }); i >= 0 {
		return w.deployers[i]
	}
	return nil
}

// attached reports whether a node's agent has a stream from the cluster that it calls.
func (w agents) attached(n *node) bool {
	d := w.agents.deployerOn(n)
	return d != nil && d.attachedTo.generation == n.agent.generation
}

// attach opens a stream. A hook that began under another cluster runs on.
func (w agents) attach(n *node, machine domain.MachineKey) {
	d := w.agents.deployerOn(n)
	if d == nil {
		d = &deployer{crew: crew{world: w.world, host: n}, machine: machine}
		d.blocked = func() bool { return !d.attachedTo.servesHosts() || d.attachedTo.machineOf(n) == nil }
		d.stream = d.start(d.receive, nil)
		w.deployers = append(w.deployers, d)
	} else {
		d.stream.watch.Close()
	}
	for _, u := range d.uniters {
		u.known = false
	}
	d.received.Detach()
	d.attachedTo, d.sent = w.clusters[n.agent.generation-1], unitfeed.Feed{}
	d.stream.watch = d.attachedTo.store.Watch(store.Machine(machine), store.UnitsOn(machine), store.Settings())
	d.stream.wakeBy(time.Now())
}

func (d *deployer) stop() {
	for _, u := range d.uniters {
		u.kill()
	}
	d.kill()
	d.world.deployers = slices.DeleteFunc(d.world.deployers, func(other *deployer) bool { return other == d })
}

// nextUpdate does what the API server does for a stream. It returns nil if there is nothing new.
func (d *deployer) nextUpdate(r store.Reader) (*musterv1.UnitsUpdate, error) {
	if onlyData := d.stream.watch.OnlyRelationData(); onlyData && d.sent.HasUnits() {
		if update, enough, err := d.sent.NextData(r); enough || err != nil {
			d.world.reached[onlyDataSent]++
			return update, err
		}
	}
	units, err := r.UnitsOn(d.machine)
	if err != nil {
		return nil, err
	}
	if len(units) == 0 {
		return d.sent.Next(unitfeed.Model{}, nil, r)
	}
	info, err := r.ModelContext(d.machine.Model)
	if err != nil {
		return nil, err
	}
	contexts, err := r.UnitContexts(units)
	if err != nil {
		return nil, err
	}
	return d.sent.Next(unitfeed.ModelOf(info.Cluster, info.Model, info.Cloud), contexts, r)
}

// receive does what workers/deployer does with a roster.
func (d *deployer) receive(context.Context) error {
	update := read(d.attachedTo, d.nextUpdate)
	if update == nil || !d.world.ok(d.received.Apply(update)) {
		return nil
	}
	d.attachedTo.unitChecks.checkSent(d.machine, update)
	latest, _ := d.received.Roster()
	roster := latest.Units
	for _, u := range slices.Clone(d.uniters) {
		if roster[u.key().Name].Application != u.news.Assignment.Application {
			u.abandon()
		}
	}
	maps.DeleteFunc(d.world.workloads.folders, func(key folderKey, _ *folder) bool {
		_, listed := roster[key.unit]
		return key.claim == d.host.agent.claim && !listed
	})
	for _, name := range slices.SortedFunc(maps.Keys(roster), domain.UnitName.Compare) {
		i := slices.IndexFunc(d.uniters, func(u *uniter) bool { return u.key().Name == name })
		if i < 0 {
			i, d.uniters = len(d.uniters), append(d.uniters, d.newUniter())
		}
		d.uniters[i].look(name)
	}
	return nil
}

func (d *deployer) unlock() {
	d.locked = false
	for _, u := range d.uniters {
		u.task.wakeBy(time.Now())
	}
}

// Propose is a call about a unit. It may be lost, or land late, or its reply may be lost.
func (d *deployer) Propose(ctx context.Context, envelope store.Envelope) (store.Outcome, error) {
	w := d.world
	if err := w.giveWay(ctx); err != nil {
		return store.Outcome{}, err
	}
	c := d.attachedTo
	send := func() (store.Outcome, error) {
		if !c.servesHosts() {
			return store.Outcome{}, errNoQuorum
		}
		c.unitChecks.countRepeat(d.machine.Model, envelope)
		return caller{c, string(d.host.id)}.Propose(ctx, envelope)
	}
	switch {
	case !w.chance(w.faultRate / 2):
		return send()
	case w.chance(40):
		w.reached[unitReplyLost]++
		_, _ = send()
	case w.chance(70):
		w.late = append(w.late, request{
			at: time.Now().Add(w.within(requestLifetime)), what: string(envelope.Kind), kind: unitCallLate, land: func() { _, _ = send() },
		})
	}
	return store.Outcome{}, errNoAnswer
}
