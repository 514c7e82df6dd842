package store

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

const (
	// auditPruneEvery is how many bytes are added between prunings.
	auditPruneEvery = 64 << 10
	maxDetailLength = 256
	// unsetAuditLogSize is part of the format: replicas of different releases must prune alike.
	unsetAuditLogSize = 16 << 20
)

// AuditAction is what a user did, as the audit log shows it. It holds no secret.
type AuditAction struct {
	// Action is the name of the user's command, such as "add-machine".
	Action   string             `json:"action"`
	Model    domain.ModelUUID   `json:"-"`
	Machines []domain.MachineID `json:"machines,omitempty"`
	// Applications and Units need format 2.
	Applications []domain.ApplicationName `json:"applications,omitempty"`
	Units        []domain.UnitName        `json:"units,omitempty"`
	Details      map[string]string        `json:"details,omitempty"`
}

// AuditEntry is one entry of the audit log.
type AuditEntry struct {
	// Position grows from each entry to the next.
	Position int64           `json:"-"`
	At       time.Time       `json:"at"`
	User     domain.UserName `json:"user"`
	AuditAction
	// ModelName is what the model was called, since the entry may outlive it.
	ModelName string          `json:"-"`
	Refusal   *domain.Refusal `json:"refusal,omitempty"`
}

// Audit records an action that changes no state, such as exec or ssh.
type Audit struct {
	AuditAction
	Model domain.ModelUUID `json:"model,omitempty"`
	// Refusal, from format 2, is why the action was not allowed. The command is then refused with it.
	Refusal string `json:"refusal,omitempty"`
}

func (c Audit) apply(tx *tx) (Done, error) {
	if c.Refusal == "" || !tx.atFormat(2) {
		return Done{}, nil
	}
	return Done{}, domain.Conflictf("%s", c.Refusal)
}

// recordHistory adds to the audit log and the status history. It follows each command
// that is carried out or refused, but not its repeats.
func (tx *tx) recordHistory(envelope Envelope, outcome Outcome, changes []change) error {
	if envelope.User != "" {
		if err := tx.audit(envelope, outcome); err != nil {
			return err
		}
	}
	// A new machine's own record says all that there is to say.
	if envelope.Kind == KindOf(AddMachines{}) {
		return nil
	}
	return tx.recordSnapshots(changes)
}

const insertAudit = `INSERT INTO audit (position, model, record)
	SELECT coalesce((SELECT max(position) FROM audit), 0) + ?1, coalesce((SELECT name FROM model WHERE uuid = ?2), ''), ?3
	WHERE ?4 OR (SELECT record ->> '$.config."` + config.AuditingKey + `"' FROM singleton WHERE name = '` + string(clusterRecord) + `') IS NOT 'false'`

func (tx *tx) audit(envelope Envelope, outcome Outcome) error {
	format, err := tx.Format()
	if err != nil {
		return err
	}
	action := envelope.Kind.definition().audit(envelope.Body, outcome.Result, format)
	if format < 2 {
		action.Applications, action.Units = nil, nil
	}
	for name, value := range action.Details {
		if len(value) > maxDetailLength {
			action.Details[name] = fmt.Sprintf("%s... (%d bytes)", strings.ToValidUTF8(value[:maxDetailLength], ""), len(value))
		}
	}
	entries := []AuditEntry{{At: tx.now, User: envelope.User, AuditAction: action, Refusal: outcome.Refusal}}
	if format >= 2 && envelope.Kind == KindOf(RetryProvisioning{}) {
		if entries, err = retryEntries(entries[0], envelope, outcome); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if err := tx.addAuditEntry(entry); err != nil {
			return err
		}
	}
	return nil
}

func (tx *tx) addAuditEntry(entry AuditEntry) error {
	stored := struct {
		AuditEntry
		// A name may pass to another team's model.
		UUID domain.ModelUUID `json:"model-uuid,omitempty"`
	}{AuditEntry: entry}
	if tx.atFormat(2) {
		stored.UUID = entry.Model
	}
	record, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	_, always := entry.Details[config.AuditingKey]
	size := int64(len(record))
	inserted, err := tx.sql.Exec(insertAudit, size, entry.Model, string(record), always)
	if err != nil {
		return err
	}
	if count, err := inserted.RowsAffected(); err != nil || count == 0 {
		return err
	}
	tx.noteChange(Topic{subject: auditSubject, model: entry.Model})
	position, err := inserted.LastInsertId()
	if err != nil || position/auditPruneEvery == (position-size)/auditPruneEvery {
		return err
	}
	cluster, err := tx.Cluster()
	if err != nil {
		return err
	}
	limit, set := cluster.Config.AuditLogSize()
	if !set {
		limit = unsetAuditLogSize
	}
	if position > limit {
		tx.noteChange(Topic{subject: auditPrunedSubject})
	}
	return tx.exec(`DELETE FROM audit WHERE position <= ?`, position-limit)
}

// AuditQuery picks entries of the audit log. A zero field matches any.
type AuditQuery struct {
	User      domain.UserName
	ModelName string
	// Models, unless it is nil, leaves only the entries about these. Those of format 1 are about none.
	Models  *[]domain.ModelUUID
	Machine domain.MachineID
	// Application is an application, which matches its units too, or a unit.
	Application string
	Action      string
	// Since is included, and Until is not.
	Since, Until time.Time
	// Before is a position.
	Before int64
}

// AuditLog returns up to limit entries, newest first.
func (r Reader) AuditLog(q AuditQuery, limit int) (entries []AuditEntry, err error) {
	if q.Before == 0 {
		q.Before = math.MaxInt64
	}
	models, err := json.Marshal(q.Models)
	if err != nil {
		return nil, err
	}
	millis := func(at time.Time) sql.NullInt64 { return sql.NullInt64{Int64: at.UnixMilli(), Valid: !at.IsZero()} }
	err = r.each(func(rows *sql.Rows) error {
		var entry AuditEntry
		var record sql.RawBytes
		if err := rows.Scan(&entry.Position, &entry.ModelName, &record); err != nil {
			return err
		}
		err := json.Unmarshal(record, &entry)
		entries = append(entries, entry)
		return err
	}, `SELECT position, model, record FROM audit WHERE position < ?1
		AND (?2 = '' OR record ->> '$.user' = ?2)
		AND (?3 = '' OR model = ?3)
		AND (?4 = '' OR ?4 IN (SELECT value FROM json_each(record, '$.machines')))
		AND (?5 = '' OR record ->> '$.action' = ?5)
		AND (?6 IS NULL OR round(unixepoch(record ->> '$.at', 'subsec') * 1000) >= ?6)
		AND (?7 IS NULL OR round(unixepoch(record ->> '$.at', 'subsec') * 1000) < ?7)
		AND (?9 = '' OR ?9 IN (SELECT value FROM json_each(record, '$.applications'))
			OR EXISTS (SELECT 1 FROM json_each(record, '$.units') WHERE value = ?9 OR instr(value, ?9 || '/') = 1))
		AND (?10 = 'null' OR record ->> '$."model-uuid"' IN (SELECT value FROM json_each(?10)))
		ORDER BY position DESC LIMIT ?8`,
		q.Before, q.User, q.ModelName, q.Machine, q.Action, millis(q.Since), millis(q.Until), limit, q.Application, string(models))
	return entries, err
}

// retryEntries splits the audit entry of a RetryProvisioning, which refuses
// machines one by one. There is an entry for those that were retried, if any
// were, and one for each reason why others were not.
func retryEntries(whole AuditEntry, envelope Envelope, outcome Outcome) ([]AuditEntry, error) {
	if outcome.Refusal != nil {
		var command RetryProvisioning
		err := storedjson.Unmarshal(envelope.Body, &command)
		whole.Machines = command.IDs
		return []AuditEntry{whole}, err
	}
	var retries []Retry
	if err := storedjson.Unmarshal(outcome.Result, &retries); err != nil || len(retries) == 0 {
		return []AuditEntry{whole}, err
	}
	var entries []AuditEntry
	byReason := map[string]int{}
	for _, retry := range retries {
		i, seen := byReason[retry.Refusal]
		if !seen {
			entry := whole
			if entry.Machines = nil; retry.Refusal != "" {
				entry.Refusal = &domain.Refusal{Kind: domain.RefusedConflict, Message: retry.Refusal}
			}
			i, byReason[retry.Refusal] = len(entries), len(entries)
			entries = append(entries, entry)
		}
		entries[i].Machines = append(entries[i].Machines, retry.ID)
	}
	return entries, nil
}
