package store

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

// Format is the newest format that this release can run. A format is a schema,
// with the commands that it brings.
var Format = version.Format

// Kind names a command in the log. A released kind keeps its name and meaning.
type Kind string

// Command is a change to the state, with a result of type R. It brings its own
// random values, and checks its preconditions as it is applied. Each needs
// a line in the table in commands.go.
type Command[R any] interface {
	apply(tx *tx) (R, error)
}

// Done is the result of a command that returns no value.
type Done struct{}

// Origin says who asked for a command. It is zero for the cluster's own.
type Origin struct {
	User domain.UserName `json:"user,omitempty"`
	// Request makes repeats of the command return the first one's outcome.
	Request domain.RequestID `json:"request,omitempty"`
}

// Envelope is a command as the log carries it.
type Envelope struct {
	// Format is the oldest that has the command.
	Format int  `json:"format"`
	Kind   Kind `json:"kind"`
	Origin
	// At is the leader's wall clock. It is shown to people, and decides nothing.
	At time.Time `json:"at"`
	// Term, if set, refuses the command if it is logged in any other.
	Term uint64          `json:"term,omitempty"`
	Body json.RawMessage `json:"body"`
}

// Outcome is the result of applying a command, or its refusal.
type Outcome struct {
	Result  json.RawMessage `json:"result,omitempty"`
	Refusal *domain.Refusal `json:"refusal,omitempty"`
}

// Proposer commits commands. When Propose returns, its store has applied the command.
type Proposer interface {
	Propose(ctx context.Context, envelope Envelope) (Outcome, error)
}

// Leader reads and changes the state, for one term of leading.
type Leader interface {
	Proposer
	Store() *Store
}

// Seal wraps a command for the log.
func Seal[R any](origin Origin, command Command[R]) (Envelope, error) {
	defined := definitionOf(command)
	if defined.kind == "" {
		return Envelope{}, errors.Errorf("%T is not in the table of commands", command)
	}
	format := defined.format
	if defined.kind == KindOf(Initialise{}) {
		// The first command gives a new cluster the format of the release that founds it.
		format = Format
	}
	body, err := storedjson.Marshal(command)
	return Envelope{Format: format, Kind: defined.kind, Origin: origin, Body: body}, err
}

// Do commits a command of the cluster's own, and returns its result or refusal.
func Do[R any](ctx context.Context, proposer Proposer, command Command[R]) (R, error) {
	return DoFor(ctx, proposer, Origin{}, command)
}

// DoFor is Do for a user's command.
func DoFor[R any](ctx context.Context, proposer Proposer, origin Origin, command Command[R]) (R, error) {
	var result R
	envelope, err := Seal(origin, command)
	if err != nil {
		return result, err
	}
	outcome, err := proposer.Propose(ctx, envelope)
	switch {
	case err != nil:
		return result, err
	case outcome.Refusal != nil:
		return result, outcome.Refusal
	}
	return result, storedjson.Unmarshal(outcome.Result, &result)
}

// action is a decoded command.
type action func(*tx) (result json.RawMessage, err error)

// run applies a command of a kind, then restores what is derived from its changes.
func run[R any](tx *tx, kind definition, command Command[R]) (R, error) {
	if err := tx.checkFormat(kind); err != nil {
		return *new(R), err
	}
	tx.woken = map[wakeUp]bool{}
	result, err := command.apply(tx)
	if err == nil && tx.controllersChanged {
		err = tx.choosePeerAddresses()
	}
	// A storage error outranks whatever the command made of it.
	return result, cmp.Or(tx.sql.failed, err)
}

func (e Envelope) decode() (action, error) {
	defined := e.Kind.definition()
	if e.Format > Format || defined.kind == "" {
		return nil, errors.Errorf("command %q of format %d needs a newer musterd", e.Kind, e.Format)
	}
	act, err := defined.decode(e.Body)
	if err != nil || e.Kind != KindOf(Initialise{}) {
		return act, errors.Annotatef(err, "decoding command %q", e.Kind)
	}
	return func(tx *tx) (json.RawMessage, error) {
		if err := tx.raiseFormat(e.Format); err != nil {
			return nil, err
		}
		return act(tx)
	}, nil
}

// Check fails for an envelope that would stop this replica if it were logged.
func (e Envelope) Check() error {
	_, err := e.decode()
	return err
}
