package teardown

import (
	"cmp"
	"maps"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/core/domain"
)

const locksRecord = "locks"

// SeenLocks are each model's locked machines, as this client last saw them. Only the
// controllers know of locks, and kill-controller is for when they do not answer.
type SeenLocks map[domain.ModelUUID][]domain.MachineID

// SaveLocks remembers the locks that a status of a whole model shows.
func SaveLocks(store *clientstore.Store, controller string, status *musterv1.StatusResponse) error {
	if status.GetStale() != nil || status.GetSuperseded() != "" {
		return nil
	}
	model := domain.ModelUUID(status.GetModel().GetUuid())
	locked := lists.Map(lists.Filter(status.GetMachines(), (*musterv1.Machine).GetLocked), func(m *musterv1.Machine) domain.MachineID {
		return domain.MachineID(m.GetId())
	})
	seen, err := ReadLocks(store, controller)
	if err != nil || slices.Equal(seen[model], locked) {
		return err
	}
	change := func() {
		seen[model] = locked
		maps.DeleteFunc(seen, func(_ domain.ModelUUID, ids []domain.MachineID) bool { return len(ids) == 0 })
	}
	if err := store.ChangeRecord(controller, locksRecord, &seen, change); !errors.Is(err, errors.NotFound) {
		return err
	}
	change()
	return store.WriteRecord(controller, locksRecord, seen)
}

// ReadLocks returns what SaveLocks saved.
func ReadLocks(store *clientstore.Store, controller string) (SeenLocks, error) {
	seen := SeenLocks{}
	if err := store.ReadRecord(controller, locksRecord, &seen); !errors.Is(err, errors.NotFound) {
		return seen, err
	}
	return seen, nil
}

// ForgetLocks is for when a controller has said that no machine is locked.
func ForgetLocks(store *clientstore.Store, controller string) error {
	return store.DeleteRecord(controller, locksRecord)
}

// Guard reports whether to release a claim would wipe a locked machine, or a locked container on it.
func (seen SeenLocks) Guard(claim Claim) bool {
	return !claim.Keep && !claim.Adopted && slices.ContainsFunc(seen[claim.Machine.Model], func(id domain.MachineID) bool {
		return cmp.Or(id.Host(), id) == claim.Machine.ID
	})
}
