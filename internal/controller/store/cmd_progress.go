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
	}
	if err := tx.replaceProvisioning(before, after); err != nil || !after.Key.ID.IsContainer() || after.Machine != nil {
		return Done{}, err
	}
	return Done{}, tx.finishHost(after.Key.Host())
}

func (tx *tx) checkClaim(cloud domain.CloudName, event domain.Event) error {
	taken, err := tx.exists(`SELECT 1 FROM attempt WHERE claim = ?`, event.Claim)
	if err == nil && !taken && !event.Candidate.Create {
		taken, err = tx.Reserved(cloud, plugins.InstanceID(event.Candidate.ID))
	}
	if taken {
		return domain.Conflictf("another attempt has that claim or that node")
	}
	return err
}

// Sight records what the cloud showed of instances that have been started.
type Sight struct {
	Sightings []domain.Sighting `json:"sightings"`
}

func (c Sight) apply(tx *tx) (Done, error) {
	for _, sighting := range c.Sightings {
		before, err := record[domain.Attempt](tx.Reader, nil, `SELECT record FROM attempt WHERE claim = ?`, sighting.Claim)
		if err != nil {
			return Done{}, err
		}
		if !before.Phase.Watched() {
			continue
		}
		after := before.Sighted(sighting)
		if after.Lost != before.Lost || after.Instance.State != before.Instance.State {
			after.Since = tx.now
		}
		if err := tx.replaceAttempt(before, after); err != nil {
			return Done{}, err
		}
	}
	return Done{}, nil
}
