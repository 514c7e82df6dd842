package simulation

import (
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

const longestBlank = 8 * time.Second

// blankListings has the cloud answer every listing and lookup with nothing for a
// few seconds. Spells are far enough apart not to pass for one lasting absence.
func blankListings(w *world) {
	if time.Since(w.blankUntil) < 2*attempt.IdlePollInterval {
		return
	}
	w.blankUntil = time.Now().Add(w.within(longestBlank))
	w.logf("cloud: lists nothing for %s", time.Until(w.blankUntil))
	for _, c := range w.clusters {
		if c.leader != nil {
			c.leader.poller.wakeBy(time.Now())
		}
	}
}

// blankMidway has the period begin while a machine is being added or removed.
func blankMidway(w *world) {
	pick(w, []incident{addMachine, allocateSlowly, removeMachine, removeWhileDeploying})(w)
	w.proceed(w.rand.IntN(24))
	blankListings(w)
}

// blank reports whether the plugin's searches find nothing just now. A host's LXD is spared.
func (p provider) blank() bool {
	if p.host != nil || !time.Now().Before(p.blankUntil) {
		return false
	}
	if p.inspects {
		p.reached[blankInspected]++
	} else {
		p.reached[blankUninspected]++
	}
	// The real poller ticks, and so sees the period end.
	p.term.poller.wakeBy(p.blankUntil)
	return true
}

// isMissing reports whether a poller has an instance to give up on, which may take it several passes.
func (w region) isMissing(a domain.Attempt) bool {
	held := func(n *node) bool { return n.claim == a.Claim && (n.id == a.Instance.ID || a.Instance.ID == "") }
	return a.Phase.Watched() && !a.Lost && !slices.ContainsFunc(w.nodes, held)
}

func (c *cluster) missesInstance() bool {
	return slices.ContainsFunc(c.attempts(), func(a domain.Attempt) bool { return !a.Machine.ID.IsContainer() && c.region.isMissing(a) })
}

// checkSightings runs after the poller's news is committed.
func (c stateChecks) checkSightings(command store.RecordInstanceStates) {
	for _, seen := range command.Sightings {
		if seen.Instance != nil {
			continue
		}
		c.reached[instanceLost]++
		for _, n := range c.region.heldBy(seen.Claim) {
			if n.mark.Claim == seen.Claim && n.state != plugins.StateReleasing {
				c.failf("%s is recorded as lost, though %s holds it", n.id, seen.Claim)
			}
		}
	}
}
