package domain

import (
	"fmt"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
)

// CheckMayWipe refuses a locked machine. Every command that would release,
// reimage or erase a machine asks first, whether or not it is forced.
func (m Machine) CheckMayWipe() error {
	if !m.Locked {
		return nil
	}
	return Conflictf("machine %s is locked. To allow this: muster unlock-machine %[1]s", m.Key.ID)
}

const mostLocksNamed = 20

// ExplainLocks says which of a model's locked machines stand in a command's way, and how to unlock them.
func ExplainLocks(model string, ids []MachineID) string {
	names := Strings(ids)
	subject, arguments := "machine "+names[0]+" is", strings.Join(names, " ")
	if len(names) > 1 {
		subject = "machines " + lists.Abridge(names, ", ", mostLocksNamed) + " are"
	}
	if len(names) > mostLocksNamed {
		arguments = "MACHINE..."
	}
	return fmt.Sprintf("%s locked. To allow this: muster unlock-machine -m %s %s", subject, model, arguments)
}
