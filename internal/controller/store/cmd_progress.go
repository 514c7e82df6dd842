package store

import (
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Progress records one step of provisioning.
type Progress struct {
	Event domain.Event `json:"event"`
}

func (c Progress) apply(tx *tx) (Done, error) {
	before, err := tx.Provisioning(c.Event.Machine)
	if err != nil {
		return Done{}, err
	}
	if needsFormat2 := c.Event.Kind == domain.EventIdentified || c.Event.Kind == domain.EventSpared; needsFormat2 && !tx.atFormat(2) {
		return Done{}, c.Event.Outdated()
	}
	if m := before.Machine; m != nil && m.Held && tx.atFormat(2) {
		// A host's agent outlives a recovery, and may have decided this before it.
		return Done{}, c.Event.Outdated()
	}
	after, err := before.After(c.Event, tx.now)
	if err != nil {
		return Done{}, err
	}
	if c.Event.Kind == domain.EventClaimed {
		if err := tx.checkClaim(before.Machine.Cloud, c.Event); err != nil {
			return Done{}, err
		}
		if err := tx.checkZoneFree(*before.Machine, c.Event.Candidate.Hardware.Zone); err != nil {
			return Done{}, err
		}
		if err := tx.stampProfile(c.Event.Claim, &after); err != nil {
			return Done{}, err
		}
	}
	if err := tx.noteProgress(c.Event, &after); err != nil {
		return Done{}, err
	}
	if err := tx.replaceProvisioning(before, after); err != nil || !after.Key.ID.IsContainer() || after.Machine != nil {
		return Done{}, err
	}
	return Done{}, tx.finishHost(after.Key.Host())
}

func (tx *tx) checkClaim(cloud domain.CloudName, event domain.Event) error {
	if err := tx.checkNotAwaited(cloud, event); err != nil {
		return err
	}
	taken, err := tx.knowsClaim(event.Claim)
	if err == nil && !taken && !event.Candidate.Create {
		taken, err = tx.Reserved(cloud, plugins.InstanceID(event.Candidate.ID))
	}
	if taken {
		return domain.Conflictf("another attempt has that claim or that node")
	}
	if err != nil || event.Candidate.Create {
		return err
	}
	return tx.checkNotQuarantined(cloud, plugins.InstanceID(event.Candidate.ID))
}

// RecordInstanceStates records what the cloud showed of instances that have been started.
type RecordInstanceStates struct {
	Sightings []domain.ObservedInstance `json:"sightings"`
}

func (c RecordInstanceStates) apply(tx *tx) (Done, error) {
	for _, observed := range c.Sightings {
		before, err := tx.attemptOrZero(observed.Claim)
		if err != nil {
			return Done{}, err
		}
		if !before.Phase.Watched() {
			continue
		}
		after := before.Sighted(observed)
		if after.Lost != before.Lost || after.Instance.State != before.Instance.State {
			after.Since = tx.now
		}
		if err := tx.replaceAttempt(before, after); err != nil {
			return Done{}, err
		}
	}
	return Done{}, nil
}

// NoteKept records that an attempt's instance has the keep mark, which a backup
// may be too old to know. Any removal of its machine then says that the instance,
// and the containers on it, are left running.
type NoteKept struct {
	Claim plugins.Claim `json:"claim"`
}

func (c NoteKept) apply(tx *tx) (Done, error) {
	machine, err := tx.machineOnClaim(c.Claim)
	if err != nil || machine == nil || machine.KeepInstance {
		return Done{}, err
	}
	machine.KeepInstance = true
	return Done{}, tx.putMachine(*machine)
}

// Identify records the instance of an attempt that a backup caught before the
// cloud had answered, and whose agent has since come back.
type Identify struct {
	Claim    plugins.Claim    `json:"claim"`
	Instance plugins.Instance `json:"instance"`
}

func (c Identify) apply(tx *tx) (Done, error) {
	before, err := tx.Attempt(c.Claim)
	if err != nil || before.Phase != domain.Joined || before.Instance.ID != "" {
		return Done{}, err
	}
	after := before
	after.Instance, after.Lost = c.Instance, false
	after.Instance.Mark = plugins.Mark{}
	return Done{}, tx.replaceAttempt(before, after)
}
