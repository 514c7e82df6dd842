package store

import (
	"database/sql"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

// A machine keeps at least keptMoments, and is pruned when it has prunedMoments more.
const (
	keptMoments   = 64
	prunedMoments = 16
)

// Moment is a machine as it was after a change. It has only what statuses are
// derived from, and only the last of its attempts.
type Moment struct {
	At time.Time
	domain.Provisioning
}

func (tx *tx) keepMoments(changes []change) error {
	var last domain.MachineKey
	for _, change := range changes {
		if change.topic == AnyProvisioning() && change.machine != last {
			last = change.machine
			if err := tx.keepMoment(last); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepMoment adds a row only if a fact has changed.
func (tx *tx) keepMoment(key domain.MachineKey) error {
	var machine, attempt []byte
	var number int
	var before string
	err := tx.sql.QueryRow(`SELECT record,
		coalesce((SELECT record FROM attempt WHERE model = ?1 AND machine = ?2 ORDER BY number DESC), '{}'),
		coalesce((SELECT number FROM moment WHERE model = ?1 AND machine = ?2 ORDER BY number DESC), 0) + 1,
		coalesce((SELECT facts FROM moment WHERE model = ?1 AND machine = ?2 ORDER BY number DESC), '')
		FROM machine WHERE model = ?1 AND id = ?2`, key.Model, key.ID).Scan(&machine, &attempt, &number, &before)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	now, changed, err := tx.encodeFacts(machine, attempt, before)
	if err != nil || !changed {
		return err
	}
	err = tx.exec(`INSERT INTO moment (model, machine, number, at, facts) VALUES (?, ?, ?, ?, ?)`, key.Model, key.ID, number, tx.now.UnixMicro(), now)
	if err != nil || number <= keptMoments || number%prunedMoments != 0 {
		return err
	}
	return tx.exec(`DELETE FROM moment WHERE model = ? AND machine = ? AND number <= ?`, key.Model, key.ID, number-keptMoments)
}

// Moments returns what is kept of a machine's past, oldest first.
func (r Reader) Moments(key domain.MachineKey) ([]Moment, error) {
	machine, err := r.Machine(key)
	if err != nil {
		return nil, err
	}
	added := func(at time.Time) Moment {
		return Moment{at, domain.Provisioning{Key: key, Machine: &domain.Machine{Key: key, Life: domain.Alive, Since: at}}}
	}
	var moments []Moment
	err = r.each(func(rows *sql.Rows) error {
		var number, at int64
		var encoded sql.RawBytes
		if err := rows.Scan(&number, &at, &encoded); err != nil {
			return err
		}
		moment, err := decodeMoment(key, encoded)
		if err != nil {
			return err
		}
		moment.At = time.UnixMicro(at).UTC()
		if since := moment.Machine.Since.Truncate(time.Microsecond); number == 1 && since.Before(moment.At) && !moment.Machine.Started() {
			moments = append(moments, added(since))
		}
		moments = append(moments, moment)
		return nil
	}, `SELECT number, at, facts FROM moment WHERE model = ? AND machine = ? ORDER BY number`, key.Model, key.ID)
	if err != nil || len(moments) > 0 {
		return moments, err
	}
	present, err := r.Provisioning(key)
	return []Moment{{machine.Since, present}}, err
}

// Running returns the machines whose agents have started, and are not dead.
func (r Reader) Running() ([]domain.MachineKey, error) {
	var keys []domain.MachineKey
	err := r.each(func(rows *sql.Rows) error {
		var key domain.MachineKey
		err := rows.Scan(&key.Model, &key.ID)
		keys = append(keys, key)
		return err
	}, `SELECT model, id FROM machine WHERE life != ? AND record -> '$.agent' IS NOT NULL`, domain.Dead)
	return keys, err
}
