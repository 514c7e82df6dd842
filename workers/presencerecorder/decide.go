package presencerecorder

import (
	"time"

	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/logstore"
	"github.com/muster-ha/muster/internal/presence"
)

type machines map[domain.MachineKey]bool

// view is what one pass sees.
type view struct {
	// running have started, and are not dead; down are on record as down.
	running, down machines
	// silent are the controllers that raft cannot reach.
	silent machines
	rolls  map[domain.ModelUUID]presence.Roll
}

// changes returns what differs from the record. An agent that is only expected
// stays as it was, so an election adds nothing.
func (v view) changes(now time.Time) (changes []logstore.Change) {
	for machine := range v.running {
		state := v.rolls[machine.Model].Of(machine.ID)
		down := state == presence.Absent || state == presence.Expected && (v.down[machine] || v.silent[machine])
		if down != v.down[machine] {
			changes = append(changes, logstore.Change{Machine: machine, At: now, Down: down})
		}
	}
	return changes
}

// downOnRecord returns the machines whose last change, on any controller, was to go down.
func downOnRecord(shares map[domain.MemberID][]logstore.Change) machines {
	down, latest := machines{}, map[domain.MachineKey]time.Time{}
	for _, share := range shares {
		for _, change := range share {
			if change.At.After(latest[change.Machine]) {
				down[change.Machine], latest[change.Machine] = change.Down, change.At
			}
		}
	}
	return down
}
