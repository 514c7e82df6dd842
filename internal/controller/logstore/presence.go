package logstore

import (
	"context"
	"database/sql"
	"time"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
)

// keptChanges is how many changes of presence a machine keeps.
const keptChanges = 64

// RecordChanges stores changes, in one transaction however many they are.
func (s *Store) RecordChanges(changes []presence.Change) error {
	return s.write(func(tx *sql.Tx) error {
		for _, c := range changes {
			if _, err := tx.Exec(`REPLACE INTO presence VALUES (?, ?, ?, ?)`, c.Machine.Model, c.Machine.ID, c.At.UnixNano(), c.Down); err != nil {
				return err
			}
			_, err := tx.Exec(`DELETE FROM presence WHERE model = ?1 AND machine = ?2 AND time <=
				(SELECT time FROM presence WHERE model = ?1 AND machine = ?2 ORDER BY time DESC LIMIT 1 OFFSET ?3)`, c.Machine.Model, c.Machine.ID, keptChanges)
			if err != nil {
				return err
			}
		}
		return nil
	}, func() {})
}

// Changes returns one machine's changes.
func (s *Store) Changes(ctx context.Context, machine domain.MachineKey) ([]presence.Change, error) {
	return s.changes(ctx, `SELECT model, machine, time, down FROM presence WHERE model = ? AND machine = ?`, machine.Model, machine.ID)
}

// Latest returns the last change of each machine that has had one.
func (s *Store) Latest(ctx context.Context) ([]presence.Change, error) {
	// Beside max, SQLite takes the other columns from the same row.
	return s.changes(ctx, `SELECT model, machine, max(time), down FROM presence GROUP BY model, machine`)
}

func (s *Store) changes(ctx context.Context, query string, args ...any) (changes []presence.Change, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error {
		var change presence.Change
		var at int64
		err := rows.Scan(&change.Machine.Model, &change.Machine.ID, &at, &change.Down)
		change.At = time.Unix(0, at).UTC()
		changes = append(changes, change)
		return err
	}, query, args...)
	return changes, err
}
