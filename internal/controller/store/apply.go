package store

import (
	"context"
	stderrors "errors"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

// rememberedRequests is how many clients' writes keep their outcome for a
// repeat. A count, unlike an age, does not depend on anyone's clock.
const rememberedRequests = 20000

// Entry is a committed entry of the log: a command, or raft's configuration.
type Entry struct {
	Index, Term uint64
	// Command is an Envelope, in JSON.
	Command []byte
	Members []domain.Member
}

// Apply applies entries in one transaction, skipping those it has applied
// before, and returns an outcome for each. After an error it has applied none.
func (s *Store) Apply(entries []Entry) ([]Outcome, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	transaction, err := begin(context.Background(), s.writer)
	if err != nil {
		return nil, err
	}
	defer transaction.end()

	tx := &tx{Reader: Reader{sql: transaction}}
	index, _ := s.applied.Get()
	outcomes := make([]Outcome, len(entries))
	for i, entry := range entries {
		if entry.Index <= index {
			continue
		}
		index = entry.Index
		changesBefore := len(tx.changes)
		if entry.Command == nil {
			err = tx.putMembership(domain.Membership{Index: index, Members: entry.Members})
		} else {
			outcomes[i], err = tx.applyCommand(entry)
		}
		if err == nil && slices.ContainsFunc(tx.changes[changesBefore:], change.isShared) {
			err = tx.putSingleton(sharedIndexRecord, index)
		}
		if err != nil {
			return nil, errors.Annotatef(err, "applying entry %d", index)
		}
	}
	if err := tx.putSingleton(indexRecord, index); err != nil {
		return nil, err
	}
	if err := transaction.commit(); err != nil {
		return nil, errors.Annotatef(err, "applying entry %d", index)
	}
	s.applied.Set(index)
	s.watches.publish(tx.changes)
	return outcomes, nil
}

func (tx *tx) applyCommand(entry Entry) (Outcome, error) {
	var envelope Envelope
	if err := storedjson.Unmarshal(entry.Command, &envelope); err != nil {
		return Outcome{}, err
	}
	act, err := envelope.decode()
	if err != nil {
		return Outcome{}, err
	}
	if envelope.Term != 0 && envelope.Term != entry.Term {
		return Outcome{Refusal: &domain.Refusal{Kind: domain.RefusedConflict, Message: "the command was decided in an earlier term"}}, nil
	}
	if envelope.Request == "" {
		return tx.applyOrUndo(envelope, act)
	}

	earlier, err := records[Outcome](tx.Reader, `SELECT record FROM request WHERE user = ? AND id = ? AND kind = ?`,
		envelope.User, envelope.Request, envelope.Kind)
	if err != nil {
		return Outcome{}, err
	}
	if len(earlier) > 0 {
		return earlier[0], nil
	}
	outcome, err := tx.applyOrUndo(envelope, act)
	if err != nil {
		return Outcome{}, err
	}
	err = tx.put(outcome, `INSERT INTO request (user, id, kind, record) VALUES (?, ?, ?, ?)`, envelope.User, envelope.Request, envelope.Kind)
	if err != nil {
		return Outcome{}, err
	}
	return outcome, tx.exec(`DELETE FROM request WHERE sequence <= (SELECT max(sequence) FROM request) - ?`, rememberedRequests)
}

// applyOrUndo runs a command, and undoes it if it is refused.
func (tx *tx) applyOrUndo(envelope Envelope, act action) (Outcome, error) {
	tx.now, tx.origin, tx.controllersChanged = envelope.At.UTC(), envelope.Origin, false
	changesBefore := len(tx.changes)
	if err := tx.exec(`SAVEPOINT command`); err != nil {
		return Outcome{}, err
	}
	result, err := act(tx)
	refusal, refused := stderrors.AsType[*domain.Refusal](err)
	if refused {
		tx.changes = tx.changes[:changesBefore]
		err = tx.exec(`ROLLBACK TO command`)
	}
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Result: result, Refusal: refusal}
	if err := tx.exec(`RELEASE command`); err != nil {
		return outcome, err
	}
	return outcome, tx.recordHistory(envelope, outcome, tx.changes[changesBefore:])
}

// Try returns the result that a command would have on this replica, and changes nothing.
func Try[R any](s *Store, now time.Time, command Command[R]) (R, error) {
	return TryFor(s, now, Origin{}, command)
}

// TryFor is Try for a command of a particular user.
func TryFor[R any](s *Store, now time.Time, origin Origin, command Command[R]) (R, error) {
	return TryAndRead(s, now, origin, command, func(Reader, R) error { return nil })
}

// TryAndRead is TryFor, and has read see the state that the command would leave.
func TryAndRead[R any](s *Store, now time.Time, origin Origin, command Command[R], read func(after Reader, result R) error) (R, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	transaction, err := begin(context.Background(), s.writer)
	if err != nil {
		var none R
		return none, err
	}
	defer transaction.end()
	result, err := run(&tx{Reader: Reader{sql: transaction}, now: now, origin: origin}, definitionOf(command), command)
	if err != nil {
		return result, err
	}
	return result, read(Reader{sql: transaction}, result)
}
