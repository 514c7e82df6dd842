package remotecmd

import (
	"cmp"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

// execTarget is a machine's id or a unit's name, as the controller lists them.
type execTarget string

func (t execTarget) isUnit() bool { return domain.MeansUnit(string(t)) }

// describe returns "machine 3" or "unit web/0".
func (t execTarget) describe() string {
	if t.isUnit() {
		return "unit " + string(t)
	}
	return "machine " + string(t)
}

// compare puts machines before units.
func (t execTarget) compare(other execTarget) int {
	switch {
	case t.isUnit() != other.isUnit():
		return cmp.Compare(t, other)
	case t.isUnit():
		return domain.UnitName(t).Compare(domain.UnitName(other))
	default:
		return domain.MachineID(t).Compare(domain.MachineID(other))
	}
}

// targetsNoun is what to call several targets.
func targetsNoun(targets []execTarget) string {
	switch {
	case !slices.ContainsFunc(targets, execTarget.isUnit):
		return "machines"
	case slices.ContainsFunc(targets, func(t execTarget) bool { return !t.isUnit() }):
		return "machines and units"
	default:
		return "units"
	}
}

// resumeOn aims a request at just these targets. "web/leader" is not looked up
// again, so a change of leader cannot run the command on a second unit.
func resumeOn(request *musterv1.ExecRequest, targets []execTarget) {
	request.All, request.Machines, request.Units, request.Applications, request.Resumed = false, nil, nil, nil, true
	for _, target := range targets {
		if target.isUnit() {
			request.Units = append(request.Units, string(target))
		} else {
			request.Machines = append(request.Machines, string(target))
		}
	}
}

func checkTargets(request *musterv1.ExecRequest) error {
	switch forUnits := len(request.GetUnits())+len(request.GetApplications()) > 0; {
	case request.GetAll() && len(request.GetMachines()) > 0:
		return command.Usagef("give --machine or --all, not both")
	case request.GetAll() && forUnits:
		return command.Usagef("--all means every machine, and cannot be used with --unit or --application")
	case !request.GetAll() && !forUnits && len(request.GetMachines()) == 0:
		return command.Usagef("no machine given; use --machine ID,ID or --all, or else --unit or --application")
	}
	for _, unit := range request.GetUnits() {
		if _, err := domain.ParseUnitTarget(unit); err != nil {
			return command.Usage(err)
		}
	}
	for _, application := range request.GetApplications() {
		if _, err := domain.ParseApplicationName(application); err != nil {
			return command.Usage(err)
		}
	}
	return command.Selectors(nil, request.GetMachines())
}

// mayNameSeveral reports whether a request, as it was typed, can come to more than one target.
// So the form of the output does not depend on how many machines a selector matches today.
func mayNameSeveral(request *musterv1.ExecRequest) bool {
	return request.GetAll() || slices.ContainsFunc(request.GetMachines(), func(text string) bool { return !command.IsMachineID(text) }) ||
		len(request.GetApplications()) > 0 || len(request.GetMachines())+len(request.GetUnits()) > 1
}
