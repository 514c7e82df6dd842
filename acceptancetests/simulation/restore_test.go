package simulation

import (
	"context"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// skippedNumbers is more machines than any run adds.
const skippedNumbers = 100

func takeBackup(w *world) {
	if len(w.clusters) == 1 {
		w.logf("operator: takes a backup")
		w.backup = w.latest().snapshot()
	}
}

// restoreBackup starts a second cluster from an old state. The first is not
// told: its controllers, and the machines that the client missed, carry on.
func restoreBackup(w *world) {
	if len(w.clusters) > 1 {
		return
	}
	w.reached[restored]++
	c, n := w.openCluster(2, w.backup), w.region.addNode("a")
	w.history.restoredAt = time.Now()
	attempt, role := c.found(n, "r")
	c.leaveNotes(n, w.region.marked(), nil)
	begin(c, role.Member, store.StartGeneration{Generation: c.generation, Member: role.Member, Restoration: &store.Restoration{
		Attempt: attempt, KeyDigest: domain.Digest(w.unique("key-")), Skip: skippedNumbers,
	}})
	for _, other := range w.nodes {
		if a := &other.agent; c.operator.missed(other) && a.member == "" && w.chance(70) {
			a.generation = c.generation
			if h := w.agents.hostingOn(other); h != nil {
				h.kickAll()
			}
		}
	}
	w.cloudChanged()
}

// remark gives this generation's mark to the instances that it knows. It runs
// in the provisioner's task, as it holds a lock that the provisioner may want.
func (t *term) remark(ctx context.Context) error {
	leave, err := t.enterGate(ctx)
	if err != nil {
		return err
	}
	defer leave()
	attempts := t.cluster.attempts()
	listed, err := t.gate.List(ctx, cloudName)
	if err == nil && t.cluster.listsPartly {
		err = t.gate.Announce(ctx, cloudName, attempts, listed, t.host.id)
	}
	if err == nil {
		err = t.gate.Remark(ctx, cloudName, attempts, listed)
	}
	// The real worker looks again every minute, which makes up for an empty listing.
	t.remarked = err == nil && len(listed) > 0
	return err
}

// missed reports whether a node runs one of this cluster's machines, but calls the old one.
func (c operator) missed(n *node) bool {
	m := c.records[c.history.machineOf[n.agent.claim]].Machine
	return n.agent.joined && n.agent.generation < c.generation && m != nil && m.Started() && m.Claim == n.agent.claim
}

// tidyAfterRestore removes a machine that status shows to be gone, or gives
// the new address to one that is to be a controller. It reports whether it did.
func (c operator) tidyAfterRestore() bool {
	for _, a := range c.attempts() {
		if a.Phase != domain.Joined {
			continue
		}
		m := c.records[a.Machine.ID].Machine
		missed := where(c.region.heldBy(a.Claim), c.operator.missed)
		switch {
		case m == nil:
		case a.Lost && m.Life == domain.Alive:
			c.operator.remove(m.Key.ID, true, false)
			return true
		case m.WantsRole() && len(missed) > 0:
			c.operator.summon(missed[0])
			return true
		}
	}
	return false
}
