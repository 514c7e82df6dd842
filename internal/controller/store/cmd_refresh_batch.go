package store

import (
	stderrors "errors"
	"fmt"

	"github.com/muster-ha/muster/internal/core/domain"
)

// The commands of this file come from the refresher. Each names the turn that it
// was decided in, and is refused in any other.

// AdvanceRefresh starts the next batch of a refresh, or ends the refresh.
type AdvanceRefresh struct {
	Application domain.ApplicationKey `json:"application"`
	Round       int                   `json:"round"`
	// Units is empty once every alive unit has the charm.
	Units []domain.UnitName `json:"units,omitempty"`
}

func (c AdvanceRefresh) apply(tx *tx) (Done, error) {
	application, err := tx.refreshInRound(c.Application, c.Round)
	if err != nil {
		return Done{}, err
	}
	archive, err := tx.Charm(application.Charm.SHA256)
	if err != nil {
		return Done{}, err
	}
	if len(c.Units) == 0 {
		application, _ = application.FittedTo(archive.Definition)
		application.Refresh = nil
		return Done{}, stderrors.Join(tx.putApplication(application), tx.refreshPeerRelations(application, archive.Definition), tx.noteAllUnits(application.Key))
	}
	var turn []domain.Unit
	for _, name := range c.Units {
		unit, err := tx.namedUnit(c.Application.Model, name)
		if err != nil {
			return Done{}, err
		}
		if unit.Life != domain.Alive || unit.Key.Application() != c.Application {
			return Done{}, domain.Conflictf("unit %s is not to be refreshed", name)
		}
		if err := tx.giveCharm(unit, application, archive.Definition, application.Refresh.ForceUnits); err != nil {
			return Done{}, err
		}
		turn = append(turn, unit)
	}
	if err := tx.beginTurn(c.Application.Model, application.Refresh, turn); err != nil {
		return Done{}, err
	}
	return Done{}, stderrors.Join(tx.putApplication(application), tx.deleteUnusedCharms())
}

// beginTurn makes units the present batch of a refresh that the caller is to save.
func (tx *tx) beginTurn(model domain.ModelUUID, refresh *domain.Refresh, units []domain.Unit) (err error) {
	refresh.Turn, refresh.WereInError = unitNames(units), nil
	for _, unit := range units {
		if unit.Failure != nil {
			refresh.WereInError = append(refresh.WereInError, unit.Key.Name)
		}
	}
	refresh.Round, err = tx.nextNumber(model, refreshSequence)
	return err
}

// StopRefresh stops a refresh in batches until an operator asks again.
type StopRefresh struct {
	Application domain.ApplicationKey `json:"application"`
	Round       int                   `json:"round"`
	// Reason says what happened, and to which unit.
	Reason string `json:"reason"`
}

func (c StopRefresh) apply(tx *tx) (Done, error) {
	application, err := tx.refreshInRound(c.Application, c.Round)
	if err != nil {
		return Done{}, err
	}
	return Done{}, tx.stopRefresh(application, c.Reason)
}

func (tx *tx) stopRefresh(application domain.Application, reason string) error {
	model, err := tx.Model(application.Key.Model)
	if err != nil {
		return err
	}
	application.Refresh.Stopped = fmt.Sprintf(`%s. To go on, fix that and run the same "muster refresh -m %s %s --batch %d" again; `+
		`to go back, refresh to the old charm with --force-units`, reason, model.Name, application.Key.Name, application.Refresh.Batch)
	return tx.putApplication(application)
}

func (tx *tx) refreshInRound(key domain.ApplicationKey, round int) (domain.Application, error) {
	application, err := tx.Application(key)
	if refresh := application.Refresh; err == nil && (refresh == nil || refresh.Round != round || refresh.Stopped != "") {
		err = domain.Conflictf("the refresh of %s has moved on", key.Name)
	}
	return application, err
}

// holdRefreshes stops those in batches when a new generation starts. The records cannot tell
// whether one went on to fail, or was rolled back.
func (tx *tx) holdRefreshes() error {
	applications, err := tx.Refreshing()
	for _, application := range applications {
		err = stderrors.Join(err, tx.stopRefresh(application, "the controllers were restored or recovered during the refresh, so the units need checking"))
	}
	return err
}
