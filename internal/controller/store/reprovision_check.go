package store

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// This file decides whether a machine may be reprovisioned, and what it will then ask for.
// It is consulted when the command is given, and again when the machine's turn comes.

// planReprovisioning returns a machine with its order, and saves nothing. For a machine
// that has been wiped already, the options amend the order that it has.
func (tx *tx) planReprovisioning(key domain.MachineKey, options domain.ReprovisionOptions) (domain.Machine, error) {
	p, err := tx.Provisioning(key)
	if err != nil {
		return domain.Machine{}, err
	}
	if p.Machine == nil {
		return domain.Machine{}, domain.NotFoundf("machine %s not found", key.ID)
	}
	info, err := tx.openModel(key.Model)
	if err != nil {
		return domain.Machine{}, err
	}
	plan := reprovisionPlan{tx: tx, info: info, machine: *p.Machine, options: options}
	plan.attempt, _ = p.Current()
	if !key.ID.IsContainer() {
		if plan.cloud, err = tx.Cloud(plan.machine.Cloud); err != nil {
			return domain.Machine{}, err
		}
	}
	for _, step := range []func() error{plan.checkMachine, plan.checkContainers, plan.checkController, plan.order, plan.fitUnits, plan.checkRequest} {
		if err := step(); err != nil {
			return domain.Machine{}, err
		}
	}
	return plan.machine, nil
}

type reprovisionPlan struct {
	tx      *tx
	info    ModelContext
	options domain.ReprovisionOptions
	machine domain.Machine
	attempt domain.Attempt
	// cloud is zero for a container.
	cloud domain.Cloud
}

func (p *reprovisionPlan) refuse(format string, args ...any) error {
	return domain.Conflictf("cannot reprovision machine %s: %s", p.machine.Key.ID, fmt.Sprintf(format, args...))
}

func (p *reprovisionPlan) command(verb string, id domain.MachineID) string {
	return fmt.Sprintf(`"muster %s -m %s %s"`, verb, p.info.Model.Name, id)
}

func (p *reprovisionPlan) checkMachine() error {
	m, id := p.machine, p.machine.Key.ID
	switch {
	case m.Life != domain.Alive:
		return p.refuse("it is being removed")
	case m.Adopted != "":
		return p.refuse("it was adopted, and muster wipes only what it has installed")
	case p.cloud.Description.Traits.EnrolledHosts:
		return p.refuse("it is a host that was enrolled over SSH, which muster has no way to install")
	case m.KeepInstance:
		return p.refuse("it was removed with --keep-instance, and its node is no longer muster's; run %s", p.command("remove-machine", id))
	case m.Held:
		hold := domain.ExplainHold(p.info.Model.Name, m, p.attempt)
		return p.refuse("it is held since a restore or a recovery: %s; %s", hold.Reason, hold.Remedy)
	case !m.EverStarted():
		return p.refuse("it has never started; %s makes a new attempt", p.command("retry-provisioning", id))
	case m.Started() && p.attempt.Instance.ID == "":
		return p.refuse("muster has yet to find its instance in the cloud since a restore or a recovery; try again in a minute")
	case p.options.Base != (plugins.Base{}) && m.Constraints.Plugin().ImageID != "":
		return p.refuse("it has the constraint %s, which outranks --base", m.Constraints.Only("image-id"))
	}
	return p.tx.checkMayWipe(m.Key)
}

func (p *reprovisionPlan) checkContainers() error {
	key := p.machine.Key
	if !key.ID.IsContainer() {
		containers, err := p.tx.Containers(key)
		for _, container := range containers {
			if container.KeepInstance {
				return p.refuse("its container %s is being removed with --keep-instance, and would be wiped too", container.Key.ID)
			}
		}
		return err
	}
	host, err := p.tx.Machine(key.Host())
	switch {
	case err != nil:
		return err
	case p.options.NewNode:
		return p.refuse("a container cannot leave its host; leave out --new-node, or run %s", p.command("reprovision-machine --new-node", host.Key.ID))
	case host.Life != domain.Alive:
		return p.refuse("its host is being removed")
	case !host.Started() || host.Reprovisioning != nil:
		return p.refuse("its host, machine %s, is being installed", host.Key.ID)
	}
	return nil
}

func (p *reprovisionPlan) checkController() error {
	if p.machine.Controller == nil {
		return nil
	}
	controllers, err := p.tx.Controllers()
	self, _ := controllers.ByID(p.machine.Key.ID)
	isOtherMember := func(c domain.Controller) bool {
		return c.Key != self.Key && c.WantsRole() && !controllers.StandsIn(c) && controllers.Membership.Has(c.Member())
	}
	switch {
	case err != nil:
		return err
	case controllers.Cluster.Destroying:
		return p.refuse("the controller is being destroyed")
	case self.Controller.Retired:
		return p.refuse("it is ceasing to be a controller; try again when that is over")
	case controllers.StandsIn(self):
		return p.refuse("it has yet to take over from machine %s", self.Controller.Replaces)
	case !slices.ContainsFunc(controllers.Machines, isOtherMember):
		return p.refuse(`it is the only controller, so the cluster's state would go with its disks; run "muster enable-ha" first`)
	case controllers.Cluster.Upgrade.Version != "":
		return p.refuse(`the controllers are being upgraded; finish "muster upgrade-controller" first`)
	}
	return nil
}

// order gives the machine its order.
func (p *reprovisionPlan) order() error {
	order := domain.Reprovisioning{Replaces: p.machine.Claim, FormerBase: p.machine.Base}
	switch {
	case p.machine.Reprovisioning != nil:
		order = *p.machine.Reprovisioning
	case !p.machine.Key.ID.IsContainer():
		order.From, order.Arch = p.attempt.Origin(p.cloud.Description), p.attempt.Instance.Hardware.Arch
	}
	order.NewNode, order.Base = order.NewNode || p.options.NewNode, cmp.Or(p.options.Base, order.Base)
	if len(p.options.Avoid) > 0 {
		order.Avoid = p.options.Avoid
	}
	if order.NewNode && p.machine.Placement.NamesHost() {
		order.Inherited = p.info.Model.Constraints
	}
	p.machine.Reprovisioning = &order
	return nil
}

// fitUnits refuses a base that a unit's charm does not list, and has the order ask for what the units and containers need.
func (p *reprovisionPlan) fitUnits() error {
	order := p.machine.Reprovisioning
	units, err := p.tx.unitsWithin(p.machine.Key)
	if err != nil {
		return err
	}
	contexts, err := p.tx.UnitContexts(units)
	if err != nil {
		return err
	}
	containers, err := p.tx.Containers(p.machine.Key)
	if err != nil {
		return err
	}
	spaces := slices.Clone(order.Spaces)
	for _, container := range containers {
		spaces = append(spaces, container.Constraints.Plugin().Spaces.Include...)
	}
	for _, unit := range contexts {
		if unit.Unit.Life != domain.Alive {
			continue
		}
		spaces = append(spaces, unit.Application.Bindings.Demanded(p.info.Cloud)...)
		if unit.Unit.Machine != p.machine.Key.ID {
			continue
		}
		if err := p.fitBase(unit); err != nil {
			return err
		}
	}
	if !p.machine.Key.ID.IsContainer() {
		order.Spaces = slices.Compact(slices.Sorted(slices.Values(spaces)))
	}
	if len(units)+len(containers) == 0 {
		order.Arch = ""
	}
	return nil
}

func (p *reprovisionPlan) fitBase(unit domain.UnitContext) error {
	order, definition := p.machine.Reprovisioning, unit.Charm.Definition
	if base := p.options.Base; base != (plugins.Base{}) {
		if !domain.RunsOn(definition, base) {
			return p.refuse("charm %q of its unit %s does not support base %s; it lists %s",
				definition.Name, unit.Unit.Key.Name, constraints.FormatBase(base), domain.ListedBases(definition))
		}
		return checkArch(definition, base, p.machine, p.attempt.Instance)
	}
	if order.Base != (plugins.Base{}) || p.machine.Base != (plugins.Base{}) || p.machine.Constraints.Plugin().ImageID != "" {
		return nil
	}
	// The machine took the cloud's default, which may have moved on to a base that the charm cannot run on.
	var err error
	order.Base, err = (&unitPlacer{tx: p.tx, definition: definition}).baseOf(p.machine)
	return err
}

// checkRequest refuses a machine that could be given no instance once it was wiped.
func (p *reprovisionPlan) checkRequest() error {
	if node := p.machine.Reprovisioning.SameNode(); node != "" {
		if err := p.tx.checkNotQuarantined(p.machine.Cloud, node); domain.IsRefusal(err) {
			return p.refuse("%v. To take another, add --new-node", err)
		} else if err != nil {
			return err
		}
	}
	wiped := p.machine.Wiped(p.tx.now)
	return p.tx.checkChanged(&wiped)
}
