package probe

import (
	"database/sql"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"testing"

	// The driver registers itself.
	_ "github.com/mattn/go-sqlite3"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// ReplicaDir returns the folder of a controller's log, snapshots and state.
func ReplicaDir(node harness.Node) string { return filepath.Join(node.Dir, "replica") }

func openState(node harness.Node, options string) (*sql.DB, error) {
	path := filepath.Join(ReplicaDir(node), "state", "state.db")
	return sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String())
}

// OpenState opens a controller's own state database, to read. The agent makes a
// new one at each start.
func OpenState(node harness.Node) (*sql.DB, error) { return openState(node, "mode=ro") }

// WaitForSameState waits until every row of every table is alike on the nodes.
func WaitForSameState(t testing.TB, nodes ...harness.Node) {
	t.Helper()
	harness.Eventually(t, "the replicas to be identical", func() error {
		first, err := dump(nodes[0])
		if err != nil || len(first) == 0 {
			return fmt.Errorf("%s has no state: %v", nodes[0].Dir, err)
		}
		for _, node := range nodes[1:] {
			other, err := dump(node)
			if err != nil {
				return err
			}
			for table, rows := range first {
				// The rows hold keys, so they are not printed.
				if !slices.Equal(rows, other[table]) || len(first) != len(other) {
					return fmt.Errorf("table %s differs between %s and %s", table, nodes[0].Dir, node.Dir)
				}
			}
		}
		return nil
	})
}

func dump(node harness.Node) (map[string][]string, error) {
	db, err := OpenState(node)
	if err != nil {
		return nil, err
	}
	defer func() { _ = db.Close() }()
	tx, err := db.Begin()
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	names, err := sortedRows(tx, `SELECT name FROM sqlite_schema WHERE type = 'table'`)
	if err != nil {
		return nil, err
	}
	tables := map[string][]string{}
	for _, quoted := range names {
		if tables[quoted], err = sortedRows(tx, `SELECT * FROM `+quoted); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// sortedRows returns each row as its values, in double quotes.
func sortedRows(tx *sql.Tx, query string) ([]string, error) {
	rows, err := tx.Query(query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values := make([]any, len(columns))
	for i := range values {
		values[i] = new(sql.NullString)
	}
	var lines []string
	for rows.Next() {
		if err := rows.Scan(values...); err != nil {
			return nil, err
		}
		line := ""
		for _, value := range values {
			line += fmt.Sprintf("%q", value.(*sql.NullString).String)
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines, rows.Err()
}
