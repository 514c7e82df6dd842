package unitfiles

import (
	"bytes"
	"os"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

const lastKnownFile = "last-known.json"

// LastKnown is what a unit's teardown hooks are shown if it is removed while its agent is away.
type LastKnown struct {
	// Generation is that of the cluster which had the unit.
	Generation  uint64                 `json:"generation"`
	Environment domain.HookEnvironment `json:"environment"`
	Assignment  domain.UnitAssignment  `json:"assignment"`
}

// SaveLastKnown writes it durably, unless the disk has the same.
func (u Unit) SaveLastKnown(known LastKnown) error {
	content, err := storedjson.Marshal(known)
	if err != nil {
		return err
	}
	if saved, _ := os.ReadFile(u.path(lastKnownFile)); bytes.Equal(saved, content) {
		return nil
	}
	return errors.Annotate(atomicfile.Write(u.path(lastKnownFile), content, 0o600), "saving the unit's settings")
}

// LoadLastKnown reads it. It is zero if there is none.
func (u Unit) LoadLastKnown() (known LastKnown, _ error) {
	content, err := os.ReadFile(u.path(lastKnownFile))
	if err != nil {
		return known, unlessMissing(err)
	}
	return known, storedjson.Unmarshal(content, &known)
}
