package simulation

import (
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// This file has what the operator does about rolling operations once the faults have stopped.

// endWaitsForNodes does as status advises for a machine whose node the old cluster has taken again. That wait never comes to rest.
func (c operator) endWaitsForNodes() {
	if c.rolling == nil || c.generation == 1 || !c.serving() {
		return
	}
	for _, m := range c.machines(func(m *domain.Machine) bool {
		return m.BeingReinstalled() && !m.Held && m.Reprovisioning.SameNode() != ""
	}) {
		n := c.region.node(m.Reprovisioning.SameNode())
		if m.Obstacle != nil && m.Obstacle.Kind == domain.FailureKind(plugins.NoCapacity) && !n.free() && !c.history.known[intent{c.generation, n.claim}] {
			c.operator.unlockAll()
			c.region.addNode(n.zone)
			c.operator.moveToNewNode(m)
		}
	}
}

// unlockAll lets the operator's other chores remove what they must. It reports whether any machine was locked.
func (c operator) unlockAll() bool {
	locked := c.machines(func(m *domain.Machine) bool { return m.Locked })
	for _, m := range locked {
		order(c.cluster, store.LockMachines{Model: m.Key.Model, IDs: []domain.MachineID{m.Key.ID}, Unlock: true})
	}
	return len(locked) > 0
}

// lastingReasons are the failures that no resuming can get past.
var lastingReasons = []string{"it is the only controller", "is quarantined", "was removed", "whose task did not complete"}

// tidyRolling is the last chore. It starts the machines of an operation that has stopped, and then
// resumes it, which must now bring it to its end. It reports whether there was one.
func (c operator) tidyRolling() bool {
	stopped := where(c.rolls(), (*roll).stopped)
	if len(stopped) == 0 {
		return false
	}
	for _, n := range c.nodes {
		if c.operator.missed(n) || c.machineOf(n) != nil && !n.agent.up {
			c.operator.summon(n)
			return true
		}
	}
	r, skip := stopped[0], false
	for _, task := range where(r.tasks, hasFailed) {
		lasting := slices.ContainsFunc(lastingReasons, func(reason string) bool { return strings.Contains(task.Reason, reason) })
		hurried := r.Rolling.Timeout == shortTimeout && strings.HasPrefix(task.Reason, "timed out")
		if skip = skip || r.retries > 0; r.retries > 0 && !lasting && !hurried {
			c.failf("with nothing wrong, the task of machine %s in operation %d fails again: %s", task.Machine, r.ID, task.Reason)
		}
	}
	if r.retries++; !c.operator.resume(r, skip) {
		c.failf("operation %d has stopped, and cannot be resumed", r.ID)
	}
	return true
}
