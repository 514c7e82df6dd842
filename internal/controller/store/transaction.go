package store

import (
	"context"
	"database/sql"
	stderrors "errors"
)

// transaction stands in for sql.Tx, which starts a goroutine for each query.
// Statements are short, so none can be cancelled.
//
// It remembers its first storage error, and then writes and commits nothing. So
// no command can hide one, by dropping it or by joining it to a refusal.
type transaction struct {
	connection *sql.Conn
	committed  bool
	failed     error
}

// fail records a storage error, unless it is nil, and returns it.
func (t *transaction) fail(err error) error {
	if t.failed == nil {
		t.failed = err
	}
	return err
}

// begin waits for a connection no longer than ctx allows. The caller must end the transaction.
func begin(ctx context.Context, db *sql.DB) (*transaction, error) {
	connection, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	t := &transaction{connection: connection}
	if _, err := t.Exec(`BEGIN`); err != nil {
		return nil, stderrors.Join(err, connection.Close())
	}
	return t, nil
}

func (t *transaction) Exec(statement string, args ...any) (sql.Result, error) {
	if t.failed != nil {
		return nil, t.failed
	}
	result, err := t.connection.ExecContext(context.Background(), statement, args...)
	return result, t.fail(err)
}

func (t *transaction) Query(query string, args ...any) (*sql.Rows, error) {
	rows, err := t.connection.QueryContext(context.Background(), query, args...)
	return rows, t.fail(err)
}

func (t *transaction) commit() error {
	_, err := t.Exec(`COMMIT`)
	t.committed = err == nil
	return err
}

// end undoes whatever has not been committed.
func (t *transaction) end() {
	if !t.committed {
		// It fails if SQLite has already rolled back, as on a full disk.
		_, _ = t.connection.ExecContext(context.Background(), `ROLLBACK`)
	}
	_ = t.connection.Close()
}
