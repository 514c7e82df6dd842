package simulation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/workers/rebooter"
)

// This file has how machines go down and boot again.

func (a agent) boot() domain.BootID { return domain.BootID(fmt.Sprintf("%s.%d", a.claim, a.boots)) }

// nodeFor returns the node whose agent has joined under a claim, or nil.
func (w agents) nodeFor(claim plugins.Claim) *node {
	if i := slices.IndexFunc(w.nodes, func(n *node) bool { return n.agent.joined && n.agent.claim == claim }); i >= 0 {
		return w.nodes[i]
	}
	return nil
}

func (w agents) guestsOf(host *node) []*node {
	return where(w.nodes, func(n *node) bool { return n.host == host.id && n.agent.claim != "" })
}

// switchOff ends a machine's boot, and those of its containers, which start again with it.
func (w agents) switchOff(n *node) {
	for _, down := range append(w.agents.guestsOf(n), n) {
		w.agents.stopAgent(down)
		down.agent.boots++
		down.agent.backAt, down.agent.awaitsHost = time.Time{}, down != n
	}
}

// startGuests follows a host's boot.
func (w agents) startGuests(host *node) {
	for _, n := range w.agents.guestsOf(host) {
		if n.agent.awaitsHost {
			n.agent.backAt = time.Now().Add(w.within(callTimeout))
		}
	}
}

// beginBoot follows a reboot or a power cycle. A machine may hang until an operator sees to it.
func (w agents) beginBoot(n *node) {
	if n.agent.takenDown = true; w.goesWrong() {
		w.logf("%s does not boot", n.id)
		return
	}
	n.agent.backAt = time.Now().Add(w.within(20 * time.Second))
}

// rebootMove does what workers/rebooter does. The order takes a step to arrive, so it may have been withdrawn when it is carried out.
func (w agents) rebootMove(c *cluster, n *node, m *domain.Machine) func() {
	a, assignment := &n.agent, &musterv1.AttachResponse{Life: lives[m.Life]}
	if m.Activity != nil {
		assignment.RebootFrom = string(m.Activity.RebootFrom)
	}
	ordered := rebooter.Ordered(assignment, a.boot())
	d := w.agents.deployerOn(n)
	locked := d != nil && d.locked
	switch {
	case ordered && a.rebootFor == nil:
		return func() { a.rebootFor = c.rollOf(m.Key.Model, m.Activity.Operation) }
	case a.rebootFor == nil, ordered && locked:
		return nil
	}
	return func() {
		r := a.rebootFor
		if a.rebootFor = nil; !ordered && (locked || r.cluster != c || w.chance(50)) {
			return
		}
		w.logf("%s (%s) reboots for operation %d", n.id, a.member, r.ID)
		c.rollingChecks.checkOutage(r, n, m.Key.ID)
		w.agents.switchOff(n)
		w.agents.beginBoot(n)
	}
}

// powerGate is a term's gate, as its roller uses it.
type powerGate struct{ *term }

func (g powerGate) PowerOff(ctx context.Context, of domain.Attempt) (plugins.PowerProgress, error) {
	return g.through(ctx, g.gate.PowerOff, of)
}

func (g powerGate) PowerOn(ctx context.Context, of domain.Attempt) (plugins.PowerProgress, error) {
	return g.through(ctx, g.gate.PowerOn, of)
}

func (powerGate) RequestLifetime(context.Context, domain.CloudName) (time.Duration, error) {
	return requestLifetime, nil
}

func (g powerGate) through(ctx context.Context, call func(context.Context, domain.Attempt) (plugins.PowerProgress, error), of domain.Attempt) (plugins.PowerProgress, error) {
	leave, err := g.enterGate(ctx)
	if err != nil {
		return plugins.PowerProgress{}, err
	}
	defer leave()
	return call(ctx, of)
}

func (p provider) PowerOff(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.PowerProgress, error) {
	c, machine := p.term.cluster, p.history.machineOf[mark.Claim]
	cycles := where(c.rolls(), func(r *roll) bool {
		return r.Kind == domain.PowerCycleOperation && r.taskOf(machine).Progress.Boots != nil
	})
	if len(cycles) == 0 {
		p.failf("the power of %s is to be cut, which no operator asked for", id)
		return plugins.PowerProgress{}, errNoAnswer
	}
	return p.switchPower(ctx, id, mark, plugins.StateRunning, plugins.StateStopped, latePowerOff, func(n *node) {
		c.rollingChecks.checkOutage(cycles[len(cycles)-1], n, machine)
		p.agents.switchOff(n)
		n.agent.takenDown = true
	})
}

func (p provider) PowerOn(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.PowerProgress, error) {
	return p.switchPower(ctx, id, mark, plugins.StateStopped, plugins.StateRunning, latePowerOn, p.agents.beginBoot)
}

func (p provider) switchPower(
	ctx context.Context, id plugins.InstanceID, mark plugins.Mark, from, to plugins.State, late path, then func(*node),
) (plugins.PowerProgress, error) {
	n, err := p.holding(ctx, id, mark)
	if err != nil {
		return plugins.PowerProgress{}, err
	}
	if n.state == from {
		err = p.send(ctx, fmt.Sprintf("make %s %s", id, to), mark, late, func() {
			if n.state == from && n.claim == mark.Claim {
				p.logf("cloud: %s (%s) is %s", id, n.agent.member, to)
				n.state = to
				then(n)
				p.cloudChanged()
			}
		})
	}
	return plugins.PowerProgress{Done: n.state == to}, err
}
