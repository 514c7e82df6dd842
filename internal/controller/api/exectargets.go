package api

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/juju/errors"
	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// execTarget is where a command runs once: on a machine, or in the hook context of a unit.
type execTarget struct {
	// machine is "" for a unit that has been removed since the command began.
	machine domain.MachineID
	// unit is "" for the machine itself.
	unit domain.UnitName
}

// name stands for the target in responses.
func (t execTarget) name() string { return cmp.Or(string(t.unit), string(t.machine)) }

// command returns what the target's agent is sent. An agent runs one id once, so each unit
// needs an id of its own, and the same one from any controller that resumes the call.
func (t execTarget) command(given *musterv1.ShellCommand) *musterv1.ShellCommand {
	if t.unit == "" {
		return given
	}
	command, digest := proto.CloneOf(given), sha256.Sum256([]byte(given.GetId()+" "+string(t.unit)))
	command.Id, command.Unit = hex.EncodeToString(digest[:]), string(t.unit)
	return command
}

// execTargets returns what a request names, each once and in order: machines, then units.
// A mistyped name stops the command before it has run anywhere.
func execTargets(r store.Reader, model domain.Model, request *musterv1.ExecRequest) ([]execTarget, error) {
	if named := len(request.GetMachines()) + len(request.GetUnits()) + len(request.GetApplications()); request.GetAll() == (named > 0) {
		return nil, domain.NotValidf("either name some machines, units or applications, or ask for all machines")
	}
	ids, err := execMachines(r, model, request)
	if err != nil {
		return nil, err
	}
	units, err := execUnits(r, model, request)
	var targets []execTarget
	for _, id := range ids {
		targets = append(targets, execTarget{machine: id})
	}
	return append(targets, units...), err
}

func execMachines(r store.Reader, model domain.Model, request *musterv1.ExecRequest) ([]domain.MachineID, error) {
	ids, err := parseIDs(request.GetMachines())
	if err != nil {
		return nil, err
	}
	switch {
	case request.GetAll():
		machines, err := r.Machines(model.UUID)
		if err != nil {
			return nil, err
		}
		for _, machine := range machines {
			if machine.Life != domain.Dead {
				ids = append(ids, machine.Key.ID)
			}
		}
		if len(ids) == 0 {
			return nil, domain.Conflictf("model %q has no machines", model.Name)
		}
	case !request.GetResumed():
		for _, id := range ids {
			if _, err := r.Machine(domain.MachineKey{Model: model.UUID, ID: id}); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(ids, domain.MachineID.Compare)
	return slices.Compact(ids), nil
}

func execUnits(r store.Reader, model domain.Model, request *musterv1.ExecRequest) (targets []execTarget, _ error) {
	for _, text := range request.GetUnits() {
		unit, err := findUnitTarget(r, model.UUID, text)
		if name, bad := domain.ParseUnitName(text); bad == nil && request.GetResumed() && errors.Is(err, errors.NotFound) {
			unit.Key.Name = name
		} else if err != nil {
			return nil, err
		}
		targets = append(targets, execTarget{machine: unit.Machine, unit: unit.Key.Name})
	}
	for _, text := range request.GetApplications() {
		name, err := domain.ParseApplicationName(text)
		if err != nil {
			return nil, err
		}
		application, err := r.Application(domain.ApplicationKey{Model: model.UUID, Name: name})
		if err != nil {
			return nil, err
		}
		units, err := r.Units(application.Key)
		if err != nil {
			return nil, err
		}
		if len(units) == 0 {
			return nil, domain.Conflictf("application %q has no units", name)
		}
		for _, unit := range units {
			targets = append(targets, execTarget{machine: unit.Machine, unit: unit.Key.Name})
		}
	}
	slices.SortFunc(targets, func(a, b execTarget) int { return a.unit.Compare(b.unit) })
	return slices.Compact(targets), nil
}

// findUnitTarget finds the unit that "web/0" or "web/leader" means.
func findUnitTarget(r store.Reader, model domain.ModelUUID, text string) (domain.Unit, error) {
	target, err := domain.ParseUnitTarget(text)
	if err != nil {
		return domain.Unit{}, err
	}
	name, isLeader := target.LeaderOf()
	if !isLeader {
		return r.Unit(domain.UnitKey{Model: model, Name: domain.UnitName(target)})
	}
	application, err := r.Application(domain.ApplicationKey{Model: model, Name: name})
	if err != nil {
		return domain.Unit{}, err
	}
	leader, err := r.Unit(domain.UnitKey{Model: model, Name: application.Leader})
	if errors.Is(err, errors.NotFound) {
		err = domain.Conflictf(`application %q has no leader at present; name one of the units that "muster status %s" shows`, name, name)
	}
	return leader, err
}

// whyNoHookContext says why a unit's agent must not be sent a command for it, or returns "".
func whyNoHookContext(r store.Reader, key domain.UnitKey) (string, error) {
	unit, err := r.UnitContext(key)
	switch {
	case errors.Is(err, errors.NotFound):
		return "the unit has been removed", nil
	case err != nil:
		return "", err
	case !unit.Machine.Started():
		return "its machine has not started", nil
	case !store.AgentRunsUnits(unit.Machine):
		// It would ignore the command's unit, and run it outside any hook context.
		return `its machine's agent is too old to run units; run "muster upgrade-model" first`, nil
	case unit.Unit.Incarnation == "":
		return "its machine's agent has not taken the unit on yet", nil
	}
	return "", nil
}
