package store

import (
	"cmp"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// This file decides whether a unit can run on a machine.

// releaseWithoutUnits is the only one whose agent cannot run a unit.
const releaseWithoutUnits = "0.1.0"

func (p *unitPlacer) checkExisting(existing domain.Provisioning) error {
	machine, application := *existing.Machine, p.application
	if machine.Life != domain.Alive {
		return domain.Conflictf("cannot place a unit on machine %s: it is being removed", machine.Key.ID)
	}
	base, err := p.baseOf(machine)
	switch {
	case err != nil:
		return err
	case base == (plugins.Base{}), p.force:
	case application.Base == (plugins.Base{}):
		err = p.checkListed(base, ", the base of machine "+string(machine.Key.ID))
	case base != application.Base:
		err = domain.NotValidf("cannot place a unit on machine %s: its base is %s, and that of %s is %s; choose another machine",
			machine.Key.ID, constraints.FormatBase(base), application.Key.Name, constraints.FormatBase(application.Base))
	}
	attempt, _ := existing.Current()
	return cmp.Or(err, checkArch(p.definition, application.Base, machine, attempt.Instance), p.checkSpaces(machine, attempt.Instance))
}

// checkHost refuses a host whose new container would not fit. It reports whether the host's architecture is known.
func (p *unitPlacer) checkHost(id domain.MachineID) (archKnown bool, _ error) {
	host, err := p.provisioning(id)
	if err != nil {
		return false, err
	}
	attempt, _ := host.Current()
	return attempt.Instance.Hardware.Arch != "", cmp.Or(
		checkArch(p.definition, p.application.Base, *host.Machine, attempt.Instance), p.checkSpaces(*host.Machine, attempt.Instance))
}

// baseOf returns the base that counts for a machine, or zero if there is nothing to go by.
//
// An agent that shares its host reports the host's system, whatever the cloud was asked for. So a report
// counts only for an enrolled host, or to tell one release from another of a system that the charm lists.
func (p *unitPlacer) baseOf(machine domain.Machine) (plugins.Base, error) {
	if machine.Base != (plugins.Base{}) || !machine.Started() {
		return machine.Base, nil
	}
	var traits plugins.Traits
	if !machine.Key.ID.IsContainer() {
		cloud, err := p.tx.Cloud(machine.Cloud)
		if err != nil {
			return plugins.Base{}, err
		}
		traits = cloud.Description.Traits
	}
	reported := machine.Agent.Base
	listsSystem := slices.ContainsFunc(p.definition.Platforms, func(listed charm.Platform) bool { return listed.Base.OS == reported.OS })
	if traits.EnrolledHosts || listsSystem && !traits.LocalProcesses {
		return reported, nil
	}
	return plugins.Base{}, nil
}

// checkListed refuses a base that the charm does not list. source says where the base came from.
func (p *unitPlacer) checkListed(base plugins.Base, source string) error {
	if p.force || domain.RunsOn(p.definition, base) {
		return nil
	}
	return domain.NotValidf("charm %q does not support base %s%s; it lists %s. Choose one with --base, or add --force",
		p.definition.Name, constraints.FormatBase(base), source, domain.ListedBases(p.definition))
}

func (p *unitPlacer) checkSpaces(machine domain.Machine, instance plugins.Instance) error {
	space, lacks := missingSpace(p.info, machine, instance, p.application.Bindings.Demanded(p.info.Cloud))
	switch {
	case !lacks:
		return nil
	case len(instance.Interfaces) == 0:
		return domain.Conflictf("cannot place a unit on machine %s: %s is bound to space %q, and the machine was not asked to be in it; try again once it has started",
			machine.Key.ID, p.application.Key.Name, space)
	default:
		return domain.Conflictf("cannot place a unit on machine %s: it is not in space %q, which %s is bound to", machine.Key.ID, space, p.application.Key.Name)
	}
}

// missingSpace returns the first of the spaces that a machine is neither in nor asked to be in.
func missingSpace(info ModelContext, machine domain.Machine, instance plugins.Instance, spaces []string) (string, bool) {
	in := machine.Constraints.Plugin().Spaces.Include
	if len(in) == 0 && len(instance.Interfaces) == 0 {
		in = []string{info.Model.EffectiveConfig(info.Cluster).DefaultSpace()}
	}
	in = append(in, lists.Map(instance.Interfaces, func(device plugins.Interface) string { return device.Space })...)
	return lists.Find(spaces, func(space string) bool { return !slices.Contains(in, space) })
}

func checkArch(definition charm.Definition, base plugins.Base, machine domain.Machine, instance plugins.Instance) error {
	arch, arches := cmp.Or(instance.Hardware.Arch, machine.Constraints.Plugin().Arch), domain.ArchesOn(definition, base)
	if arch != "" && arches != nil && !slices.Contains(arches, arch) {
		return domain.NotValidf("machine %s is %s, and charm %q is built only for %s", machine.Key.ID, arch, definition.Name, domain.JoinIDs(arches))
	}
	return nil
}

func checkAgentRunsUnits(info ModelContext, machine domain.Machine) error {
	release := info.Cluster.RolloutOf(info.Model).Version
	if machine.Started() {
		release = machine.Agent.Version
	}
	if release == releaseWithoutUnits {
		return domain.Conflictf(`the unit's machine would have the agent of release %s, which cannot run units; run "muster upgrade-model -m %s" first`,
			release, info.Model.Name)
	}
	return nil
}
