package logstore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// rowOverhead is about what a record takes on disk, beside its text.
	rowOverhead = 200
	pruneEvery  = 64 << 10
	pruneLog    = `DELETE FROM log WHERE model = ? AND position <= ?`
	// tailWindow bounds how much one Tail looks through.
	tailWindow = 8 << 20
)

// Key identifies a record within its model, and orders it, on every controller alike.
type Key struct {
	// Time is in nanoseconds since 1970.
	Time     int64  `json:"time"`
	Entity   Entity `json:"entity"`
	Sequence int64  `json:"sequence"`
}

// Record is one line of an agent's log.
type Record struct {
	Key
	Level   musterv1.LogLevel `json:"level"`
	Module  string            `json:"module"`
	Message string            `json:"message"`
}

// Merge puts several controllers' records in order, each once.
func Merge(newestFirst bool, shares ...[]Record) []Record {
	records := slices.Concat(shares...)
	slices.SortFunc(records, func(a, b Record) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Entity, b.Entity), cmp.Compare(a.Sequence, b.Sequence))
	})
	if newestFirst {
		slices.Reverse(records)
	}
	return slices.CompactFunc(records, func(a, b Record) bool { return a.Key == b.Key })
}

// Batch is records of one model.
type Batch struct {
	Model   domain.ModelUUID `json:"model"`
	Records []Record         `json:"records"`
}

// Append stores the records that are new, and drops the model's earliest
// arrivals that are beyond the budget.
func (s *Store) Append(batch Batch) error {
	var head int64
	return s.write(func(tx *sql.Tx) error {
		before := s.head(batch.Model)
		head = before
		for _, r := range batch.Records {
			position := head + int64(len(r.Message)+len(r.Module)+2*len(r.Entity)+rowOverhead)
			result, err := tx.Exec(`INSERT OR IGNORE INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
				batch.Model, position, r.Time, r.Entity, r.Sequence, r.Level, r.Module, r.Message)
			if err != nil {
				return err
			}
			if added, _ := result.RowsAffected(); added > 0 {
				head = position
			}
		}
		if head/pruneEvery == before/pruneEvery {
			return nil
		}
		_, err := tx.Exec(pruneLog, batch.Model, head-s.Budget())
		return err
	}, func() { s.heads[batch.Model] = head })
}

// Query asks for at most Limit of a model's records.
type Query struct {
	Model  domain.ModelUUID `json:"model"`
	Filter Filter           `json:"filter"`
	Limit  int              `json:"limit"`
	// Position is that of the last answer, and nil if there was none.
	Position *int64 `json:"position,omitempty"`
}

// Answer is records, and the position that the next query is to give.
type Answer struct {
	Records  []Record `json:"records,omitempty"`
	Position int64    `json:"position"`
	More     bool     `json:"more,omitempty"`
}

// PageQuery asks for records in order of key, of those that had arrived at Position.
type PageQuery struct {
	Query
	NewestFirst bool `json:"newest-first,omitempty"`
	After       *Key `json:"after,omitempty"`
}

// Page answers a PageQuery.
func (s *Store) Page(ctx context.Context, q PageQuery) (Answer, error) {
	answer := Answer{Position: s.head(q.Model)}
	if q.Position != nil {
		answer.Position = *q.Position
	}
	beyond, order := ">", "ASC"
	if q.NewestFirst {
		beyond, order = "<", "DESC"
	}
	where, args := q.Filter.sql()
	if q.After != nil {
		where += " AND (time, entity, sequence) " + beyond + " (?, ?, ?)"
		args = append(args, q.After.Time, q.After.Entity, q.After.Sequence)
	}
	var err error
	answer.Records, _, err = s.records(ctx, fmt.Sprintf(`INDEXED BY log_by_time WHERE %[1]s AND model = ? AND position <= ?
		ORDER BY time %[2]s, entity %[2]s, sequence %[2]s LIMIT ?`, where, order), append(args, q.Model, answer.Position, q.Limit))
	answer.More = len(answer.Records) == q.Limit
	return answer, err
}

// TailQuery asks for the records that arrived after Position. Without one, it
// starts at the first that was logged at Since or later.
type TailQuery struct {
	Query
	Since int64 `json:"since"`
}

// Tail answers a TailQuery. It reads no disk unless there are new records.
func (s *Store) Tail(ctx context.Context, q TailQuery) (Answer, error) {
	head := s.head(q.Model)
	var from int64
	switch {
	case q.Position == nil:
		err := s.db.QueryRowContext(ctx, `SELECT coalesce(min(position) - 1, ?) FROM log INDEXED BY log_by_time WHERE model = ? AND time >= ?`,
			head, q.Model, q.Since).Scan(&from)
		if err != nil {
			return Answer{}, err
		}
	case *q.Position <= head:
		// One beyond the head is from a store that has since been erased.
		from = *q.Position
	}
	if from >= head {
		return Answer{Position: head}, nil
	}
	upTo := min(head, max(from, head-s.Budget())+tailWindow)
	where, args := q.Filter.sql()
	records, last, err := s.records(ctx, `INDEXED BY log_by_arrival WHERE `+where+` AND model = ? AND position > ? AND position <= ?
		ORDER BY position LIMIT ?`, append(args, q.Model, from, upTo, q.Limit))
	if len(records) == q.Limit {
		upTo = last
	}
	return Answer{Records: records, Position: upTo, More: upTo < head}, err
}

func (s *Store) records(ctx context.Context, clauses string, args []any) (records []Record, lastPosition int64, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error {
		var r Record
		err := rows.Scan(&lastPosition, &r.Time, &r.Entity, &r.Sequence, &r.Level, &r.Module, &r.Message)
		records = append(records, r)
		return err
	}, `SELECT position, time, entity, sequence, level, module, message FROM log `+clauses, args...)
	return records, lastPosition, err
}
