package describe

import (
	"cmp"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Machine returns "machine 3" or "container 3/lxd/0".
func Machine(id string) string {
	if domain.MachineID(id).Host() != "" {
		return "container " + id
	}
	return "machine " + id
}

// Removal says what becomes of a machine and its instance. verb is such as "will remove".
func Removal(verb string, removal *musterv1.Removal) string {
	if removal.GetAlready() {
		return Machine(removal.GetMachine()) + " is already being removed"
	}
	line := verb + " " + Machine(removal.GetMachine())
	if removal.GetController() {
		line += " (a controller)"
	}
	node := cmp.Or(removal.GetDisplayName(), removal.GetInstanceId())
	switch {
	case node == "":
		return line
	case removal.GetKeepInstance():
		return line + ", leaving " + node + " running"
	default:
		return line + ", releasing " + node
	}
}
