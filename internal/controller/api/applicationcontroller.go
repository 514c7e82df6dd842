package api

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// This file answers for the application "controller", which is only another view of the controller machines.

func standsForControllers(setting store.ModelContext, name domain.ApplicationName) bool {
	return name == domain.ControllerApplication && setting.Model.UUID == setting.Cluster.ControllerModel
}

func controllerUnitAmong(setting store.ModelContext, units []domain.UnitName) (domain.UnitName, bool) {
	return lists.Find(units, func(unit domain.UnitName) bool { return standsForControllers(setting, unit.Application()) })
}

// addControllers is enable-ha for a number more than there are.
func (s *ApplicationService) addControllers(ctx context.Context, count int, to []placement.Directive, dryRun bool) (*musterv1.AddUnitsResponse, error) {
	command := store.EnableHA{Placements: to}
	var changes store.HAChanges
	var repeated bool
	err := s.Store.View(ctx, func(r store.Reader) (err error) {
		if changes, repeated, err = earlierOutcome(ctx, r, dryRun, command); repeated || err != nil {
			return err
		}
		controllers, err := r.Controllers()
		if err != nil {
			return err
		}
		command.Count = len(controllers.Wanted()) + count
		return checkMoreControllers(controllers.Wanted(), count, to)
	})
	if err == nil && !repeated {
		changes, err = writeOrTry(ctx, s.Writer, dryRun, command)
	}
	if err != nil {
		return nil, err
	}
	added := lists.Map(changes.Added, machineID)
	response := &musterv1.AddUnitsResponse{Machines: domain.Strings(added)}
	for _, id := range slices.Concat(changes.Converted, added) {
		response.Units = append(response.Units, &musterv1.PlacedUnit{Unit: string(status.ControllerUnit(id)), Machine: string(id)})
	}
	if len(response.GetUnits()) == 0 {
		return nil, domain.Conflictf("no controller was added: another request has just brought their number to %d", len(changes.Maintained))
	}
	if dryRun {
		response.Prospects, err = s.Clouds.prospects(ctx, changes.Added, changes.Converted...)
	}
	return response, err
}

func checkMoreControllers(present []domain.Controller, count int, to []placement.Directive) error {
	switch total := len(present) + count; {
	case count < 1:
		return domain.NotValidf("cannot add %d controllers: the number must be at least 1", count)
	case total > domain.MaxVoters:
		return domain.NotValidf("cannot have %d controllers: there are %d, and the most is %d", total, len(present), domain.MaxVoters)
	case total%2 == 0:
		return domain.NotValidf("cannot have %d controllers: the number must be odd, since an even one survives no more failures. To have %d: muster add-unit -m %s %s -n %d",
			total, total+1, domain.ControllerModelName, domain.ControllerApplication, count+1)
	case len(to) > count:
		return domain.NotValidf("%d placements were given, and -n is %d; raise -n, or give fewer", len(to), count)
	}
	// EnableHA would take such a placement as met, and choose another host.
	for _, place := range to {
		if machine, taken := lists.Find(present, func(machine domain.Controller) bool { return isAt(machine, place) }); taken {
			return domain.Conflictf("cannot place a controller on %s: machine %s is a controller already", place, machine.Key.ID)
		}
	}
	return nil
}

func isAt(machine domain.Controller, place placement.Directive) bool {
	instance := machine.Attempt.Instance
	switch place.Kind {
	case placement.Machine:
		return string(machine.Key.ID) == place.Value
	case placement.Host, placement.Instance, placement.SSH:
		return machine.Placement == place || instance.Name == place.Value || string(instance.ID) == place.Value
	default:
		return false
	}
}

func refuseForControllers(attempt, instead string) error {
	return domain.NotValidf("cannot %s: the application %q stands for the controller machines, and has no charm. Use: muster %s", attempt, domain.ControllerApplication, instead)
}

func refuseRemovingControllers(setting store.ModelContext, command store.RemoveUnits) error {
	if unit, named := controllerUnitAmong(setting, command.Units); named {
		return refuseForControllers(fmt.Sprintf("remove %s", unit), fmt.Sprintf("remove-machine -m %s %d", setting.Model.Name, unit.Number()))
	}
	if slices.ContainsFunc(command.Applications, func(name domain.ApplicationName) bool { return standsForControllers(setting, name) }) {
		return refuseForControllers("remove it", fmt.Sprintf("remove-machine -m %s MACHINE, for one of them, or muster destroy-controller, for all", setting.Model.Name))
	}
	return nil
}

// namesControllers reports whether text is the application "controller", or is meant as one of its units.
func namesControllers(setting store.ModelContext, text string) bool {
	application, _, _ := strings.Cut(text, "/")
	return standsForControllers(setting, domain.ApplicationName(application))
}

// machineOfControllerUnit returns the machine that a target such as "controller/0" stands for.
func machineOfControllerUnit(r store.Reader, setting store.ModelContext, text string) (domain.MachineID, error) {
	target, err := domain.ParseUnitTarget(text)
	if err != nil {
		return "", err
	}
	if _, isLeader := target.LeaderOf(); isLeader {
		// The lead is raft's, and may move between a login's calls.
		return "", domain.NotValidf(`name a controller by its number, such as controller/0; "muster status -m %s" shows which one leads`, setting.Model.Name)
	}
	controllers, err := r.Controllers()
	if err != nil {
		return "", err
	}
	id := domain.MachineID(strconv.Itoa(domain.UnitName(target).Number()))
	if _, found := controllers.ByID(id); !found {
		return "", domain.NotFoundf("unit %s not found: machine %s is not a controller", target, id)
	}
	return id, nil
}

func refuseExecInControllers(setting store.ModelContext, request *musterv1.ExecRequest) error {
	name, found := lists.Find(slices.Concat(request.GetUnits(), request.GetApplications()), func(text string) bool { return namesControllers(setting, text) })
	if !found {
		return nil
	}
	machines := "MACHINES"
	if unit, err := domain.ParseUnitName(name); err == nil {
		machines = strconv.Itoa(unit.Number())
	}
	return refuseForControllers("run a command with the hook tools of "+name, fmt.Sprintf("exec -m %s --machine %s -- COMMAND", setting.Model.Name, machines))
}

func refuseConfiguringControllers(request *musterv1.ConfigureApplicationRequest) error {
	switch {
	case request.Constraints != nil:
		return refuseForControllers("set its constraints", "enable-ha --constraints CONSTRAINTS")
	case len(request.GetBindings()) > 0:
		return refuseForControllers("bind it", "controller-config juju-ha-space=SPACE juju-mgmt-space=SPACE")
	default:
		return refuseForControllers("configure it", "controller-config")
	}
}
