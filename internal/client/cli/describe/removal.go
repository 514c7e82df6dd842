package describe

import (
	"cmp"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Machine returns "machine 3" or "container 3/lxd/0".
func Machine(id string) string {
	if domain.MachineID(id).IsContainer() {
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
	if units := removal.GetUnits(); len(units) > 0 {
		line += " with " + UnitList(units)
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

// ReleaseQuestion is asked before an instance that has started is released.
const ReleaseQuestion = "All data on a released instance is lost. Continue?"

// WarnOfRemovals lists, under a heading, the removals that a prompt is about to ask about.
func (m Machines) WarnOfRemovals(env *command.Env, heading string, plan []*musterv1.Removal) {
	env.Warnf("%s", heading)
	for _, removal := range plan {
		env.Noticef("  %s", m.Removal("will remove", removal))
	}
}

// ReportRemovals lists the removals that have begun, and returns their machines' ids.
func (m Machines) ReportRemovals(env *command.Env, removals []*musterv1.Removal) (ids []string) {
	for _, removal := range removals {
		env.Infof("%s", m.Removal("removing", removal))
		ids = append(ids, removal.GetMachine())
	}
	return ids
}
