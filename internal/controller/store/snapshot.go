package store

import (
	"context"
	"database/sql"
	stderrors "errors"
	"io"
	"os"

	"github.com/juju/errors"
	"github.com/mattn/go-sqlite3"
)

// Snapshot is the state as it was at one index, while the store moves on.
type Snapshot struct {
	dir    string
	pinned *transaction
	index  uint64
}

// Snapshot pins the present state. The caller must close it.
func (s *Store) Snapshot(ctx context.Context) (*Snapshot, error) {
	pinned, err := begin(ctx, s.readers)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{dir: s.dir, pinned: pinned}
	// A transaction pins nothing until it has read.
	if snapshot.index, err = (Reader{sql: pinned}).Index(); err != nil {
		return nil, stderrors.Join(err, snapshot.Close())
	}
	return snapshot, nil
}

// Index returns the last entry that the snapshot includes.
func (s *Snapshot) Index() uint64 { return s.index }

// WriteTo writes the snapshot as a SQLite database file.
func (s *Snapshot) WriteTo(w io.Writer) (written int64, err error) {
	err = s.withCopy(func(file *os.File) (err error) {
		written, err = io.Copy(w, file)
		return err
	})
	return written, err
}

// withCopy calls use with a temporary database file that holds the snapshot.
func (s *Snapshot) withCopy(use func(*os.File) error) error {
	scratch, err := os.CreateTemp(s.dir, "snapshot-*")
	if err != nil {
		return err
	}
	defer discard(scratch)
	db, err := openDatabase(scratch.Name(), "OFF", 1)
	if err != nil {
		return err
	}
	err = withConnection(db, func(to *sql.Conn) error { return copyDatabase(to, s.pinned.connection) })
	if err == nil {
		err = checkPages(db)
	}
	if err := stderrors.Join(err, db.Close()); err != nil {
		return errors.Annotate(err, "copying the state")
	}
	return use(scratch)
}

// checkPages keeps damage to the working database, which a restart would
// repair, from reaching a snapshot or a backup, where it would last.
func checkPages(db *sql.DB) error {
	var verdict string
	if err := db.QueryRow(`PRAGMA quick_check(1)`).Scan(&verdict); err != nil || verdict == "ok" {
		return err
	}
	return errors.Errorf("the database is damaged: %s", verdict)
}

// Export calls use with a view of the present state, and the path of a
// database file that holds the very same. The file is gone afterwards.
func (s *Store) Export(ctx context.Context, use func(view Reader, path string) error) error {
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = snapshot.Close() }()
	return snapshot.withCopy(func(file *os.File) error { return use(Reader{sql: snapshot.pinned}, file.Name()) })
}

// Close unpins the state.
func (s *Snapshot) Close() error {
	s.pinned.end()
	return nil
}

// Restore replaces the whole state with a snapshot's, at the snapshot's format.
func (s *Store) Restore(snapshot io.Reader) error {
	scratch, err := os.CreateTemp(s.dir, "restore-*")
	if err != nil {
		return err
	}
	defer discard(scratch)
	if _, err := io.Copy(scratch, snapshot); err != nil {
		return errors.Annotate(err, "reading the snapshot")
	}
	db, err := openDatabase(scratch.Name(), "OFF", 1)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	if err := migrate(db); err != nil {
		return err
	}

	s.writing.Lock()
	defer s.writing.Unlock()
	err = withConnection(db, func(from *sql.Conn) error {
		return withConnection(s.writer, func(to *sql.Conn) error { return copyDatabase(to, from) })
	})
	if err != nil {
		return errors.Annotate(err, "loading the snapshot")
	}
	index, err := Read(context.Background(), s, Reader.Index)
	if err != nil {
		return err
	}
	s.applied.Set(index)
	s.watches.reset()
	return nil
}

func discard(scratch *os.File) {
	_ = scratch.Close()
	_ = os.Remove(scratch.Name())
}

func withConnection(db *sql.DB, use func(*sql.Conn) error) error {
	connection, err := db.Conn(context.Background())
	if err != nil {
		return err
	}
	return stderrors.Join(use(connection), connection.Close())
}

func copyDatabase(to, from *sql.Conn) error {
	return to.Raw(func(destination any) error {
		return from.Raw(func(source any) error {
			backup, err := destination.(*sqlite3.SQLiteConn).Backup("main", source.(*sqlite3.SQLiteConn), "main")
			if err != nil {
				return err
			}
			done, err := backup.Step(-1)
			if err == nil && !done {
				err = errors.New("the database is locked")
			}
			return stderrors.Join(err, backup.Finish())
		})
	})
}
