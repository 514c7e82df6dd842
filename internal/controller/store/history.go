package store

import (
	"database/sql"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// A machine keeps at least keptSnapshots, and is pruned when it has prunedSnapshots more.
const (
	keptSnapshots   = 64
	prunedSnapshots = 16
)

// StatusSnapshot is a machine as it was after a change. It has only what statuses are
// derived from, and only the last of its attempts.
type StatusSnapshot struct {
	At time.Time
	domain.Provisioning
}

func (tx *tx) recordSnapshots(changes []change) error {
	var last domain.MachineKey
	for _, change := range changes {
		if change.topic == AnyProvisioning() && change.machine != last {
			last = change.machine
			if err := tx.recordSnapshot(last); err != nil {
				return err
			}
		}
	}
	return nil
}

// recordSnapshot adds a row to the status history, unless it would repeat the last.
func (tx *tx) recordSnapshot(key domain.MachineKey) error {
	var machine, attempt []byte
	var number int
	var before string
	err := tx.each(into(&machine, &attempt, &number, &before), `SELECT record,
		coalesce((SELECT record FROM attempt WHERE model = ?1 AND machine = ?2 ORDER BY number DESC), '{}'),
		coalesce((SELECT number FROM moment WHERE model = ?1 AND machine = ?2 ORDER BY number DESC), 0) + 1,
		coalesce((SELECT facts FROM moment WHERE model = ?1 AND machine = ?2 ORDER BY number DESC), '')
		FROM machine WHERE model = ?1 AND id = ?2`, key.Model, key.ID)
	if err != nil || machine == nil {
		return err
	}
	now, changed, err := tx.encodeSnapshot(machine, attempt, before)
	if err != nil || !changed {
		return err
	}
	err = tx.exec(`INSERT INTO moment (model, machine, number, at, facts) VALUES (?, ?, ?, ?, ?)`, key.Model, key.ID, number, tx.now.UnixMicro(), now)
	if err != nil || number <= keptSnapshots || number%prunedSnapshots != 0 {
		return err
	}
	return tx.exec(`DELETE FROM moment WHERE model = ? AND machine = ? AND number <= ?`, key.Model, key.ID, number-keptSnapshots)
}

// StatusSnapshots returns what is kept of a machine's status history, oldest first.
func (r Reader) StatusSnapshots(key domain.MachineKey) ([]StatusSnapshot, error) {
	machine, err := r.Machine(key)
	if err != nil {
		return nil, err
	}
	added := func(at time.Time) StatusSnapshot {
		return StatusSnapshot{at, domain.Provisioning{Key: key, Machine: &domain.Machine{Key: key, Life: domain.Alive, Since: at}}}
	}
	var snapshots []StatusSnapshot
	err = r.each(func(rows *sql.Rows) error {
		var number, at int64
		var encoded sql.RawBytes
		if err := rows.Scan(&number, &at, &encoded); err != nil {
			return err
		}
		snapshot, err := decodeSnapshot(key, encoded)
		if err != nil {
			return err
		}
		snapshot.At = time.UnixMicro(at).UTC()
		if since := snapshot.Machine.Since.Truncate(time.Microsecond); number == 1 && since.Before(snapshot.At) && !snapshot.Machine.Started() {
			snapshots = append(snapshots, added(since))
		}
		snapshots = append(snapshots, snapshot)
		return nil
	}, `SELECT number, at, facts FROM moment WHERE model = ? AND machine = ? ORDER BY number`, key.Model, key.ID)
	if err != nil || len(snapshots) > 0 {
		return snapshots, err
	}
	present, err := r.Provisioning(key)
	return []StatusSnapshot{{machine.Since, present}}, err
}
