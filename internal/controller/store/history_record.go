package store

import (
	"bytes"
	"encoding/json"
	stderrors "errors"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
	"github.com/muster-ha/muster/plugins"
)

// snapshotRecord is how a status snapshot is stored: a machine, and the last of its attempts.
type snapshotRecord struct {
	Started    bool `json:"started,omitempty"`
	Controller bool `json:"controller,omitempty"`
	// Current means that the machine counts on its last attempt.
	Current      bool               `json:"current,omitempty"`
	Life         domain.Life        `json:"life"`
	Since        time.Time          `json:"since"`
	Failures     int                `json:"failures,omitempty"`
	Halted       bool               `json:"halted,omitempty"`
	Obstacle     *domain.Failure    `json:"obstacle,omitempty"`
	Held         bool               `json:"held,omitempty"`
	Forced       bool               `json:"forced,omitempty"`
	KeepInstance bool               `json:"keep-instance,omitempty"`
	Adopted      plugins.InstanceID `json:"adopted,omitempty"`

	// Attempt is the attempt's number, and 0 if there is none.
	Attempt       int                `json:"attempt,omitempty"`
	Phase         domain.Phase       `json:"phase,omitempty"`
	Tenure        plugins.Tenure     `json:"tenure,omitempty"`
	Lost          bool               `json:"lost,omitempty"`
	Failure       *domain.Failure    `json:"failure,omitempty"`
	Note          string             `json:"note,omitempty"`
	Candidate     string             `json:"candidate,omitempty"`
	CandidateName string             `json:"candidate-name,omitempty"`
	Create        bool               `json:"create,omitempty"`
	Instance      plugins.InstanceID `json:"instance,omitempty"`
	Name          string             `json:"name,omitempty"`
	State         plugins.State      `json:"state,omitempty"`
	Message       string             `json:"message,omitempty"`
}

// format1 returns the fields as format 1 stores them: a list, by position. The list never grows.
func (f *snapshotRecord) format1() []any {
	return []any{
		&f.Started, &f.Controller, &f.Current,
		&f.Life, &f.Since, &f.Failures, &f.Halted, &f.Obstacle, &f.Held, &f.Forced, &f.KeepInstance, &f.Adopted,
		&f.Attempt, &f.Phase, &f.Tenure, &f.Lost, &f.Failure, &f.Note, &f.Candidate, &f.CandidateName, &f.Create,
		&f.Instance, &f.Name, &f.State, &f.Message,
	}
}

func snapshotRecordOf(m domain.Machine, a domain.Attempt) snapshotRecord {
	return snapshotRecord{
		Started: m.Started(), Controller: m.Controller != nil, Current: a.Claim != "" && a.Claim == m.Claim,
		Life: m.Life, Since: m.Since, Failures: m.Failures, Halted: m.Halted, Obstacle: m.Obstacle,
		Held: m.Held, Forced: m.Forced, KeepInstance: m.KeepInstance, Adopted: m.Adopted,
		Attempt: a.Number, Phase: a.Phase, Tenure: a.Tenure, Lost: a.Lost, Failure: a.Failure, Note: a.Note,
		Candidate: a.Candidate.ID, CandidateName: a.Candidate.Name, Create: a.Candidate.Create,
		Instance: a.Instance.ID, Name: a.Instance.Name, State: a.Instance.State, Message: a.Instance.Message,
	}
}

// encodeSnapshot returns the snapshot of a machine and an attempt in the state's format,
// and whether it differs from the one stored before, which may be in an older format.
func (tx *tx) encodeSnapshot(machineRecord, attemptRecord []byte, before string) (encoded string, changed bool, err error) {
	var machine domain.Machine
	var attempt domain.Attempt
	if err := stderrors.Join(storedjson.Unmarshal(machineRecord, &machine), storedjson.Unmarshal(attemptRecord, &attempt)); err != nil {
		return "", false, err
	}
	f := snapshotRecordOf(machine, attempt)
	named := tx.atFormat(2)
	if !named || strings.HasPrefix(before, "[") {
		list, err := storedjson.Marshal(f.format1())
		if !named || err != nil || string(list) == before {
			return string(list), string(list) != before, err
		}
	}
	object, err := storedjson.Marshal(&f)
	return string(object), string(object) != before, err
}

func decodeSnapshot(key domain.MachineKey, encoded []byte) (StatusSnapshot, error) {
	var f snapshotRecord
	var err error
	if bytes.HasPrefix(encoded, []byte("[")) {
		err = f.decodeFormat1(encoded)
	} else {
		err = storedjson.Unmarshal(encoded, &f)
	}
	if err != nil {
		return StatusSnapshot{}, errors.Annotatef(err, "reading the status history of machine %s", key.ID)
	}
	return StatusSnapshot{Provisioning: f.provisioning(key)}, nil
}

func (f *snapshotRecord) decodeFormat1(encoded []byte) error {
	var values []json.RawMessage
	err := storedjson.Unmarshal(encoded, &values)
	for i, field := range f.format1() {
		if err == nil && i < len(values) {
			err = storedjson.Unmarshal(values[i], field)
		}
	}
	return err
}

func (f *snapshotRecord) provisioning(key domain.MachineKey) domain.Provisioning {
	// The claim itself is not kept.
	const claim = "last"
	machine := &domain.Machine{
		Key: key, Life: f.Life, Since: f.Since, Failures: f.Failures, Halted: f.Halted, Obstacle: f.Obstacle,
		Held: f.Held, Forced: f.Forced, KeepInstance: f.KeepInstance, Adopted: f.Adopted,
	}
	if f.Started {
		machine.Agent = &domain.Agent{}
	}
	if f.Controller {
		machine.Controller = &domain.Role{}
	}
	if f.Current {
		machine.Claim = claim
	}
	p := domain.Provisioning{Key: key, Machine: machine}
	if f.Attempt > 0 {
		p.Attempts = []domain.Attempt{{
			Claim: claim, Machine: key, Number: f.Attempt, Phase: f.Phase, Tenure: f.Tenure, Lost: f.Lost, Failure: f.Failure, Note: f.Note,
			Candidate: plugins.Candidate{ID: f.Candidate, Name: f.CandidateName, Create: f.Create},
			Instance:  plugins.Instance{ID: f.Instance, Name: f.Name, State: f.State, Message: f.Message},
		}}
	}
	return p
}
