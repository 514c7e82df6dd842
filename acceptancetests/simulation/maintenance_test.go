package simulation

import (
	"context"
	"strings"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

func isController(m *domain.Machine) bool { return m.Controller != nil }

func startMaintenance(w *world) {
	c := w.latest()
	if c.leader == nil && c.raft.hasQuorum() {
		c.raft.elect()
	}
	m, length := pick(w, c.machines(isController)), pick(w, []time.Duration{5 * time.Second, replaceAfter, 3 * replaceAfter})
	_, err := store.DoFor(context.Background(), caller{c, "operator"}, store.Origin{User: domain.AdminUser},
		store.StartMaintenance{Machine: m.Key.ID, For: length, Unreachable: c.operator.unreachable()})
	if err != nil {
		if strings.Contains(err.Error(), "would cost quorum") {
			c.reached[maintenanceRefused]++
		}
		return
	}
	c.restsUntil[m.Key.ID] = time.Now().Add(length)
	resting, alreadyOff := c.resting(), m.InMaintenance() && !c.raft.live(m.Member())
	if !alreadyOff && c.membership.Votes(m.Member()) && !majority(c.membership, func(id domain.MemberID) bool { return c.raft.live(id) && !resting[id] }) {
		c.failf("machine %s is granted maintenance, which costs quorum", m.Key.ID)
	}
}

// endMaintenance has the operator end one, or take its machine down.
func endMaintenance(w *world) {
	c := w.latest()
	resting := c.machines(func(m *domain.Machine) bool { return m.InMaintenance() })
	if len(resting) == 0 {
		return
	}
	m := pick(w, resting)
	if n := c.host(m.Member()); n != nil && n.agent.up && m.Controller.Maintenance.Clear && w.chance(70) {
		w.logf("operator: takes %s down", n.id)
		w.agents.stopAgent(n)
		n.agent.backAt = w.absence()
		return
	}
	order(c, store.EndMaintenance{Machine: m.Key.ID})
}

func (c *cluster) resting() map[domain.MemberID]bool {
	resting := map[domain.MemberID]bool{}
	for _, m := range c.machines(isController) {
		resting[m.Member()] = m.InMaintenance()
	}
	return resting
}

// beginPlan notes what the peergrouper is about to read, and sets the ticks
// that would have it count a maintenance down.
func (t *term) beginPlan() {
	t.resting = t.cluster.resting()
	for _, m := range t.cluster.machines(func(m *domain.Machine) bool { return m.InMaintenance() }) {
		t.peergrouper.wakeBy(time.Now().Add(min(m.Controller.Maintenance.Left, time.Minute)))
	}
}

func (t *term) seenDependable(id domain.MemberID) bool {
	return t.health[id].Reachable && !t.resting[id]
}

// checkAdvance runs after the peergrouper's news of a maintenance is committed.
func (c stateChecks) checkAdvance(t *term, command store.AdvanceMaintenance) {
	switch m := c.records[command.Machine].Machine; {
	case command.Clear:
		c.reached[maintenanceCleared]++
		if m.Member() == t.member || c.membership.Votes(m.Member()) && !majority(c.membership, t.seenDependable) {
			c.failf("machine %s is cleared to go down, though it leads or is needed", m.Key.ID)
		}
	case m.InMaintenance():
		c.reached[maintenanceCounted]++
	default:
		c.reached[maintenanceRanOut]++
		if early := time.Until(c.restsUntil[m.Key.ID]); early > 0 {
			c.failf("the maintenance of machine %s runs out %s early", m.Key.ID, early)
		}
	}
}
