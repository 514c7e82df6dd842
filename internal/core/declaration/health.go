package declaration

import (
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// Health is how well a machine is doing. It decides which machines go when a count goes down.
type Health string

// The states of health.
const (
	// Healthy means attached to a controller or, for a machine that has never started, on its way.
	Healthy Health = ""
	// Undecided means that the agent is not attached, and has not had time to return.
	Undecided Health = "undecided"
	// Unhealthy means that the agent is down, the instance is lost, stopped or
	// broken, or provisioning has failed.
	Unhealthy Health = "unhealthy"
)

// peers names the machines among which a count chooses.
type peers struct {
	host  domain.MachineID
	label string
	// slot tells apart the entries of a list of placements.
	slot placement.Directive
}

// CheckPrune refuses entries that remove a started machine and keep another of
// the same label that is, or may be, in worse health. health holds the machines
// that could have gone instead: those that have started and are not controllers.
//
// A cluster below format 2 chooses by age alone, and so can make such a plan.
func CheckPrune(model string, entries []Entry, health map[domain.MachineID]Health) error {
	removed := map[peers]map[Health]domain.MachineID{}
	for _, entry := range entries {
		if state, started := health[entry.ID]; started && entry.Fate == Removed {
			group := peers{entry.ID.Host(), entry.Label, entry.slot}
			if removed[group] == nil {
				removed[group] = map[Health]domain.MachineID{}
			}
			removed[group][state] = entry.ID
		}
	}
	for _, kept := range entries {
		if kept.Fate != Kept {
			continue
		}
		going := removed[peers{kept.ID.Host(), kept.Label, kept.slot}]
		for _, better := range []domain.MachineID{going[Healthy], going[Undecided]} {
			switch {
			case better == "":
			case health[kept.ID] == Unhealthy:
				return domain.Conflictf(`in model %s, --prune would remove machine %s and keep machine %s, which is down or broken; nothing was done. `+
					`Run "muster remove-machine -m %[1]s %[3]s" and apply again, or finish "muster upgrade-controller", after which --prune chooses by health`, model, better, kept.ID)
			case health[kept.ID] == Undecided:
				return domain.Conflictf("in model %s, --prune would remove machine %s and keep machine %s, whose agent has yet to reconnect and may be down; nothing was done. Apply again in a minute", model, better, kept.ID)
			}
		}
	}
	return nil
}
