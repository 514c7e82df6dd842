package declaration

import (
	"fmt"
	"strings"

	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

// drift says how a machine differs from what its group now asks of a new one.
func (d *differ) drift(group Group, machine domain.Machine) []string {
	var wanted []string
	if base := d.baseDrift(group.Base, machine); base != "" {
		wanted = append(wanted, base)
	}
	if !group.Constraints.Over(machine.Constraints).Equal(machine.Constraints) {
		wanted = append(wanted, "constraints "+group.Constraints.String())
	}
	if group.Placement.Kind != placement.None && group.Placement != machine.Placement {
		wanted = append(wanted, "placement "+group.Placement.String())
	}
	if group.Pool != "" && group.Pool != machine.Group.Pool {
		wanted = append(wanted, "pool "+group.Pool)
	}
	if len(wanted) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("it was not added with %s, and is left as it is", strings.Join(wanted, " or "))}
}

// baseDrift describes the wanted base if the machine lacks it, and is otherwise "".
type baseDrift func(wanted plugins.Base, machine domain.Machine) string

var noBase plugins.Base

func baseDriftAsAdded(wanted plugins.Base, machine domain.Machine) string {
	if wanted == noBase || machine.Base == noBase || wanted == machine.Base {
		return ""
	}
	return "base " + constraints.FormatBase(wanted)
}

func baseDriftAsRunning(wanted plugins.Base, machine domain.Machine) string {
	switch {
	case wanted == noBase || machine.Base != noBase:
		return baseDriftAsAdded(wanted, machine)
	case !machine.Started() || machine.Agent.Base == noBase:
		return fmt.Sprintf("base %s (it has the cloud's default)", constraints.FormatBase(wanted))
	case machine.Agent.Base != wanted:
		return fmt.Sprintf("base %s (it runs %s)", constraints.FormatBase(wanted), constraints.FormatBase(machine.Agent.Base))
	default:
		return ""
	}
}
