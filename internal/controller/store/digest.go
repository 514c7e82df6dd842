package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

// comparedTables lists each table with the columns of its key. It leaves out
// audit and request: no decision about a machine reads them, and they hold the
// wording of refusals, which may change from one release to the next.
const comparedTables = `SELECT json_object('name', name,
		'key', (SELECT group_concat('"' || name || '"') FROM (SELECT name FROM pragma_table_info(t.name) WHERE pk ORDER BY pk)))
	FROM sqlite_schema t WHERE type = 'table' AND name NOT IN ('audit', 'request') AND name NOT LIKE 'sqlite%' ORDER BY name`

// Digest returns a hash of the rows. Replicas that have applied the same
// entries have the same one, however their files are laid out.
func (s *Snapshot) Digest(ctx context.Context) (domain.Digest, error) {
	r := Reader{sql: s.pinned}
	tables, err := records[struct{ Name, Key string }](r, comparedTables)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	for _, table := range tables {
		fmt.Fprintln(sum, table.Name)
		if err := r.hashRows(ctx, sum, fmt.Sprintf(`SELECT * FROM "%s" ORDER BY %s`, table.Name, table.Key)); err != nil {
			return "", errors.Annotatef(err, "reading table %s", table.Name)
		}
	}
	return domain.Digest(hex.EncodeToString(sum.Sum(nil))), nil
}

func (r Reader) hashRows(ctx context.Context, sum hash.Hash, query string) error {
	var values []any
	var length [4]byte
	return r.each(func(rows *sql.Rows) error {
		if values == nil {
			columns, err := rows.Columns()
			if err != nil {
				return err
			}
			for range columns {
				values = append(values, new(sql.RawBytes))
			}
		}
		if err := rows.Scan(values...); err != nil {
			return err
		}
		for _, value := range values {
			content := *value.(*sql.RawBytes)
			binary.BigEndian.PutUint32(length[:], uint32(len(content)))
			sum.Write(length[:])
			sum.Write(content)
		}
		return ctx.Err()
	}, query)
}
