package presencerecorder

import (
	"time"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
)

type machines map[domain.MachineKey]bool

// lastChanges is the time of each machine's last change in one log store.
type lastChanges map[domain.MachineKey]time.Time

func (l lastChanges) add(changes []presence.Change) {
	for _, change := range changes {
		l[change.Machine] = change.At
	}
}

// view is what one pass sees.
type view struct {
	// running have started, and are not dead.
	running   machines
	snapshots map[domain.ModelUUID]presence.Snapshot
}

// lackingFrom returns the leader's findings that are newer than a store's.
func (v view) lackingFrom(stored lastChanges) (changes []presence.Change) {
	for model, snapshot := range v.snapshots {
		for id, since := range snapshot.Since {
			if machine := (domain.MachineKey{Model: model, ID: id}); v.running[machine] && since.After(stored[machine]) {
				changes = append(changes, presence.Change{Machine: machine, At: since, Down: snapshot.Of(id).Down()})
			}
		}
	}
	return changes
}
