package store

import (
	"database/sql"

	"github.com/muster-ha/muster/internal/domain"
)

// Census counts in SQL, so that a scrape decodes no records.
func (r Reader) Census() (census domain.Census, err error) {
	census.Machines, err = countBy[domain.Stage](r, `SELECT CASE
			WHEN life != ?1 THEN ?2
			WHEN record -> '$.agent' IS NOT NULL THEN ?3
			WHEN record ->> '$.halted' OR record ->> '$.held' THEN ?4
			ELSE ?5
		END, count(*) FROM machine GROUP BY 1`,
		domain.Alive, domain.StageRemoving, domain.StageStarted, domain.StageFailed, domain.StagePending)
	if err != nil {
		return census, err
	}
	census.Obstacles, err = countBy[domain.FailureKind](r, `SELECT record ->> '$.obstacle.kind' AS kind, count(*) FROM machine
		WHERE life = ? AND kind != '' AND record -> '$.agent' IS NULL GROUP BY 1`, domain.Alive)
	if err != nil {
		return census, err
	}
	census.Attempts, err = countBy[domain.Phase](r, `SELECT phase, count(*) FROM attempt GROUP BY 1`)
	return census, err
}

// StartedIDs returns the alive machines of each model whose agents have ever started.
func (r Reader) StartedIDs() (map[domain.ModelUUID][]domain.MachineID, error) {
	started := map[domain.ModelUUID][]domain.MachineID{}
	err := r.each(func(rows *sql.Rows) error {
		var key domain.MachineKey
		err := rows.Scan(&key.Model, &key.ID)
		started[key.Model] = append(started[key.Model], key.ID)
		return err
	}, `SELECT model, id FROM machine WHERE life = ? AND record -> '$.agent' IS NOT NULL`, domain.Alive)
	return started, err
}

// countBy reads rows of a key and a count.
func countBy[Key ~string](r Reader, query string, args ...any) (map[Key]int, error) {
	counts := map[Key]int{}
	err := r.each(func(rows *sql.Rows) error {
		var key Key
		var count int
		err := rows.Scan(&key, &count)
		counts[key] = count
		return err
	}, query, args...)
	return counts, err
}
