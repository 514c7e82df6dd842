package simulation

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// This file has the invariants of reprovisioning. checkWipe sees that the cloud releases only what checkDetached has allowed.

// beforeWipes notes how things stand while a reprovisioning is under way. The result checks what the next commit wipes.
func (c rollingChecks) beforeWipes() (after func()) {
	started := c.machines((*domain.Machine).Started)
	var units []domain.Unit
	if slices.ContainsFunc(started, func(m *domain.Machine) bool {
		return m.Activity != nil && m.Activity.Kind == domain.ReprovisionOperation
	}) {
		units = c.allUnits()
	}
	return func() {
		wiped := where(started, func(m *domain.Machine) bool {
			now := c.records[m.Key.ID].Machine
			return now != nil && !now.Started()
		})
		for _, m := range wiped {
			withHost := slices.ContainsFunc(wiped, func(host *domain.Machine) bool { return host.Key.ID == m.Key.ID.Host() })
			c.rollingChecks.checkDetached(m, withHost, where(units, func(u domain.Unit) bool { return u.Machine == m.Key.ID }))
		}
	}
}

// checkDetached runs as a machine gives up its instance, with its record and its units as they were.
func (c rollingChecks) checkDetached(m *domain.Machine, withHost bool, units []domain.Unit) {
	id := m.Key.ID
	ordered := where(c.rolls(), func(r *roll) bool {
		return r.Kind == domain.ReprovisionOperation && r.taskOf(id).Status == domain.TaskRunning && r.targets[id].claim == m.Claim
	})
	switch {
	case m.Locked:
		c.failf("machine %s is wiped, though it is locked", id)
	case len(ordered) == 0 && !withHost:
		c.failf("machine %s loses %s, which no running task was ordered to wipe", id, m.Claim)
	case c.membership.Has(m.Member()):
		c.failf("machine %s is wiped while it is in raft", id)
	case withHost:
		c.reached[containerWiped]++
	case m.Controller != nil:
		c.reached[controllerWiped]++
	}
	c.history.condemned[intent{c.generation, m.Claim}] = true
	left := c.allUnits()
	for _, unit := range where(units, func(u domain.Unit) bool { return u.Life == domain.Alive }) {
		c.reached[unitWiped]++
		c.workloads.wiped[unit.Key] = true
		if !slices.ContainsFunc(aliveWithin(left, id), func(u domain.Unit) bool { return u.Key == unit.Key }) {
			c.failf("machine %s loses %s as it is wiped", id, unit.Key.Name)
		}
	}
}

// checkReinstalled runs as a reprovisioning's task completes. n is nil if the machine has gone since that was decided.
func (c rollingChecks) checkReinstalled(r *roll, id domain.MachineID, n *node) {
	switch t := r.targets[id]; {
	case n == nil:
	case n.agent.claim == t.claim:
		c.failf("the task of machine %s completes, and it was never wiped", id)
	case t.node == nil || t.node.created || t.amended:
	case r.asked.NewNode == (n == t.node):
		c.failf("machine %s was on %s and is on %s, with --new-node %t", id, t.node.id, n.id, r.asked.NewNode)
	case r.asked.NewNode:
		c.reached[movedToNewNode]++
	}
}

// checkRemoval runs for each machine that an operator's command removes.
func (c rollingChecks) checkRemoval(id domain.MachineID) {
	if m := c.records[id].Machine; m != nil && m.Locked {
		c.failf("machine %s is removed, though it is locked", id)
	}
	c.rolling.removed[id] = true
}

// checkNoneLost runs at the end of a run. A machine that was to be reprovisioned keeps its number.
func (c rollingChecks) checkNoneLost() {
	for _, r := range c.rolls() {
		for _, id := range r.asked.Machines {
			if c.records[id].Machine == nil && !c.rolling.removed[id] && !c.rolling.removed[id.Host()] {
				c.failf("machine %s has gone, though no operator removed it", id)
			}
		}
	}
}

// barred reports whether a machine may not take a node: it is moving away from that, or another is to take it again.
func (c rollingChecks) barred(machine domain.MachineID, n *node) bool {
	return slices.ContainsFunc(c.machines((*domain.Machine).BeingReinstalled), func(m *domain.Machine) bool {
		order := m.Reprovisioning
		if m.Key.ID == machine {
			return order.NewNode && (order.From.ID == string(n.id) || slices.Contains(order.Avoid, n.id))
		}
		return order.SameNode() == n.id
	})
}
