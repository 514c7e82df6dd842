package store

import (
	"context"
	"database/sql"
	"errors"
)

// querier is a SQLite transaction.
type querier interface {
	Exec(statement string, args ...any) (sql.Result, error)
	Query(query string, args ...any) (*sql.Rows, error)
	QueryRow(query string, args ...any) *sql.Row
}

// transaction stands in for sql.Tx, which starts a goroutine for each query.
// Statements are short, so none can be cancelled.
type transaction struct {
	connection *sql.Conn
	committed  bool
}

// begin waits for a connection no longer than ctx allows. The caller must end the transaction.
func begin(ctx context.Context, db *sql.DB) (*transaction, error) {
	connection, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	t := &transaction{connection: connection}
	if _, err := t.Exec(`BEGIN`); err != nil {
		return nil, errors.Join(err, connection.Close())
	}
	return t, nil
}

func (t *transaction) Exec(statement string, args ...any) (sql.Result, error) {
	return t.connection.ExecContext(context.Background(), statement, args...)
}

func (t *transaction) Query(query string, args ...any) (*sql.Rows, error) {
	return t.connection.QueryContext(context.Background(), query, args...)
}

func (t *transaction) QueryRow(query string, args ...any) *sql.Row {
	return t.connection.QueryRowContext(context.Background(), query, args...)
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
		_, _ = t.Exec(`ROLLBACK`)
	}
	_ = t.connection.Close()
}
