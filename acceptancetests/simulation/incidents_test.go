package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// operator plays the person who gives a cluster commands.
type operator struct{ *cluster }

// incident is an operator's command or a fault. One that finds nothing to
// happen to does nothing.
type incident func(*world)

// chooseIncidents leaves some kinds out of each run, so that the rest pile up.
func (w *world) chooseIncidents() []incident {
	all := []incident{
		enableHA, addMachine, removeMachine, removeMachine, retryMachine, switchReplacing, startMaintenance, startMaintenance, endMaintenance,
		cutPower, cutPower, loseReplica, crashLeader, pauseLeader, pauseLeader, takeNode, takeBackup, restoreBackup,
		failDeployments, allocateSlowly, removeWhileDeploying, addContainer, removeContainer, loseMajority, loseMajorityLater, loseMajorityLater,
		blankListings, blankMidway,
	}
	return append(where(all, func(incident) bool { return w.chance(60) }), pick(w, []incident{enableHA, addMachine, removeMachine, cutPower}))
}

// order gives a command as the operator, and reports whether it was accepted.
func order[R any](c *cluster, command store.Command[R]) (R, bool) {
	if c.leader == nil && c.raft.hasQuorum() {
		c.raft.elect()
	}
	result, err := store.DoFor(context.Background(), caller{c, "operator"}, store.Origin{User: domain.AdminUser}, command)
	return result, err == nil
}

func anyMachine(*domain.Machine) bool { return true }

func enableHA(w *world) {
	c := w.latest()
	command := store.EnableHA{Count: pick(w, []int{0, 0, 3, 3, 5})}
	plain := c.machines(func(m *domain.Machine) bool { return m.Controller == nil })
	if len(plain) > 0 && w.chance(40) {
		command.Placements = []placement.Directive{{Kind: placement.Machine, Value: string(pick(w, plain).Key.ID)}}
	}
	c.operator.enableHA(command)
}

func (c operator) enableHA(command store.EnableHA) {
	asked := command.Count
	if asked == 0 {
		asked = max(c.wanted|1, 3)
	}
	if _, accepted := order(c.cluster, command); accepted && c.wanted != asked {
		c.failf("enable-ha for %d controllers left records of %d", asked, c.wanted)
	}
	c.stateChecks.checkRecords()
}

func addMachine(w *world) {
	order(w.latest(), store.AddMachines{Model: modelID, Count: 1})
}

func removeMachine(w *world) {
	c := w.latest()
	machines := c.machines(anyMachine)
	if young := c.machines(func(m *domain.Machine) bool { return !m.Started() }); len(young) > 0 && w.chance(50) {
		machines = young
	}
	c.operator.remove(pick(w, machines).Key.ID, w.chance(30), w.chance(20))
}

func (c operator) remove(id domain.MachineID, force, keep bool) {
	command := store.RemoveMachines{Model: c.history.keyOf[id].Model, IDs: []domain.MachineID{id}, Force: force, KeepInstance: keep, Unreachable: c.operator.unreachable()}
	before := c.allUnits()
	if removals, accepted := order(c.cluster, command); accepted {
		if !force {
			c.unitChecks.checkVacated(removals, before)
		}
		c.operator.condemn(removals)
	}
}

// condemn notes what the operator has been told is to go.
func (c operator) condemn(removals []store.Removal) {
	for _, removal := range removals {
		if c.rolling != nil {
			c.rollingChecks.checkRemoval(removal.ID)
		}
		record := c.records[removal.ID]
		for _, a := range record.Attempts {
			c.history.condemned[intent{c.generation, a.Claim}] = true
			c.history.mayKeep[a.Claim] = c.history.mayKeep[a.Claim] || removal.KeepInstance
		}
		if current, _ := record.Current(); removal.KeepInstance && removal.Instance != "" {
			c.history.promised[intent{c.generation, current.Claim}] = removal.Instance
		}
	}
	c.stateChecks.checkRecords()
}

func (c operator) unreachable() (members []domain.MemberID) {
	for _, member := range c.membership.Members {
		if !c.raft.live(member.ID) {
			members = append(members, member.ID)
		}
	}
	return members
}

// failDeployments is enough to use up a machine's attempts.
func failDeployments(w *world) {
	w.doomed = 2
	addMachine(w)
}

// allocateSlowly may create two instances under one claim.
func allocateSlowly(w *world) {
	w.stall = lateAllocate
	addMachine(w)
}

// removeWhileDeploying has a deploy in flight as its node is given back.
func removeWhileDeploying(w *world) {
	c := w.latest()
	added, accepted := order(c, store.AddMachines{Model: modelID, Count: 1})
	if !accepted {
		return
	}
	w.stall = lateDeploy
	for steps := 0; steps < 60 && w.stall != "" && w.failure == "" && w.step(); steps++ {
	}
	w.stall = ""
	c.operator.remove(added.IDs[0], w.chance(30), w.chance(20))
}

func retryMachine(w *world) {
	c := w.latest()
	if young := c.machines(func(m *domain.Machine) bool { return !m.Started() }); len(young) > 0 {
		c.operator.retry(pick(w, young))
	}
}

func (c operator) retry(m *domain.Machine) {
	retries, accepted := order(c.cluster, store.RetryProvisioning{Model: m.Key.Model, IDs: []domain.MachineID{m.Key.ID}})
	if !accepted || m.Life != domain.Alive || !m.Halted && !m.Held || m.KeepInstance || c.operator.hostsStarted(m) {
		return
	}
	if now := c.records[m.Key.ID].Machine; now.Halted || now.Held {
		c.failf("retry-provisioning did nothing for machine %s, which has failed (%q)", m.Key.ID, retries[0].Refusal)
	}
	if m.Held {
		// It may have started. Retrying it is the operator's word to wipe the node that its status named.
		c.history.condemned[intent{c.generation, m.Claim}] = true
		if m.Reprovisioning != nil {
			c.history.condemned[intent{c.generation, m.Reprovisioning.Replaces}] = true
		}
	}
	c.reached[failureRetried]++
}

// hostsStarted reports whether any of a machine's containers has started.
func (c operator) hostsStarted(host *domain.Machine) bool {
	return len(c.machines(func(m *domain.Machine) bool { return m.Key.ID.IsContainer() && m.Key.Host() == host.Key && m.Started() })) > 0
}

func switchReplacing(w *world) {
	after := pick(w, []string{"never", replaceAfter.String()})
	order(w.latest(), store.SetControllerConfig{ConfigChange: store.ConfigChange{Set: config.Values{"ha-replace-after": after}}})
}

// absence is a restart, an outage, or one long enough to be replaced for.
func (w *world) absence() time.Time {
	return time.Now().Add(w.within(pick(w, []time.Duration{callTimeout, requestLifetime, 2 * replaceAfter})))
}

func cutPower(w *world) {
	up := where(w.nodes, func(n *node) bool { return n.agent.up && n.agent.joined })
	if len(up) == 0 {
		return
	}
	n := pick(w, up)
	w.logf("%s (%s) loses power", n.id, n.agent.member)
	w.agents.switchOff(n)
	if w.chance(65) {
		n.agent.backAt = w.absence()
	}
}

// loseReplica spares a majority, without which only a recovery could help.
func loseReplica(w *world) {
	c := w.latest()
	member := pick(w, c.membership.Members).ID
	n := c.host(member)
	intact := func(id domain.MemberID) bool { return id != member && c.host(id) != nil }
	if n == nil || !majority(c.membership, intact) || c.leader != nil && c.leader.peergrouper.busy {
		return
	}
	w.logf("%s loses the replica of %s", n.id, member)
	w.reached[replicaLost]++
	w.agents.stopAgent(n)
	n.agent.member, n.agent.replica, n.agent.backAt = "", replica{}, w.absence()
}

func crashLeader(w *world) {
	if t := w.latest().leader; t != nil {
		w.logf("the leader on %s crashes", t.host.id)
		w.agents.stopAgent(t.host)
		t.host.agent.backAt = time.Now().Add(w.within(callTimeout))
	}
}

func pauseLeader(w *world) {
	if t := w.latest().leader; t != nil {
		w.logf("the leader on %s is paused", t.host.id)
		w.agents.silence(t.host)
		t.host.agent.frozen, t.host.agent.backAt = true, w.absence()
	}
}

// takeNode has another user of the cloud take a node, or give one back.
func takeNode(w *world) {
	if spare := where(w.nodes, func(n *node) bool { return n.free() || n.foreign }); len(spare) > 0 {
		n := pick(w, spare)
		n.foreign = !n.foreign
		w.logf("another user has %s: %t", n.id, n.foreign)
	}
}

// doChore does one thing that muster leaves to an operator by design, once all
// else has come to rest. It reports whether there was any.
func (w *world) doChore() bool {
	c := w.latest()
	if c.serving() {
		c.stateChecks.checkWaits()
	}
	state, err := store.Read(context.Background(), c.store, store.Reader.Cluster)
	w.ok(err)
	i := slices.IndexFunc(w.nodes, func(n *node) bool {
		m := c.machineOf(n)
		if n.agent.up || m == nil {
			return false
		}
		replaced := state.Settings().ReplaceAfter > 0 && c.membership.Has(m.Member()) && !c.standsIn(m)
		return !c.raft.hasQuorum() || m.WantsRole() && !replaced
	})
	if i >= 0 {
		w.agents.bringBack(w.nodes[i])
		return true
	}
	if c.serving() && (c.operator.unlockAll() || c.generation > 1 && c.operator.tidyAfterRestore()) {
		return true
	}
	stuck := c.machines(func(m *domain.Machine) bool { return m.Held || m.Halted && m.Life == domain.Alive })
	switch {
	case !c.serving():
		return false
	case len(stuck) == 0:
		return c.operator.tidyContainers() || c.operator.tidyUnits() || c.operator.tidyRolling()
	case stuck[0].Life == domain.Alive && c.operator.hostsStarted(stuck[0]):
		c.stateChecks.checkHold(stuck[0])
		c.operator.remove(stuck[0].Key.ID, true, false)
	case stuck[0].Life == domain.Alive && !stuck[0].KeepInstance:
		c.stateChecks.checkHold(stuck[0])
		c.operator.retry(stuck[0])
	default:
		c.operator.remove(stuck[0].Key.ID, len(aliveWithin(c.allUnits(), stuck[0].Key.ID)) > 0, false)
	}
	return true
}
