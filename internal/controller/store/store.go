// Package store is the cluster's state machine: a SQLite database that changes
// only by applying raft's log, one typed command after another.
//
// The database is disposable. It is rebuilt from the log and snapshots at each
// start, and so is never synced. A command reads nothing but itself and the
// tables, so every replica comes to the same result. A [domain.Refusal] is such
// a result; any other error means that this replica must stop.
package store

import (
	"context"
	"database/sql"
	stderrors "errors"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/juju/errors"
	_ "github.com/mattn/go-sqlite3" // The driver registers itself.

	"github.com/muster-ha/muster/internal/base/notify"
)

const maxReaders = 6

// Store is one replica of the state.
type Store struct {
	dir     string
	readers *sql.DB
	watches watchHub
	applied notify.Value[uint64]

	writing sync.Mutex
	writer  *sql.DB
}

// Open returns an empty store in dir, whose former content it deletes.
func Open(dir string) (*Store, error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "state.db")
	// SQLite gives its other files the mode of this one.
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return nil, err
	}
	writer, err := openDatabase(path, "WAL", 1)
	if err != nil {
		return nil, err
	}
	if err := migrate(writer); err != nil {
		return nil, stderrors.Join(err, writer.Close())
	}
	readers, err := openDatabase(path, "WAL", maxReaders)
	if err != nil {
		return nil, stderrors.Join(err, writer.Close())
	}
	return &Store{dir: dir, writer: writer, readers: readers, watches: watchHub{byTopic: map[Topic]map[*Watch]struct{}{}}}, nil
}

func openDatabase(path, journal string, connections int) (*sql.DB, error) {
	options := url.Values{
		"_journal_mode": {journal},
		"_synchronous":  {"OFF"},
		"_foreign_keys": {"on"},
		// A removed secret would otherwise stay in free pages, which snapshots and backups copy.
		"_secure_delete":   {"on"},
		"_busy_timeout":    {"30000"},
		"_stmt_cache_size": {"128"},
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, errors.Annotatef(err, "opening %s", path)
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db, nil
}

// Close closes the database and deletes it.
func (s *Store) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return stderrors.Join(s.readers.Close(), s.writer.Close(), os.RemoveAll(s.dir))
}

// Applied returns the index of the last entry applied, and a channel that
// closes when there is a later one.
func (s *Store) Applied() (uint64, <-chan struct{}) { return s.applied.Get() }

// View calls read with a consistent view of this replica, which may be behind
// the leader's.
func (s *Store) View(ctx context.Context, read func(Reader) error) error {
	transaction, err := begin(ctx, s.readers)
	if err != nil {
		return err
	}
	defer transaction.end()
	return read(Reader{sql: transaction})
}

// Read is View for a function that returns a value, such as Reader.Cluster.
func Read[T any](ctx context.Context, s *Store, read func(Reader) (T, error)) (T, error) {
	var value T
	err := s.View(ctx, func(r Reader) (err error) {
		value, err = read(r)
		return err
	})
	return value, err
}
