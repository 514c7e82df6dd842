package replica

import (
	stderrors "errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
)

// DamageError means that a replica's files cannot be trusted. Opening them again
// will not help, unlike after a full disk.
type DamageError struct {
	Reason string
	// inSnapshot means that a new snapshot repairs it.
	inSnapshot bool
}

func (e *DamageError) Error() string { return "the replica is damaged: " + e.Reason }

func damagef(format string, args ...any) error {
	return &DamageError{Reason: fmt.Sprintf(format, args...)}
}

func isDamage(err error) bool {
	_, damaged := stderrors.AsType[*DamageError](err)
	return damaged
}

// outvotedFile marks a replica whose rows a majority has rejected. Its files
// pass every other check, and would give the same rows again.
const outvotedFile = "outvoted"

func markOutvoted(dir, reason string) error {
	return atomicfile.Write(filepath.Join(dir, outvotedFile), []byte(reason), 0o600)
}

func checkNotOutvoted(dir string) error {
	reason, err := os.ReadFile(filepath.Join(dir, outvotedFile))
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil
	case err != nil:
		return err
	default:
		return damagef("%s", reason)
	}
}
