package trial

import (
	stderrors "errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

const (
	// supervisorVariable holds the pid of the old release, for its child.
	supervisorVariable = "MUSTERD_SUPERVISOR"
	// healthyNote, followed by its version, is the last note of a healthy release.
	healthyNote = "healthy as "
)

// IsCandidate reports whether this process is a release on trial.
func IsCandidate() bool { return os.Getenv(supervisorVariable) == strconv.Itoa(os.Getppid()) }

// RunCandidate runs a candidate's workers, and tells its supervisor how they ended.
func RunCandidate(dir agentconfig.Dir, run func(notes *os.File) error) error {
	if err := os.Unsetenv(supervisorVariable); err != nil {
		return err
	}
	notes, err := os.OpenFile(dir.Path(notesFile), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	switch err = run(notes); {
	case errors.Is(err, agentconfig.ErrTrialPassed):
		_, err = fmt.Fprintln(notes, healthyNote+version.Number)
	case err != nil:
		_, _ = fmt.Fprintln(notes, strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return stderrors.Join(err, notes.Close())
}

// IsOutdated reports whether the folder has been upgraded to another release
// than this process's, as when it is powered on with an installation's musterd.
func IsOutdated(dir agentconfig.Dir) bool {
	if _, err := os.Stat(dir.Path(recordFile)); err != nil {
		return false
	}
	self, selfErr := os.Stat("/proc/self/exe")
	installed, err := os.Stat(dir.Binary())
	if selfErr != nil || err != nil || os.SameFile(self, installed) {
		return false
	}
	build, err := version.Read(dir.Binary())
	return err == nil && build.Number != version.Number
}
