package store

import (
	"database/sql"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Counts is computed in SQL, so that a scrape of the metrics decodes no records.
func (r Reader) Counts() (domain.Counts, error) {
	counts := domain.Counts{Machines: map[domain.Stage]int{}, Obstacles: map[domain.FailureKind]int{}, Attempts: map[domain.Phase]int{}}
	err := r.each(func(rows *sql.Rows) error {
		var stage domain.Stage
		var obstacle domain.FailureKind
		var count int
		err := rows.Scan(&stage, &obstacle, &count)
		counts.Machines[stage] += count
		if obstacle != "" && (stage == domain.StagePending || stage == domain.StageFailed) {
			counts.Obstacles[obstacle] += count
		}
		return err
	}, `SELECT CASE
			WHEN life != ?1 THEN ?2
			WHEN json_type(record, '$.agent') IS NOT NULL THEN ?3
			WHEN record ->> '$.halted' OR record ->> '$.held' THEN ?4
			ELSE ?5
		END, coalesce(record ->> '$.obstacle.kind', ''), count(*) FROM machine GROUP BY 1, 2`,
		domain.Alive, domain.StageRemoving, domain.StageStarted, domain.StageFailed, domain.StagePending)
	if err != nil {
		return counts, err
	}
	return counts, r.each(func(rows *sql.Rows) error {
		var phase domain.Phase
		var count int
		err := rows.Scan(&phase, &count)
		counts.Attempts[phase] = count
		return err
	}, `SELECT phase, count(*) FROM attempt GROUP BY 1`)
}

// StartedIDs returns the alive machines of each model whose agents have ever started.
func (r Reader) StartedIDs() (map[domain.ModelUUID][]domain.MachineID, error) {
	keys, err := r.keys(`SELECT model, id FROM machine WHERE life = ? AND json_type(record, '$.agent') IS NOT NULL`, domain.Alive)
	started := map[domain.ModelUUID][]domain.MachineID{}
	for _, key := range keys {
		started[key.Model] = append(started[key.Model], key.ID)
	}
	return started, err
}
