package store

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster-ha/muster/internal/domain"
)

// A machine keeps at least keptMoments, and is pruned when it has prunedMoments more.
const (
	keptMoments   = 64
	prunedMoments = 16
)

// Moment is a machine as it was after a change. It has only what statuses are
// derived from, and only the last of its attempts.
type Moment struct {
	At time.Time
	domain.Provisioning
}

// fact is one value that a moment keeps: its SQL, over machine m and its last
// attempt a, and where it is read back to.
type fact struct {
	sql  string
	into any
}

// flags are the facts that are no field of a record, as SQL's 0 or 1.
type flags struct{ controller, currentAttempt int }

// facts are stored by position, so a new one goes last.
func facts(m *domain.Machine, a *domain.Attempt, is *flags) []fact {
	ofMachine := func(path string, into any) fact { return fact{"m.record -> '$." + path + "'", into} }
	ofAttempt := func(path string, into any) fact { return fact{"a.record -> '$." + path + "'", into} }
	return []fact{
		{"m.life", &m.Life},
		ofMachine("since", &m.Since),
		{"iif(m.record -> '$.agent' IS NULL, NULL, json_object('version', m.record ->> '$.agent.version'))", &m.Agent},
		ofMachine("failures", &m.Failures),
		ofMachine("halted", &m.Halted),
		ofMachine("obstacle", &m.Obstacle),
		ofMachine("held", &m.Held),
		ofMachine("forced", &m.Forced),
		ofMachine("keep-instance", &m.KeepInstance),
		{"m.controller", &is.controller},
		{"a.claim = m.record ->> '$.claim'", &is.currentAttempt},
		{"a.number", &a.Number},
		{"a.phase", &a.Phase},
		ofAttempt("candidate.ID", &a.Candidate.ID),
		ofAttempt("candidate.Name", &a.Candidate.Name),
		ofAttempt("candidate.Create", &a.Candidate.Create),
		ofAttempt("instance.ID", &a.Instance.ID),
		ofAttempt("instance.Name", &a.Instance.Name),
		ofAttempt("instance.State", &a.Instance.State),
		ofAttempt("instance.Message", &a.Instance.Message),
		ofAttempt("lost", &a.Lost),
		ofAttempt("failure", &a.Failure),
		ofAttempt("note", &a.Note),
		ofMachine("adopted", &m.Adopted),
		ofAttempt("tenure", &a.Tenure),
	}
}

// insertMoment does it all in SQLite, so that a command pays for one statement
// and decodes nothing. It adds no row unless a fact has changed.
var insertMoment = func() string {
	var values []string
	for _, fact := range facts(&domain.Machine{}, &domain.Attempt{}, &flags{}) {
		values = append(values, fact.sql)
	}
	return `WITH now (facts) AS MATERIALIZED (
			SELECT json_array(` + strings.Join(values, ", ") + `) FROM machine m
			LEFT JOIN attempt a ON a.model = ?1 AND a.machine = ?2
				AND a.number = (SELECT max(number) FROM attempt WHERE model = ?1 AND machine = ?2)
			WHERE m.model = ?1 AND m.id = ?2 LIMIT 1)
		INSERT INTO moment (model, machine, number, at, facts)
		SELECT ?1, ?2, coalesce(last.number, 0) + 1, ?3, now.facts FROM now
		LEFT JOIN (SELECT number, facts FROM moment WHERE model = ?1 AND machine = ?2 ORDER BY number DESC LIMIT 1) last
		WHERE now.facts IS NOT last.facts
		RETURNING number`
}()

func (tx *tx) keepMoments(changes []change) error {
	var last domain.MachineKey
	for _, change := range changes {
		key := change.machine
		if change.topic != AnyMachine() || key == last {
			continue
		}
		last = key
		var number int
		err := tx.sql.QueryRow(insertMoment, key.Model, key.ID, tx.now.UnixMicro()).Scan(&number)
		if err == nil && number > keptMoments && number%prunedMoments == 0 {
			err = tx.exec(`DELETE FROM moment WHERE model = ? AND machine = ? AND number <= ?`, key.Model, key.ID, number-keptMoments)
		}
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
	}
	return nil
}

// Moments returns what is kept of a machine's past, oldest first.
func (r Reader) Moments(key domain.MachineKey) ([]Moment, error) {
	machine, err := r.Machine(key)
	if err != nil {
		return nil, err
	}
	added := func(at time.Time) Moment {
		return Moment{at, domain.Provisioning{Key: key, Machine: &domain.Machine{Key: key, Life: domain.Alive, Since: at}}}
	}
	var moments []Moment
	err = r.each(func(rows *sql.Rows) error {
		var number, at int64
		var encoded sql.RawBytes
		if err := rows.Scan(&number, &at, &encoded); err != nil {
			return err
		}
		moment, err := decodeMoment(key, encoded)
		if err != nil {
			return err
		}
		moment.At = time.UnixMicro(at).UTC()
		if since := moment.Machine.Since.Truncate(time.Microsecond); number == 1 && since.Before(moment.At) && !moment.Machine.Started() {
			moments = append(moments, added(since))
		}
		moments = append(moments, moment)
		return nil
	}, `SELECT number, at, facts FROM moment WHERE model = ? AND machine = ? ORDER BY number`, key.Model, key.ID)
	if err != nil || len(moments) > 0 {
		return moments, err
	}
	present, err := r.Provisioning(key)
	return []Moment{{machine.Since, present}}, err
}

func decodeMoment(key domain.MachineKey, encoded []byte) (Moment, error) {
	machine, attempt, is := domain.Machine{Key: key}, domain.Attempt{Machine: key}, flags{}
	var values []json.RawMessage
	err := json.Unmarshal(encoded, &values)
	for i, fact := range facts(&machine, &attempt, &is) {
		if i < len(values) {
			err = cmp.Or(err, json.Unmarshal(values[i], fact.into))
		}
	}
	if err != nil {
		return Moment{}, fmt.Errorf("reading the past of machine %s: %w", key.ID, err)
	}
	moment := Moment{Provisioning: domain.Provisioning{Key: key, Machine: &machine}}
	if attempt.Number > 0 {
		// The claim itself is not kept, only whether the machine counted on it.
		attempt.Claim = "last"
		moment.Attempts = []domain.Attempt{attempt}
	}
	if is.controller == 1 {
		machine.Controller = &domain.Role{}
	}
	if is.currentAttempt == 1 {
		machine.Claim = attempt.Claim
	}
	return moment, nil
}

// Running returns the machines whose agents have started, and are not dead.
func (r Reader) Running() ([]domain.MachineKey, error) {
	var keys []domain.MachineKey
	err := r.each(func(rows *sql.Rows) error {
		var key domain.MachineKey
		err := rows.Scan(&key.Model, &key.ID)
		keys = append(keys, key)
		return err
	}, `SELECT model, id FROM machine WHERE life != ? AND record -> '$.agent' IS NOT NULL`, domain.Dead)
	return keys, err
}
