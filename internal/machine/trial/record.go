// Package trial replaces an agent's binary so that a bad release cannot take
// the machine with it.
//
// The old release stops its workers, and runs the new one as its child. Only
// once that has found itself healthy does one rename make it the folder's
// musterd. Either way the old process then executes whatever musterd is. So the
// pid never changes, a service manager sees no restart and need not exist, and
// after a power cut at any point musterd is a program that has run here before.
package trial

import (
	"encoding/json"
	"os"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

// Two releases share these names, so they never change.
const (
	recordFile = "upgrade.json"
	stagingDir = "upgrade"
	notesFile  = stagingDir + "/notes"
)

// Record is the last trial in a data folder. Two releases share it, so it only gains fields.
type Record struct {
	Version       string        `json:"version"`
	Round         int           `json:"round"`
	SHA256        domain.Digest `json:"sha256"`
	HealthTimeout time.Duration `json:"health-timeout"`
	// Tries counts the trials that began. A power cut ends one with no verdict.
	Tries   int    `json:"tries"`
	Failure string `json:"failure,omitempty"`
}

// Last returns a zero record for a folder that has had no trial.
func Last(dir agentconfig.Dir) (Record, error) {
	var record Record
	content, err := os.ReadFile(dir.Path(recordFile))
	if errors.Is(err, os.ErrNotExist) {
		return record, nil
	} else if err != nil {
		return record, err
	}
	if json.Unmarshal(content, &record) != nil {
		// Forgetting costs one more trial, and refusing would block every upgrade.
		return Record{}, nil
	}
	return record, nil
}

// Save makes the record the folder's last.
func (r Record) Save(dir agentconfig.Dir) error {
	content, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return atomicfile.Write(dir.Path(recordFile), append(content, '\n'), 0o600)
}

// Staging returns where a binary waits for its trial.
func Staging(dir agentconfig.Dir) blobs.Dir { return blobs.Dir(dir.Path(stagingDir)) }
