// Package logstore is one controller's share of what is too plentiful for raft:
// the logs that agents sent to it, and when agents were down.
//
// Unlike the replica's state it outlasts a restart, and is lost with its
// controller. A reader asks every controller, and merges the answers.
package logstore

import (
	"context"
	"database/sql"
	stderrors "errors"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/juju/errors"
	"github.com/mattn/go-sqlite3"

	"github.com/muster-ha/muster/internal/core/domain"
)

// fileName holds the format, so that a release with another starts afresh.
const fileName = "logs-1.db"

// A record's position is the size of its model's records up to its own.
const schema = `
CREATE TABLE IF NOT EXISTS log (
	model TEXT NOT NULL, position INTEGER NOT NULL,
	time INTEGER NOT NULL, entity TEXT NOT NULL, sequence INTEGER NOT NULL,
	level INTEGER NOT NULL, module TEXT NOT NULL, message TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX IF NOT EXISTS log_by_arrival ON log (model, position);
CREATE UNIQUE INDEX IF NOT EXISTS log_by_time ON log (model, time, entity, sequence);
CREATE TABLE IF NOT EXISTS presence (
	model TEXT NOT NULL, machine TEXT NOT NULL, time INTEGER NOT NULL, down INTEGER NOT NULL,
	PRIMARY KEY (model, machine, time)
) STRICT, WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS budget (only INTEGER PRIMARY KEY, bytes INTEGER NOT NULL) STRICT;`

// Store is safe for concurrent use.
type Store struct {
	db *sql.DB

	// writing is held through each transaction, and mu only to read or set the fields below.
	writing sync.Mutex
	mu      sync.Mutex
	budget  int64
	heads   map[domain.ModelUUID]int64
}

// Open opens the store in dir. A new one starts with the given budget.
func Open(dir string, budget int64) (*Store, error) {
	path, err := filepath.Abs(filepath.Join(dir, fileName))
	if err != nil {
		return nil, err
	}
	// SQLite gives its other files the mode of this one.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	options := url.Values{
		"_journal_mode": {"WAL"}, "_synchronous": {"NORMAL"}, "_auto_vacuum": {"full"}, "_busy_timeout": {"10000"}, "_stmt_cache_size": {"16"},
	}
	db, err := sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(4)
	s := &Store{db: db, heads: map[domain.ModelUUID]int64{}}
	if err := s.load(budget); err != nil {
		return nil, stderrors.Join(errors.Annotatef(err, "opening %s", path), db.Close())
	}
	return s, nil
}

func (s *Store) load(budget int64) error {
	if _, err := s.db.Exec(schema+`INSERT OR IGNORE INTO budget VALUES (0, ?)`, budget); err != nil {
		return err
	}
	if err := s.db.QueryRow(`SELECT bytes FROM budget`).Scan(&s.budget); err != nil {
		return err
	}
	return s.each(context.Background(), func(rows *sql.Rows) error {
		var model domain.ModelUUID
		var head int64
		err := rows.Scan(&model, &head)
		s.heads[model] = head
		return err
	}, `SELECT model, max(position) FROM log GROUP BY model`)
}

// Close closes the store, and keeps its content.
func (s *Store) Close() error { return s.db.Close() }

// IsDamage reports whether an error means that the store must be erased.
func IsDamage(err error) bool {
	failure, ok := stderrors.AsType[sqlite3.Error](err)
	return ok && (failure.Code == sqlite3.ErrCorrupt || failure.Code == sqlite3.ErrNotADB)
}

// Erase deletes the closed store in dir.
func Erase(dir string) error {
	path := filepath.Join(dir, fileName)
	return stderrors.Join(os.RemoveAll(path+"-wal"), os.RemoveAll(path+"-shm"), os.RemoveAll(path))
}

// Budget returns how many bytes of logs are kept for each model.
func (s *Store) Budget() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.budget
}

// Models returns the models that have logs.
func (s *Store) Models() []domain.ModelUUID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.heads))
}

func (s *Store) head(model domain.ModelUUID) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heads[model]
}

// Cleanup is what keeps a store in step with the cluster.
type Cleanup struct {
	// Budget is zero to leave it as it is.
	Budget       int64
	GoneModels   []domain.ModelUUID
	GoneMachines []domain.MachineKey
}

// Any reports whether there is anything to do.
func (c Cleanup) Any() bool { return c.Budget > 0 || len(c.GoneModels)+len(c.GoneMachines) > 0 }

// Clean carries out a cleanup, and gives the freed space back to the file system.
func (s *Store) Clean(cleanup Cleanup) error {
	err := s.write(func(tx *sql.Tx) (err error) {
		exec := func(statement string, args ...any) {
			if err == nil {
				_, err = tx.Exec(statement, args...)
			}
		}
		for _, model := range cleanup.GoneModels {
			exec(`DELETE FROM log WHERE model = ?`, model)
		}
		for _, machine := range cleanup.GoneMachines {
			exec(`DELETE FROM presence WHERE model = ? AND machine = ?`, machine.Model, machine.ID)
		}
		if cleanup.Budget > 0 {
			exec(`UPDATE budget SET bytes = ?`, cleanup.Budget)
			for _, model := range s.Models() {
				exec(pruneLog, model, s.head(model)-cleanup.Budget)
			}
		}
		return err
	}, func() {
		if cleanup.Budget > 0 {
			s.budget = cleanup.Budget
		}
		for _, model := range cleanup.GoneModels {
			delete(s.heads, model)
		}
	})
	if err == nil {
		_, err = s.db.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
	}
	return err
}

// write runs a transaction, and then committed with mu held.
func (s *Store) write(change func(*sql.Tx) error, committed func()) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	tx, err := s.db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := change(tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	committed()
	return nil
}

func (s *Store) each(ctx context.Context, visit func(*sql.Rows) error, query string, args ...any) error {
	rows, err := s.db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
