package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/recovery/succession"
	"github.com/muster-ha/muster/plugins"
)

// recovery is how the one recovery of a run went.
type recovery struct {
	// cutOff means that the new controller cannot reach the old ones.
	cutOff bool
}

// survivors returns the nodes that an operator might run musterd recover on.
func (c *cluster) survivors() []*node {
	return where(c.nodes, func(n *node) bool {
		// Nothing can call back a release that is on its way to the survivor itself.
		leaving := c.history.givenUp[intent{c.generation, n.claim}] || c.history.kept[n.claim]
		return n.agent.member != "" && n.agent.replica.last > 0 && !leaving
	})
}

// loseMajority recovers from any survivor, with whatever log it has.
func loseMajority(w *world) {
	if survivors := w.latest().survivors(); len(w.clusters) == 1 && len(survivors) > 0 {
		w.recoverFrom(pick(w, survivors))
	}
}

// loseMajorityLater has a controller miss how some work ends, and then be the survivor.
func loseMajorityLater(w *world) {
	c := w.latest()
	if len(w.clusters) > 1 || len(c.membership.Voters()) < 3 {
		return
	}
	work := []incident{addMachine, addMachine, addContainer, addContainer, removeMachine, failDeployments}
	pick(w, work)(w)
	w.proceed(w.rand.IntN(pick(w, []int{2, 16, 30})))
	survivors := c.survivors()
	if len(survivors) == 0 {
		return
	}
	n := pick(w, survivors)
	w.logf("%s (%s) is paused", n.id, n.agent.member)
	w.agents.silence(n)
	n.agent.frozen, n.agent.backAt = true, time.Time{}
	for range 1 + w.rand.IntN(2) {
		if w.chance(50) {
			pick(w, work)(w)
		}
		w.proceed(w.rand.IntN(60))
	}
	if w.failure == "" && slices.Contains(c.survivors(), n) {
		w.recoverFrom(n)
	}
}

// recoverFrom takes down the other controllers, and some machines with them, and runs musterd recover.
func (w *world) recoverFrom(survivor *node) {
	old := w.latest()
	var lost []*node
	for _, n := range w.nodes {
		if n != survivor && n.agent.claim != "" && (n.agent.member != "" || w.chance(40)) {
			w.logf("%s (%s) loses power", n.id, n.agent.member)
			w.agents.stopAgent(n)
			n.agent.backAt, lost = time.Time{}, append(lost, n)
		}
	}
	if survivor.agent.frozen {
		// If it led, it has yet to find out that it no longer does.
		w.advance(w.within(2 * provisioningTimeout))
		w.agents.bringBack(survivor)
		w.proceed(w.rand.IntN(2 * deposedSteps))
		old.operator.orderInVain(survivor)
	}
	if w.failure != "" || !slices.Contains(old.survivors(), survivor) {
		w.agents.callBack(lost)
		return
	}
	w.agents.stopAgent(survivor)
	var listed []plugins.Instance
	if w.chance(70) {
		listed = w.region.marked()
	} else {
		// With --generation, the operator vouches that the other controllers are gone.
		lost = where(lost, func(n *node) bool { return n.agent.member == "" })
		w.reached[recoveredBlind]++
	}
	w.regenerate(survivor, listed)
	w.agents.callBack(where(lost, func(*node) bool { return w.chance(60) }))
}

// orderInVain may have an operator's command reach a deposed leader. It fails, and so is nobody's word.
func (c operator) orderInVain(n *node) {
	unaware := where(c.terms, func(t *term) bool { return t.host == n && t.unaware() })
	if len(unaware) == 0 || c.chance(50) {
		return
	}
	ids, origin := []domain.MachineID{c.ids[len(c.ids)-1]}, store.Origin{User: domain.AdminUser}
	envelope, err := store.Seal(origin, store.RetryProvisioning{Model: c.history.keyOf[ids[0]].Model, IDs: ids})
	if c.chance(50) {
		envelope, err = store.Seal(origin, store.RemoveMachines{Model: c.history.keyOf[ids[0]].Model, IDs: ids, Force: true})
	}
	c.ok(err)
	unaware[0].appendInVain(envelope)
}

func (w agents) callBack(nodes []*node) {
	for _, n := range nodes {
		if n.agent.claim != "" {
			n.agent.backAt = w.absence()
		}
	}
}

// regenerate is musterd recover, once the operator has agreed. listed is nil if the cloud did not answer.
func (w *world) regenerate(survivor *node, listed []plugins.Instance) {
	old, copied := w.latest(), survivor.agent.replica
	committed, _ := old.store.Applied()
	w.logf("operator: recovers on %s, which has entry %d of %d and %d more of its own; the cloud lists %d instances",
		survivor.id, copied.last, committed, len(copied.tail), len(listed))
	w.reached[recovered]++
	w.reached[recoveredBehind] += int(committed - copied.last)
	w.reached[recoveredTail] += len(copied.tail)
	w.recovery, w.history.restoredAt = &recovery{cutOff: w.chance(50)}, time.Now()

	c := w.openCluster(2, old.base, append(old.raft.entriesOf(copied), copied.tail...)...)
	numbers, err := store.Read(context.Background(), c.store, store.Reader.NextNumbers)
	w.ok(err)
	known, err := store.Read(context.Background(), c.store, store.Reader.Controllers)
	w.ok(err)
	a := &survivor.agent
	a.generation, a.issued, a.member = c.generation, c.generation, w.newMember(w.history.machineOf[a.claim])
	a.up, a.backAt = true, time.Time{}
	begin(c, a.member, store.StartGeneration{Generation: c.generation, Member: a.member, Recovery: &store.Recovery{
		Claim: a.claim, Skip: succession.RecoverySkip(numbers, listed), Listed: listed,
	}})
	if listed != nil {
		survivor.mark.Generation = c.generation
		c.leaveNotes(survivor, listed, known.Machines)
	}
	for _, instance := range listed {
		if mark := instance.Mark; mark.Keep {
			w.history.promised[intent{c.generation, mark.Claim}] = instance.ID
		}
	}
	for _, inherited := range c.attempts() {
		if inherited.Phase != domain.Joined && w.history.started[intent{old.generation, inherited.Claim}] {
			w.reached[startMissed]++
		}
	}
}

// findsRecovered reports whether an agent of the old cluster would now come to
// the recovered one, whose address it knows or is told.
func (w agents) findsRecovered(a *agent) bool {
	return w.recovery != nil && a.generation == 1 && !w.clusters[0].raft.hasQuorum() && w.latest().serving() &&
		(a.member == "" || !w.recovery.cutOff)
}

// redirect has a node's agent call another cluster. A controller sets its replica aside first.
func (w agents) redirect(n *node, to *cluster) {
	w.logf("%s turns to generation %d", n.id, to.generation)
	if n.agent.member != "" {
		w.agents.stopAgent(n)
		n.agent.member, n.agent.replica = "", replica{}
	}
	n.agent.generation = to.generation
	if !n.agent.up {
		w.agents.bringBack(n)
	}
	if h := w.agents.hostingOn(n); h != nil {
		h.kickAll()
	}
	w.healthChanged()
}

// bringsLostAttempt reports whether the API server would record the attempt that an agent's certificate names.
func (c *cluster) bringsLostAttempt(a *agent) bool {
	id := c.history.machineOf[a.claim]
	if m := c.records[id].Machine; m == nil || !m.Held || a.issued >= c.generation {
		return false
	}
	awaited, err := store.Read(context.Background(), c.store, func(r store.Reader) (bool, error) {
		return r.AwaitsLostAttempt(c.history.keyOf[id], a.claim)
	})
	return c.ok(err) && awaited
}

// checkHold runs once a hold has come to rest, before the operator ends it.
func (c stateChecks) checkHold(m *domain.Machine) {
	for _, n := range c.nodes {
		a := n.agent
		calls := a.up && a.generation == c.generation && c.history.machineOf[a.claim] == m.Key.ID
		if calls && m.Held && c.history.everStarted(a.claim) {
			c.failf("machine %s stays held, though it has started on %s and its agent is calling", m.Key.ID, n.id)
		}
	}
}
