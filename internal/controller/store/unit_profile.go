package store

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// This file has the rules for charms' LXD profiles. An instance is created with the profiles
// of its machine's alive units, and is never changed, since LXD applies many keys only at a
// restart. So once an attempt has been claimed, a command that would need a change is refused.

// LXDProfile returns what the alive units of a machine in LXD ask of its instance, or nil.
func (r Reader) LXDProfile(machine domain.MachineKey) (*plugins.LXDProfile, error) {
	profile, err := r.profileOfOthers(machine, "")
	if err != nil || domain.SameProfile(profile, plugins.LXDProfile{}) {
		return nil, err
	}
	return &profile, nil
}

// profileOfOthers merges the profiles of a machine's alive and trusted units, but for those of one application.
func (r Reader) profileOfOthers(machine domain.MachineKey, except domain.ApplicationName) (merged plugins.LXDProfile, _ error) {
	units, err := r.UnitsOn(machine)
	if err != nil {
		return merged, err
	}
	contexts, err := r.UnitContexts(units)
	if err != nil {
		return merged, err
	}
	for _, unit := range contexts {
		if unit.Unit.Life != domain.Alive || !unit.Application.Trusted || unit.Application.Key.Name == except {
			continue
		}
		if merged, err = domain.MergeProfiles(merged, domain.ProfileOf(unit.Charm.Definition)); err != nil {
			return merged, err
		}
	}
	return merged, nil
}

// inLXD is false for an enrolled host, whose cloud is not the model's.
func inLXD(info ModelContext, machine domain.Machine) bool {
	return machine.Key.ID.IsContainer() || machine.Cloud == info.Cloud.Name && info.Cloud.Description.Type == domain.ContainerType
}

func instanceRequested(machine domain.Machine) bool { return machine.Claim != "" || machine.Started() }

// stampProfile notes that a new attempt's instance will have a profile, since that outlasts the units that asked for it.
func (tx *tx) stampProfile(claim plugins.Claim, after *domain.Provisioning) error {
	if !tx.atFormat(2) {
		return nil
	}
	info, err := tx.ModelContext(after.Key.Model)
	if err != nil || !onCloudsLXD(info, *after.Machine) {
		return err
	}
	profile, err := tx.LXDProfile(after.Key)
	if i := slices.IndexFunc(after.Attempts, func(a domain.Attempt) bool { return a.Claim == claim }); i >= 0 {
		after.Attempts[i].Profiled = profile != nil
	}
	return err
}

// checkProfile refuses a new unit whose charm's profile would not be in force on its machine.
func (p *unitPlacer) checkProfile(machine domain.Machine) error {
	if !inLXD(p.info, machine) || !domain.HasProfile(p.definition) {
		return nil
	}
	present, err := p.tx.profileOfOthers(machine.Key, "")
	if err != nil {
		return err
	}
	needed, err := p.tx.addProfile(p.info, present, p.definition, p.application, machine)
	if err == nil && instanceRequested(machine) && !domain.SameProfile(present, needed) {
		return domain.Conflictf("cannot place a unit on machine %s: charm %q has an LXD profile, which takes effect only when an instance is created. "+
			"Leave out --to for a new machine, or use --to lxd:%s for a new container", machine.Key.ID, p.definition.Name, hostOrSelf(machine.Key))
	}
	return err
}

func hostOrSelf(machine domain.MachineKey) domain.MachineID {
	if machine.ID.IsContainer() {
		return machine.Host().ID
	}
	return machine.ID
}

// checkRefreshedProfile refuses a charm whose profile would not be the one in force on a unit's machine.
func (r Reader) checkRefreshedProfile(info ModelContext, definition charm.Definition, application domain.Application, unit domain.UnitContext) error {
	if !inLXD(info, unit.Machine) || domain.SameProfile(domain.ProfileOf(definition), domain.ProfileOf(unit.Charm.Definition)) {
		return nil
	}
	if instanceRequested(unit.Machine) {
		return domain.Conflictf("cannot refresh %s: this charm has another LXD profile, and the instance of unit %s keeps the one that it was created with. "+
			"Deploy the charm under another name, or remove the units that are in LXD, refresh, and add units again", application.Key.Name, unit.Unit.Key.Name)
	}
	if !domain.HasProfile(definition) {
		return nil
	}
	others, err := r.profileOfOthers(unit.Machine.Key, application.Key.Name)
	if err == nil {
		_, err = r.addProfile(info, others, definition, application, unit.Machine)
	}
	return err
}

// addProfile returns a machine's profile with a charm's added, if the charm may have that.
func (r Reader) addProfile(info ModelContext, present plugins.LXDProfile, definition charm.Definition, application domain.Application, machine domain.Machine) (plugins.LXDProfile, error) {
	profile := domain.ProfileOf(definition)
	if err := profile.Check(); err != nil {
		return present, domain.NotValidf("charm %q cannot run in LXD: %v", definition.Name, err)
	}
	if !application.Trusted {
		return present, domain.Conflictf(`charm %q has an LXD profile, which can give its container access to the host; `+
			`to allow that, add --trust to deploy or refresh, or run "muster trust -m %s %s"`, definition.Name, info.Model.Name, application.Key.Name)
	}
	if onCloudsLXD(info, machine) {
		if err := r.checkNoWriters(info.Model, "an LXD profile on the cloud's own hosts"); err != nil {
			return present, err
		}
	}
	if machine.Key.ID.IsContainer() {
		// The host's agent passes the profile on, and an older one would drop it.
		host, err := r.Machine(machine.Key.Host())
		if err != nil {
			return present, err
		}
		if host.Started() && host.Agent.Version == releaseWithoutUnits {
			return present, domain.Conflictf(`machine %s has the agent of release %s, which cannot give a container an LXD profile; run "muster upgrade-model -m %s" first`,
				host.Key.ID, host.Agent.Version, info.Model.Name)
		}
	}
	merged, err := domain.MergeProfiles(present, profile)
	if err != nil {
		return present, domain.Conflictf("charm %q cannot share machine %s with the units that are there: %v", definition.Name, machine.Key.ID, err)
	}
	return merged, nil
}

// checkTrustUnused refuses to withdraw the trust that a unit's profile rests on.
func (r Reader) checkTrustUnused(info ModelContext, application domain.ApplicationKey) error {
	units, err := r.aliveUnitContexts(application)
	for _, unit := range units {
		if inLXD(info, unit.Machine) && domain.HasProfile(unit.Charm.Definition) {
			return domain.Conflictf(`cannot withdraw trust from %s: the instance of unit %s has the charm's LXD profile, and would keep it. `+
				`First remove each unit that is in LXD, as with "muster remove-unit -m %s %[2]s"`, application.Name, unit.Unit.Key.Name, info.Model.Name)
		}
	}
	return err
}
