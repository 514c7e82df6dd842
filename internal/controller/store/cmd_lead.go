package store

import (
	"github.com/muster-ha/muster/internal/core/domain"
)

// MoveLead changes an application's leader. Only the leadership worker sends it.
type MoveLead struct {
	Application domain.ApplicationKey `json:"application"`
	// UUID and Epoch are what the worker saw. The command is refused if either has changed.
	UUID  domain.ApplicationUUID `json:"uuid"`
	Epoch uint64                 `json:"epoch"`
	// To is an alive unit that an agent has taken on, or "" for none.
	To domain.UnitName `json:"to,omitempty"`
}

func (c MoveLead) apply(tx *tx) (Done, error) {
	application, err := tx.Application(c.Application)
	if err != nil {
		return Done{}, err
	}
	if application.UUID != c.UUID || application.LeaderEpoch != c.Epoch {
		return Done{}, domain.Conflictf("the leader of %s has changed", c.Application.Name)
	}
	if c.To != "" {
		unit, err := tx.namedUnit(c.Application.Model, c.To)
		if err != nil {
			return Done{}, err
		}
		if c.To.Application() != c.Application.Name || unit.Life != domain.Alive || unit.Incarnation == "" {
			return Done{}, domain.Conflictf("unit %s cannot lead %s", c.To, c.Application.Name)
		}
	}
	return Done{}, tx.setLeader(application, c.To)
}

// setLeader starts a new epoch, unless the unit leads already.
func (tx *tx) setLeader(application domain.Application, to domain.UnitName) error {
	if application.Leader == to {
		return nil
	}
	for _, name := range []domain.UnitName{application.Leader, to} {
		switch unit, err := tx.Unit(domain.UnitKey{Model: application.Key.Model, Name: name}); {
		case err == nil:
			tx.noteChange(UnitsOn(unit.MachineKey()))
		case !domain.IsNotFound(err):
			return err
		}
	}
	application.Leader = to
	application.LeaderEpoch++
	tx.noteChange(Roster())
	return tx.putApplication(application)
}

// changeAsLeader makes those of a hook's changes that only the leader may, and reports whether there were any.
func (tx *tx) changeAsLeader(unit domain.Unit, changes domain.UnitChanges) (changed bool, _ error) {
	if len(changes.LeaderSettings) == 0 && changes.ApplicationStatus == nil {
		return false, nil
	}
	application, err := tx.Application(unit.Key.Application())
	if err != nil {
		return false, err
	}
	if application.Leader != unit.Key.Name || application.LeaderEpoch != changes.LeaderEpoch {
		return false, domain.Forbiddenf("this unit is not the leader")
	}
	settings, changed, err := mergeValues(application.LeaderSettings, changes.LeaderSettings, "leader settings", domain.MaxLeaderSettings)
	if err == nil && changed {
		err = tx.noteAllUnits(application.Key)
	}
	if err != nil {
		return false, err
	}
	status, err := tx.nextStatus(application.Status, changes.ApplicationStatus)
	if err != nil || !changed && status == application.Status {
		return false, err
	}
	application.LeaderSettings, application.Status = settings, status
	tx.noteChange(UnitsOn(unit.MachineKey()))
	return true, tx.putApplication(application)
}
