package lxd

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

// addCharmProfile puts what charms ask for in the instance's own config and devices.
// A profile object would have to be deleted with its last instance; these cannot outlive it.
func addCharmProfile(instance *rest.NewInstance, profile *plugins.LXDProfile) error {
	if profile == nil {
		return nil
	}
	if err := profile.Check(); err != nil {
		return err
	}
	maps.Copy(instance.Config, profile.Config)
	for _, name := range slices.Sorted(maps.Keys(profile.Devices)) {
		if _, taken := instance.Devices[name]; taken {
			return plugins.Errorf(plugins.Invalid, "device %q of the charm's LXD profile has the name of the instance's root disk or of a NIC; rename it in the charm", name)
		}
		instance.Devices[name] = profile.Devices[name]
	}
	return nil
}
