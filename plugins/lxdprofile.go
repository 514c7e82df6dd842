package plugins

import (
	"maps"
	"slices"
	"strings"
)

// LXDProfile is what trusted charms ask of an LXD instance, in LXD's own terms.
type LXDProfile struct {
	Config map[string]string
	// Devices has each device's options, by its name.
	Devices map[string]map[string]string
}

// reservedLXDKeys are the prefixes of the keys that say whose an instance is, what
// it boots with, how large it is, and whether it can be deleted.
var reservedLXDKeys = []string{
	"user.muster.", "user.user-data", "user.vendor-data", "user.network-config", "user.meta-data", "cloud-init.",
	"volatile.", "image.", "boot.", "limits.", "migration.", "security.protection.", "security.devlxd", "security.guestapi",
}

// lxdDeviceTypes has neither disks nor NICs, which come from a machine's constraints.
var lxdDeviceTypes = []string{"unix-char", "unix-block", "gpu", "usb"}

// Check fails with Invalid if the profile sets what is for muster or the operator to choose.
// Controllers of different releases must agree on its answer, so its rules do not change.
func (p LXDProfile) Check() error {
	for _, key := range slices.Sorted(maps.Keys(p.Config)) {
		if slices.ContainsFunc(reservedLXDKeys, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			return Errorf(Invalid, "an LXD profile may not set %.120q, which is for muster or the operator to choose", key)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Devices)) {
		if kind := p.Devices[name]["type"]; !slices.Contains(lxdDeviceTypes, kind) {
			return Errorf(Invalid, "device %.120q of an LXD profile has the type %.32q, which is not one of %s", name, kind, strings.Join(lxdDeviceTypes, ", "))
		}
	}
	return nil
}
