package simulation

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/controller/unitfeed"
	"github.com/muster-ha/muster/internal/core/domain"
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
	d.attachedTo = w.clusters[n.agent.generation-1]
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

// news is one message of the stream, about one unit.
type news struct {
	assignment  domain.UnitAssignment
	environment domain.HookEnvironment
}

func (d *deployer) readNews(r store.Reader) (all []news, _ error) {
	units, err := r.UnitsOn(d.machine)
	if err != nil || len(units) == 0 {
		return nil, err
	}
	info, err := r.ModelContext(d.machine.Model)
	if err != nil {
		return nil, err
	}
	model := unitfeed.ModelOf(info.Cluster, info.Model, info.Cloud)
	contexts, err := r.UnitContexts(units)
	for _, unit := range contexts {
		all = append(all, news{model.Assignment(unit), model.Environment(d.machine.ID, unit.Instance)})
	}
	return all, err
}

// receive does what workers/deployer does with a roster.
func (d *deployer) receive(context.Context) error {
	all := read(d.attachedTo, d.readNews)
	for _, u := range slices.Clone(d.uniters) {
		if !slices.ContainsFunc(all, u.isAbout) {
			u.abandon()
		}
	}
	maps.DeleteFunc(d.world.workloads.folders, func(key folderKey, _ *folder) bool {
		return key.claim == d.host.agent.claim && !slices.ContainsFunc(all, func(n news) bool { return n.assignment.Unit.Key.Name == key.unit })
	})
	for _, latest := range all {
		i := slices.IndexFunc(d.uniters, func(u *uniter) bool { return u.isAbout(latest) })
		if i < 0 {
			i, d.uniters = len(d.uniters), append(d.uniters, d.newUniter())
		}
		if u := d.uniters[i]; !u.known || !reflect.DeepEqual(u.news, latest) {
			u.news, u.known = latest, true
			u.task.wakeBy(time.Now())
		}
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
