package simulation

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// stateChecks are the invariants of a cluster's records and decisions.
type stateChecks struct{ *cluster }

// cloudChecks are the invariants of what is asked of the cloud, and of what it is left with.
type cloudChecks struct{ *world }

// history is what has happened, which the records alone would forget.
type history struct {
	machineOf map[plugins.Claim]domain.MachineID
	// keyOf gives each machine's model. No two models use the same number.
	keyOf map[domain.MachineID]domain.MachineKey
	// instanceOf holds the instance that each claim's attempt last named.
	instanceOf map[plugins.Claim]plugins.InstanceID
	started    map[intent]bool
	kept       map[plugins.Claim]bool
	known      map[intent]bool
	givenUp    map[intent]bool
	// condemned and mayKeep are what the operator asked for, and promised the
	// instances that the operator was told would stay.
	condemned  map[intent]bool
	mayKeep    map[plugins.Claim]bool
	promised   map[intent]plugins.InstanceID
	lastSeen   map[domain.MemberID]time.Time
	restoredAt time.Time
}

// intent is a claim in the records of one generation.
type intent struct {
	generation uint64
	claim      plugins.Claim
}

func newHistory() history {
	return history{
		keyOf:     map[domain.MachineID]domain.MachineKey{},
		machineOf: map[plugins.Claim]domain.MachineID{}, instanceOf: map[plugins.Claim]plugins.InstanceID{},
		started: map[intent]bool{}, kept: map[plugins.Claim]bool{}, known: map[intent]bool{}, givenUp: map[intent]bool{},
		condemned: map[intent]bool{}, mayKeep: map[plugins.Claim]bool{},
		promised: map[intent]plugins.InstanceID{}, lastSeen: map[domain.MemberID]time.Time{},
	}
}

func (h history) everStarted(claim plugins.Claim) bool { return h.startedBy(2, claim) }

// startedBy reports whether a claim has started its machine in a generation, or an earlier one.
func (h history) startedBy(generation uint64, claim plugins.Claim) bool {
	return generation > 0 && (h.started[intent{generation, claim}] || h.startedBy(generation-1, claim))
}

func (c stateChecks) remember(record domain.Provisioning) {
	h := c.history
	if known, seen := h.keyOf[record.Key.ID]; seen && known != record.Key {
		c.failf("the simulation cannot tell machine %v from %v", known, record.Key)
	}
	h.keyOf[record.Key.ID] = record.Key
	for _, a := range record.Attempts {
		h.machineOf[a.Claim], h.known[intent{c.generation, a.Claim}] = a.Machine.ID, true
		if a.Instance.ID != "" {
			h.instanceOf[a.Claim] = a.Instance.ID
		}
		switch a.Phase {
		case domain.Joined:
			h.started[intent{c.generation, a.Claim}] = true
		case domain.Releasing:
			h.givenUp[intent{c.generation, a.Claim}] = true
		case domain.Kept:
			h.kept[a.Claim] = true
		}
	}
}

// checkRecords runs after every commit.
func (c stateChecks) checkRecords() {
	holders := map[plugins.InstanceID]plugins.Claim{}
	for _, a := range c.attempts() {
		if !a.Phase.Open() || a.Instance.ID == "" {
			continue
		}
		if c.history.known[intent{c.generation - 1, a.Claim}] && c.region.node(a.Instance.ID).claim != a.Claim {
			// Its release was lost with the old cluster, and its claim has no power over the node.
			continue
		}
		if other, twice := holders[a.Instance.ID]; twice {
			c.failf("%s is held twice: by %s and %s", a.Instance.ID, other, a.Claim)
		}
		holders[a.Instance.ID] = a.Claim
	}
	standIns := map[domain.MachineID]bool{}
	for _, m := range c.machines(anyMachine) {
		if m.Started() && m.Life != domain.Alive && !m.Held && !c.history.condemned[intent{c.generation, m.Claim}] {
			c.failf("machine %s has started, and is %s though no operator removed it", m.Key.ID, m.Life)
		}
		if m.InMaintenance() && m.Controller.Retired {
			c.failf("machine %s is replaced while it is in maintenance", m.Key.ID)
		}
		if c.standsIn(m) {
			original := m.Controller.Replaces
			if standIns[original] || c.standsIn(c.records[original].Machine) {
				c.failf("machine %s is one replacement too many for machine %s", m.Key.ID, original)
			}
			standIns[original] = true
		}
	}
	if now := len(c.wantedControllers()); now != c.wanted {
		c.failf("the wanted controllers went from %d to %d with no operator's command", c.wanted, now)
	}
}

// checkDecision runs after each command of a leader's that was not refused.
func (c stateChecks) checkDecision(t *term, envelope store.Envelope) {
	if t != c.leader {
		c.failf("%s committed %s after it was over", t, envelope.Kind)
	}
	switch envelope.Kind {
	case store.KindOf(store.OrderReplacement{}):
		c.reached[replacementOrdered]++
		var command store.OrderReplacement
		c.ok(json.Unmarshal(envelope.Body, &command))
		if c.records[command.For].Machine.InMaintenance() {
			c.failf("a replacement is ordered for machine %s, which is in maintenance", command.For)
		}
		c.stateChecks.checkNoPile(command.For)
	case store.KindOf(store.AdvanceMaintenance{}):
		var command store.AdvanceMaintenance
		c.ok(json.Unmarshal(envelope.Body, &command))
		c.stateChecks.checkAdvance(t, command)
	case store.KindOf(store.RecordInstanceStates{}):
		var command store.RecordInstanceStates
		c.ok(json.Unmarshal(envelope.Body, &command))
		c.stateChecks.checkSightings(command)
	case store.KindOf(store.MoveLead{}):
		c.reached[leadMoved]++
	case store.KindOf(store.ReapUnits{}):
		c.reached[unitReaped]++
	case store.KindOf(store.ReapRelations{}):
		c.reached[relationReaped]++
	case store.KindOf(store.AdvanceRefresh{}):
		c.reached[batchAdvanced]++
	case store.KindOf(store.StopRefresh{}):
		c.reached[refreshStopped]++
	case store.KindOf(store.ReapModel{}):
		c.reached[modelReaped]++
	case store.KindOf(store.GiveUpContainers{}):
		c.reached[containersGivenUp]++
	case store.KindOf(store.SettleReplacement{}):
		var command store.SettleReplacement
		c.ok(json.Unmarshal(envelope.Body, &command))
		if command.TakeOver {
			c.reached[replacementCompleted]++
		} else {
			c.reached[replacementCancelled]++
		}
	case store.KindOf(store.Progress{}):
		var command store.Progress
		c.ok(json.Unmarshal(envelope.Body, &command))
		switch event := command.Event; {
		case event.Kind == domain.EventClaimed && event.Candidate.Create:
			c.stateChecks.checkNoNodeWouldDo(event.Machine.ID, t.offered)
		case event.Kind == domain.EventClaimed && c.quarantined(plugins.InstanceID(event.Candidate.ID)):
			c.failf("machine %s claims %s, which is quarantined", event.Machine.ID, event.Candidate.ID)
		case event.Kind == domain.EventFound:
			c.reached[strayFound]++
		case event.Kind == domain.EventKept:
			c.reached[instanceKept]++
		}
	}
}

// checkNoPile runs once a replacement has been ordered for a controller.
func (c stateChecks) checkNoPile(original domain.MachineID) {
	standIn := c.machines(func(m *domain.Machine) bool { return c.standsIn(m) && m.Controller.Replaces == original })[0].Key.ID
	member := c.records[original].Machine.Member()
	earlier := c.records[c.lastStandIn[member]]
	attempt, _ := earlier.Current()
	if m := earlier.Machine; m != nil && m.Life == domain.Alive && !m.WantsRole() && !attempt.Lost {
		c.failf("machine %s is ordered for machine %s, while its last replacement, %s, stands idle", standIn, original, m.Key.ID)
	}
	c.lastStandIn[member] = standIn
}

func (c stateChecks) checkNoNodeWouldDo(machine domain.MachineID, offered []*node) {
	attempts := c.attempts()
	for _, n := range offered {
		if !slices.ContainsFunc(attempts, func(a domain.Attempt) bool { return a.Node() == n.id && a.Reserves() }) && !c.quarantined(n.id) && !c.rollingChecks.barred(machine, n) {
			c.failf("an instance is created for machine %s while %s stands idle", machine, n.id)
		}
	}
}

// checkReconfiguration judges a change by the health that it was planned from:
// no leader can know of a machine that has died since.
func (c stateChecks) checkReconfiguration(t *term, after domain.Membership) {
	before := c.membership
	if slices.Equal(before.Voters(), after.Voters()) {
		return
	}
	seenAlive := func(id domain.MemberID) bool { return t.health[id].Reachable }
	switch {
	case !majority(after, seenAlive):
		c.failf("the voters go from %v to %v, of which too few are reachable", before.Voters(), after.Voters())
	case majority(before, t.seenDependable) && !majority(after, t.seenDependable):
		c.failf("the voters go from %v to %v, whose majority depends on one in maintenance", before.Voters(), after.Voters())
	case !after.Votes(t.member):
		c.failf("the leader %s loses its vote without handing over", t.member)
	case len(after.Members) != len(before.Members):
		c.failf("a member joins or leaves with its vote: %v, then %v", before.Members, after.Members)
	}
	for _, id := range after.Voters() {
		if !before.Votes(id) && !t.health[id].CaughtUp {
			c.failf("%s is promoted before it has caught up", id)
		}
	}
}

// fenceDelay is how long a cluster may take to see that it is superseded: the
// age of a listing that it still trusts, then the longest call.
const fenceDelay = 30*time.Second + 5*callTimeout

// checkSender runs as each change leaves for the cloud.
func (w cloudChecks) checkSender(t *term, what string) {
	if t.cluster.leader != t {
		w.reached[exLeaderSent]++
	}
	if since := time.Since(w.history.restoredAt); t.cluster != w.latest() && since > fenceDelay {
		w.failf("the old cluster sends %s, %s after the restore", what, since)
	}
}

func (w cloudChecks) checkClaimed(mark plugins.Mark) {
	if !w.history.known[intent{mark.Generation, mark.Claim}] {
		w.failf("the cloud is asked for an instance under %s, which was never committed", mark.Claim)
	}
}

// checkProof runs as muster decides to send a release.
func (w cloudChecks) checkProof(generation uint64, n *node) {
	h, of := w.history, intent{generation, n.claim}
	switch surplus := n.id != h.instanceOf[n.claim]; {
	case !h.known[of]:
		w.failf("%s is released, though this cluster has no record of %s", n.id, n.claim)
	case surplus:
		w.reached[surplusReleased]++
	case !h.givenUp[of]:
		w.failf("%s is released with no committed intent", n.id)
	}
}

// checkWipe runs as a release takes effect, however long ago it was sent.
func (w cloudChecks) checkWipe(n *node, by plugins.Mark) {
	h, machine := w.history, w.history.machineOf[n.claim]
	w.clusters[by.Generation-1].unitChecks.checkWipe(n)
	switch {
	case n.claim != by.Claim && w.clusters[by.Generation-1].stateChecks.hasGivenUp(n.claim):
		// A late request took the node for a claim that was over, and is itself to be swept.
	case n.claim != by.Claim:
		w.failf("a release for %s wipes %s, which %s now holds for machine %s", by.Claim, n.id, n.claim, machine)
	case h.promised[intent{by.Generation, n.claim}] == n.id:
		w.failf("%s is released, though the operator was told that it would be kept", n.id)
	case h.startedBy(by.Generation, n.claim) && n.agent.joined && n.agent.claim == n.claim && !h.condemned[intent{by.Generation, n.claim}]:
		w.failf("machine %s has started, and %s is released though no operator removed it", machine, n.id)
	case n.agent.generation == by.Generation && w.clusters[by.Generation-1].membership.Votes(n.agent.member):
		w.failf("%s is released while %s has a vote", n.id, n.agent.member)
	}
}

func (c stateChecks) hasGivenUp(claim plugins.Claim) bool {
	return slices.ContainsFunc(c.attempts(), func(a domain.Attempt) bool {
		return a.Claim == claim && (a.Phase == domain.Releasing || a.Phase == domain.Released)
	})
}

// checkSettled runs once the faults have stopped and nothing is left to happen.
func (w cloudChecks) checkSettled() {
	c := w.latest()
	if !c.serving() {
		w.failf("the cluster has come to rest with no leader: %v", c.membership.Members)
	}
	for _, m := range c.machines(anyMachine) {
		switch {
		case m.Life != domain.Alive:
			w.failf("machine %s is left %s", m.Key.ID, m.Life)
		case !m.Started():
			w.failf("machine %s never starts", m.Key.ID)
		case m.Controller == nil:
		case m.InMaintenance():
			w.failf("the maintenance of machine %s never ends", m.Key.ID)
		case !m.WantsRole() || c.standsIn(m):
			w.failf("machine %s is left half way into or out of its role: %+v", m.Key.ID, *m.Controller)
		case !c.membership.Has(m.Member()) || !c.raft.live(m.Member()):
			w.failf("controller machine %s is left out of raft, or down and not replaced", m.Key.ID)
		}
	}
	if members, voters := len(c.membership.Members), len(c.membership.Voters()); members != c.wanted || voters != min((c.wanted-1)|1, domain.MaxVoters) {
		w.failf("%d controllers are wanted, but raft rests at %v", c.wanted, c.membership.Members)
	}
	w.cloudChecks.checkNoLeak(c)
	c.unitChecks.checkSettled()
	c.rollingChecks.checkSettled()
	c.rollingChecks.checkNoneLost()
}

func (w cloudChecks) checkNoLeak(c *cluster) {
	inUse, onRecord := map[plugins.InstanceID]plugins.Claim{}, map[plugins.Claim]bool{}
	for _, a := range c.attempts() {
		if onRecord[a.Claim] = true; unsettled(a) {
			w.failf("%s of machine %s is left %s (doubt: %+v)", a.Claim, a.Machine.ID, a.Phase, a.Doubt)
		}
		if a.Phase == domain.Joined {
			inUse[a.Instance.ID] = a.Claim
		}
	}
	h, unknown := w.history, c.unknown()
	for _, n := range w.nodes {
		reported := slices.ContainsFunc(unknown, func(i plugins.Instance) bool { return i.ID == n.id })
		kept := (h.kept[n.claim] || n.host != "") && h.mayKeep[n.claim] && h.instanceOf[n.claim] == n.id
		inherited := c.generation > 1 && h.known[intent{1, n.claim}]
		switch {
		case n.claim == inUse[n.id], kept && inUse[n.id] == "":
		case inUse[n.id] != "":
			w.failf("%s is recorded for %s, but the cloud shows %q", n.id, inUse[n.id], n.claim)
		case n.host != "" && inUse[n.host] == "":
			// Its host has left the cluster, and was kept.
		case onRecord[n.claim] || !inherited:
			w.failf("%s is leaked under %s of machine %s", n.id, n.claim, h.machineOf[n.claim])
		case reported, n.mark.Keep:
		case n.mark.Cluster == "" || n.host != "":
			// Nothing can find these. docs/explanation/simulation.md says why.
			w.reached[untraceable]++
		default:
			w.failf("%s is left under %s of machine %s, with no record and no report", n.id, n.claim, h.machineOf[n.claim])
		}
	}
}

// checkWaits runs whenever nothing is left to happen, before the operator steps
// in. A removal may then be waiting only for something that its status names.
func (c stateChecks) checkWaits() {
	for _, m := range c.machines(func(m *domain.Machine) bool { return m.Life != domain.Alive }) {
		switch {
		case m.Held:
		case m.Controller != nil:
			// It is the peergrouper's, which says what it waits for. checkSettled sees that it ends.
		case m.Life == domain.Dying && (c.awaitsContainers(m) || awaitsUnits(m)):
		case m.Life == domain.Dead && m.Key.ID.IsContainer() && !m.Forced:
		default:
			c.failf("machine %s stays %s, and does not say what it waits for", m.Key.ID, m.Life)
		}
	}
}
