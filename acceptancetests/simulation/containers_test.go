package simulation

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

func addContainer(w *world) {
	c := w.latest()
	if w.chance(85) {
		c.operator.addContainer(pick(w, c.machines(isHost)).Key.ID)
	} else {
		c.operator.addContainer("")
	}
}

// addContainer adds a new host too, if it is given none.
func (c operator) addContainer(host domain.MachineID) {
	order(c.cluster, store.AddMachines{Model: cmp.Or(c.history.keyOf[host].Model, modelID), Count: 1, Placement: placement.Directive{Kind: placement.Container, Value: string(host)}})
}

// removeContainer removes one, or its host, which may have lost power.
func removeContainer(w *world) {
	c := w.latest()
	if plain := c.machines(func(m *domain.Machine) bool { return isHost(m) && m.Controller == nil }); len(plain) > 0 {
		c.operator.addContainer(pick(w, plain).Key.ID)
	} else {
		addContainer(w)
	}
	w.proceed(w.rand.IntN(40))
	containers := c.machines(func(m *domain.Machine) bool { return !isHost(m) })
	if len(containers) == 0 || w.failure != "" {
		return
	}
	key := pick(w, containers).Key
	host, _ := c.records[key.Host().ID].Current()
	if held := w.region.heldBy(host.Claim); host.Phase == domain.Joined && len(held) > 0 && w.chance(70) {
		w.logf("%s (%s) loses power", held[0].id, held[0].agent.member)
		w.agents.stopAgent(held[0])
	}
	c.operator.remove(key.ID, w.chance(30), w.chance(20))
	if w.chance(25) {
		c.operator.remove(key.Host().ID, w.chance(30), w.chance(20))
	}
}

func isHost(m *domain.Machine) bool { return !m.Key.ID.IsContainer() }

// hosting is a host's container-provisioner. Like the real one, it keeps its
// memory through a change of leader, and through a recovery.
type hosting struct {
	crew
	runner
	machine domain.MachineKey
	missing attempt.Missing
}

func (w agents) hostingOn(n *node) *hosting {
	if i := slices.IndexFunc(w.hostings, func(h *hosting) bool { return h.host == n }); i >= 0 {
		return w.hostings[i]
	}
	return nil
}

// containersOn names those of a host's containers that have a record or an attempt.
func (c *cluster) containersOn(host domain.MachineKey) []domain.MachineID {
	return where(c.ids, func(id domain.MachineID) bool {
		record := c.records[id]
		return id.IsContainer() && record.Key.Host() == host && (record.Machine != nil || len(record.Attempts) > 0)
	})
}

func (w agents) beginHosting(n *node, machine domain.MachineKey) {
	h := &hosting{crew: crew{world: w.world, host: n}, machine: machine}
	h.blocked = func() bool { return !h.cluster().servesHosts() || h.cluster().machineOf(n) == nil }
	lxd := provider{world: w.world, host: n}
	h.jobs, h.driver = map[domain.MachineID]*job{}, &attempt.Driver{
		Ledger:   hostLedger{h},
		Cloud:    func(context.Context, domain.CloudName) (attempt.Cloud, error) { return lxd, nil },
		NewClaim: w.newClaim, Clock: clock.WallClock, Logger: slog.New(slog.DiscardHandler),
	}
	h.task = h.start(h.pass, nil)
	h.poller = h.start(func(ctx context.Context) error { return h.poll(ctx, lxd) }, nil)
	h.kickAll()
	w.hostings = append(w.hostings, h)
}

// servesHosts models the API server's fence. A controller looks for a newer
// generation after each gap, and takes no event from a host once it has seen one.
func (c *cluster) servesHosts() bool {
	return c.serving() && (c == c.latest() || !c.superseded && c.leader.looked)
}

func (h *hosting) cluster() *cluster { return h.world.clusters[h.host.agent.generation-1] }

func (h *hosting) kickAll() {
	for _, id := range h.cluster().containersOn(h.machine) {
		h.kick(id)
	}
	h.poller.wakeBy(time.Now())
}

func (h *hosting) stop() {
	h.kill()
	h.world.hostings = slices.DeleteFunc(h.world.hostings, func(other *hosting) bool { return other == h })
}

// Propose takes the command to whichever cluster the host calls by then.
func (h *hosting) Propose(ctx context.Context, envelope store.Envelope) (store.Outcome, error) {
	if err := h.world.giveWay(ctx); err != nil {
		return store.Outcome{}, err
	}
	return caller{h.cluster(), string(h.host.id)}.Propose(ctx, envelope)
}

func (h *hosting) poll(ctx context.Context, lxd provider) error {
	attempts, err := store.Read(ctx, h.cluster().store, func(r store.Reader) ([]domain.Attempt, error) { return r.ContainerAttempts(h.machine) })
	if err != nil || !slices.ContainsFunc(attempts, func(a domain.Attempt) bool { return a.Phase.Watched() }) {
		return err
	}
	if slices.ContainsFunc(attempts, h.world.region.isMissing) {
		h.poller.wakeBy(time.Now().Add(attempt.IdlePollInterval))
	}
	listed, err := lxd.List(ctx, clusterID)
	if err != nil {
		h.missing.ListingFailed()
		return err
	}
	news, _ := attempt.Compare(attempts, listed)
	news, unanswered := h.missing.Confirm(ctx, func() (attempt.Cloud, error) { return lxd, nil }, clock.WallClock, attempts, news)
	if len(news) > 0 {
		_, err = store.Do(ctx, h, store.RecordInstanceStates{Sightings: news})
	}
	return errors.Join(err, unanswered)
}

// hostLedger is the records as a host reaches them through the API.
type hostLedger struct{ *hosting }

func (l hostLedger) Job(ctx context.Context, container domain.MachineKey) (attempt.Job, error) {
	return clouds.Ledger{Store: l.cluster().store}.Job(ctx, container)
}

func (l hostLedger) Record(ctx context.Context, event domain.Event) error {
	return clouds.Ledger{Proposer: l.hosting}.Record(ctx, event)
}

func (hostLedger) Usage(context.Context, domain.Machine) (attempt.Usage, error) {
	return attempt.Usage{}, nil
}

func (hostLedger) Reserved(context.Context, domain.CloudName, plugins.InstanceID) (bool, error) {
	return false, nil
}

func (hostLedger) Boot(context.Context, domain.Attempt) (attempt.Boot, error) {
	return attempt.Boot{}, nil
}

// awaitsContainers reports whether a dying host has been told to wait. Its machiner
// says no more until its assignment changes.
func (c *cluster) awaitsContainers(m *domain.Machine) bool {
	return m.Obstacle != nil && m.Obstacle.Kind == domain.HasContainers && len(c.containersOn(m.Key)) > 0
}

// wipeContainers follows the release of their host, and covers requests that its LXD has yet to act on.
func (w agents) wipeContainers(host *node) {
	for _, n := range w.nodes {
		if n.host == host.id && !n.deleted {
			w.agents.stopAgent(n)
			*n = node{id: n.id, host: n.host, created: true, deleted: true}
		}
	}
	w.late = where(w.late, func(r request) bool { return r.host != host })
}

// tidyContainers sees to a host that containers are waiting for, as their
// status advises. It reports whether there was one.
func (c operator) tidyContainers() bool {
	for _, id := range where(c.ids, domain.MachineID.IsContainer) {
		record := c.records[id]
		current, _ := record.Current()
		gone := current.Phase == domain.Joined && len(c.region.heldBy(current.Claim)) == 0
		owed := record.Machine == nil && len(record.Attempts) > 0
		if !needsWork(record) && !gone && !owed {
			continue
		}
		host, _ := c.records[record.Key.Host().ID].Current()
		switch m := record.Machine; {
		case host.Phase != domain.Joined:
		case m != nil && m.Life == domain.Dead && !m.Forced && c.chance(80):
			c.reached[containerForced]++
			c.operator.remove(id, true, false)
			return true
		default:
			for _, n := range c.region.heldBy(host.Claim) {
				if n.agent.joined && (!n.agent.up || n.agent.generation != c.generation) {
					c.operator.summon(n)
					return true
				}
			}
		}
	}
	return false
}

// summon has the operator start a node's agent, and give it this cluster's address.
func (c operator) summon(n *node) {
	if n.agent.generation != c.generation {
		c.agents.redirect(n, c.cluster)
	} else {
		c.agents.bringBack(n)
	}
}

// awaitingContainers returns the removals that may be the container-reaper's to end.
func (c operator) awaitingContainers() []*domain.Machine {
	return c.machines(func(m *domain.Machine) bool {
		if m.Life == domain.Alive || m.Held {
			return false
		}
		if m.Key.ID.IsContainer() {
			return m.Forced
		}
		return len(c.containersOn(m.Key)) > 0
	})
}
