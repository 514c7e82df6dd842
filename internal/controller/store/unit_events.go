package store

import (
	stderrors "errors"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// keptUnitEvents is how many events a unit keeps.
	keptUnitEvents = 100
	// keptFailureLines is how much of a failed hook's output its event keeps.
	keptFailureLines = 5
)

// UnitEventKind says what happened to a unit.
type UnitEventKind string

// The kinds of event.
const (
	UnitAdded UnitEventKind = "added"
	// UnitBegan is its agent taking it on.
	UnitBegan UnitEventKind = "began"
	// UnitRanHook has the time at which the hook began.
	UnitRanHook    UnitEventKind = "ran-hook"
	UnitFailedHook UnitEventKind = "failed-hook"
	// UnitSettled is its coming to owe no hook.
	UnitSettled     UnitEventKind = "settled"
	UnitSetWorkload UnitEventKind = "set-workload"
	UnitDying       UnitEventKind = "dying"
)

// UnitEvent is one entry of a unit's history.
type UnitEvent struct {
	Kind UnitEventKind `json:"kind"`
	At   time.Time     `json:"at"`
	// Hook is set for UnitRanHook and UnitFailedHook, and Workload for UnitSetWorkload.
	Hook     domain.Hook            `json:"hook,omitzero"`
	Workload *domain.WorkloadStatus `json:"workload,omitempty"`
	// Failure is set for UnitFailedHook.
	Failure *domain.HookFailure `json:"failure,omitempty"`
}

// UnitEvents returns what is kept of a unit's history, oldest first.
func (r Reader) UnitEvents(key domain.UnitKey) ([]UnitEvent, error) {
	events, err := workloadRecords[UnitEvent](r, `SELECT record FROM unit_event WHERE model = ? AND application = ? AND number = ? ORDER BY position`,
		key.Model, key.Name.Application(), key.Name.Number())
	// A hook is recorded when it ends, and so after the statuses that it set.
	slices.SortStableFunc(events, func(a, b UnitEvent) int { return a.At.Compare(b.At) })
	return events, err
}

func (tx *tx) addUnitEvent(key domain.UnitKey, event UnitEvent) error {
	const ofUnit = ` FROM unit_event WHERE model = ?1 AND application = ?2 AND number = ?3`
	const last = `(SELECT coalesce(max(position), 0)` + ofUnit + `)`
	application, number := key.Name.Application(), key.Name.Number()
	tx.noteChange(Applications(key.Model))
	return stderrors.Join(
		tx.put(event, `INSERT INTO unit_event (model, application, number, position, record) VALUES (?1, ?2, ?3, `+last+` + 1, ?4)`,
			key.Model, application, number),
		tx.exec(`DELETE`+ofUnit+` AND position <= `+last+` - ?4`, key.Model, application, number, keptUnitEvents),
	)
}

// recordWorkload adds a unit's workload status to its history, unless that has it as the latest.
func (tx *tx) recordWorkload(unit domain.Unit) error {
	key := unit.Key
	last, err := record[UnitEvent](tx.Reader, nil, `SELECT record FROM unit_event
		WHERE model = ? AND application = ? AND number = ? AND record ->> '$.kind' IN (?, ?) ORDER BY position DESC LIMIT 1`,
		key.Model, key.Name.Application(), key.Name.Number(), UnitSetWorkload, UnitBegan)
	if err != nil || unit.Workload == nil || unit.Workload.Same(last.Workload) {
		return err
	}
	return tx.addUnitEvent(key, UnitEvent{Kind: UnitSetWorkload, At: tx.now, Workload: unit.Workload})
}

// recordHook adds a commit to a unit's history. changed says whether the hook changed anything.
func (tx *tx) recordHook(before, after domain.Unit, ran *domain.RunningHook, changed bool) error {
	failedAgain := before.Failure != nil && after.Failure != nil && before.Failure.Hook == after.Failure.Hook
	routine := ran == nil || ran.Hook.Kind == domain.UpdateStatus
	if failedAgain || routine && !changed && before.Failure == nil && after.Failure == nil {
		return nil
	}
	var err error
	if ran != nil {
		// The agent's clock may differ from the leader's, which times the other events.
		began := slices.MaxFunc([]time.Time{ran.Since.UTC(), before.ProgressSince}, time.Time.Compare)
		began = slices.MinFunc([]time.Time{began, tx.now}, time.Time.Compare)
		err = tx.addUnitEvent(after.Key, UnitEvent{Kind: UnitRanHook, At: began, Hook: ran.Hook})
	}
	if after.Workload != before.Workload || before.Failure != nil {
		err = stderrors.Join(err, tx.recordWorkload(after))
	}
	if after.Failure != nil {
		failure := *after.Failure
		failure.Output = failure.Output[max(len(failure.Output)-keptFailureLines, 0):]
		return stderrors.Join(err, tx.addUnitEvent(after.Key, UnitEvent{Kind: UnitFailedHook, At: tx.now, Hook: failure.Hook, Failure: &failure}))
	}
	context, readErr := tx.UnitContext(after.Key)
	if err = stderrors.Join(err, readErr); err != nil || !context.Settled() {
		return err
	}
	return tx.addUnitEvent(after.Key, UnitEvent{Kind: UnitSettled, At: tx.now})
}
