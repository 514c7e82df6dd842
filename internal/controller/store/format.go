package store

import (
	"context"
	"fmt"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Format returns the format of the state. It may be older than this release's,
// so whatever uses a later table must ask.
func (r Reader) Format() (int, error) {
	return record[int](r, nil, `SELECT user_version FROM pragma_user_version`)
}

// HasFormat reports whether the state has reached a format. Below it, a command
// must do exactly what the releases of the older format do, since they apply it too.
func (r Reader) HasFormat(wanted int) (bool, error) {
	format, err := r.Format()
	return format >= wanted, err
}

// atFormat is HasFormat for a command. It needs no error, since the transaction
// remembers a storage error and then commits nothing.
func (tx *tx) atFormat(wanted int) bool {
	has, _ := tx.HasFormat(wanted)
	return has
}

// checkFormat refuses a command that is newer than the state.
func (r Reader) checkFormat(command definition) error {
	if command.format <= 1 {
		return nil
	}
	format, err := r.Format()
	if err == nil && format < command.format {
		return domain.Conflictf("%s needs format %d, and the cluster is at %d until upgrade-controller has finished on every controller",
			command.kind, command.format, format)
	}
	return err
}

// Admit refuses an envelope that must stay out of the log, because it would
// stop this replica or one that has yet to be upgraded.
func (s *Store) Admit(ctx context.Context, envelope Envelope) error {
	if err := envelope.Check(); err != nil {
		return domain.NotValidf("%v", err)
	}
	command := envelope.Kind.definition()
	if command.format == 1 {
		return nil
	}
	return s.View(ctx, func(r Reader) error { return r.checkFormat(command) })
}

// raiseFormat runs the migrations that the state lacks, as part of a command.
func (tx *tx) raiseFormat(to int) error {
	scripts, err := migrations()
	if err != nil {
		return err
	}
	if to > len(scripts) {
		return errors.Errorf("format %d needs a newer musterd", to)
	}
	format, err := tx.Format()
	for ; err == nil && format < to; format++ {
		if _, err := tx.sql.Exec(fmt.Sprintf("%s; PRAGMA user_version = %d", scripts[format], format+1)); err != nil {
			return errors.Annotatef(err, "migrating to format %d", format+1)
		}
	}
	return err
}
