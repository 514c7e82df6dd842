package store

import (
	"encoding/json"
	stderrors "errors"
	"strings"
	"testing"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// careless is a command that meets a storage error, and makes something else of it.
type careless struct {
	fail func(*tx) error
	hide func(error) error
}

func (c careless) apply(tx *tx) (Done, error) { return Done{}, c.hide(c.fail(tx)) }

func TestNoCommandCanHideAStorageError(t *testing.T) {
	f := newFixture(t)
	for failure, fail := range map[string]func(*tx) error{
		"a write":  func(tx *tx) error { return tx.exec(`DELETE FROM missing`) },
		"a read":   func(tx *tx) error { _, err := tx.exists(`SELECT 1 FROM missing`); return err },
		"a row":    func(tx *tx) error { return tx.each(into(new(int)), `SELECT 'no number'`) },
		"a record": func(tx *tx) error { _, err := record[int](tx.Reader, nil, `SELECT 'missing'`); return err },
	} {
		for way, hide := range map[string]func(error) error{
			"joined":   func(err error) error { return stderrors.Join(domain.Conflictf("no"), err) },
			"replaced": func(error) error { return domain.Conflictf("no") },
			"dropped":  func(error) error { return nil },
		} {
			if _, err := Try(f.Store, time.Time{}, careless{fail, hide}); err == nil || domain.IsRefusal(err) {
				t.Errorf("the error of %s, %s, came out as %v", failure, way, err)
			}
		}
	}
}

func TestOnlyTheTypeOfAnErrorMakesItARefusal(t *testing.T) {
	f := newFixture(t)
	transaction, err := begin(t.Context(), f.writer)
	f.check(err)
	defer transaction.end()
	outcomeOf := func(failure error) (Outcome, error) {
		applying := &tx{Reader: Reader{sql: transaction}}
		return applying.applyOrUndo(Envelope{}, func(*tx) (json.RawMessage, error) { return nil, errors.Annotate(failure, "reading") })
	}
	for kind, refusal := range map[errors.ConstError]error{
		errors.NotValid: domain.NotValidf("no"), errors.NotFound: domain.NotFoundf("no"),
		apierror.Conflict: domain.Conflictf("no"), errors.Forbidden: domain.Forbiddenf("no"),
	} {
		if outcome, err := outcomeOf(refusal); err != nil || outcome.Refusal == nil || !errors.Is(outcome.Refusal, kind) {
			t.Errorf("a refusal of kind %q came out as %+v, %v", kind, outcome, err)
		}
		fault := errors.WithType(errors.New("the disk failed"), kind)
		if outcome, err := outcomeOf(fault); !errors.Is(err, kind) || outcome.Refusal != nil || domain.IsNotFound(fault) {
			t.Errorf("a storage error of kind %q came out as %+v, %v", kind, outcome, err)
		}
	}
}

// What a command takes an unset key to mean is part of the format. A release
// that wants another default must store the value, in a migration.
func TestTheDefaultsAreWhatCommandsAssume(t *testing.T) {
	controller, model, unset := config.ControllerOf(nil), config.ModelOf(nil), config.Values{}
	if controller.AuditLogSize != unsetAuditLogSize || !controller.Auditing ||
		controller.HASpace != unset.HASpace() || controller.MgmtSpace != unset.MgmtSpace() ||
		model.DefaultSpace != unset.DefaultSpace() || model.DefaultBase != unset.DefaultBase() {
		t.Errorf("the defaults have changed: %+v, %+v", controller, model)
	}
}

func (f *fixture) digest() domain.Digest {
	f.Helper()
	snapshot, err := f.Snapshot(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	digest, err := snapshot.Digest(f.Context())
	if err = stderrors.Join(err, snapshot.Close()); err != nil {
		f.Fatal(err)
	}
	return digest
}

func TestTheDigestFollowsTheRowsAndNotTheirOrder(t *testing.T) {
	f := newFixture(t)
	must(f, AddMachines{Model: fixtureModel, Count: 3})
	f.acquire("1", "node-1")
	before := f.digest()
	for _, test := range []struct {
		statement string
		differs   bool
	}{
		{`UPDATE machine SET rowid = 100 WHERE id = '1'`, false},
		{`VACUUM`, false},
		{`UPDATE machine SET record = json_set(record, '$.life', 'dying') WHERE id = '2'`, true},
		{`UPDATE sequence SET next = next + 1`, true},
		{`DELETE FROM attempt WHERE machine = '1'`, true},
		{`INSERT INTO retired_member VALUES ('m9')`, true},
	} {
		if _, err := f.writer.Exec(test.statement); err != nil {
			t.Fatal(err)
		}
		after := f.digest()
		if (after != before) != test.differs {
			t.Errorf("%s: the digest went from %s to %s", test.statement, before, after)
		}
		before = after
	}
}

func TestAMachinesPastIsReadAcrossAChangeOfFormat(t *testing.T) {
	f := newFixture(t)
	setFormat := func(format string) {
		if _, err := f.writer.Exec(`PRAGMA user_version = ` + format); err != nil {
			t.Fatal(err)
		}
	}
	setFormat("1")
	must(f, addOne)
	claim := f.acquire("1", "node-1")
	setFormat("2")
	// This touches the machine, and changes none of the facts.
	must(f, Join{Claim: claim, KeyDigest: "key"})
	must(f, ReportStarted{Claim: claim})

	var past []string
	for _, moment := range read(f, func(r Reader) ([]StatusSnapshot, error) { return r.StatusSnapshots(keyOf("1")) }) {
		attempt, _ := moment.Current()
		past = append(past, string(attempt.Phase)+" on "+attempt.NodeName())
	}
	if got, want := strings.Join(past, ", "), "claimed on node-1, acquired on node-1, joined on node-1"; got != want {
		t.Errorf("got %s; want %s", got, want)
	}
}
