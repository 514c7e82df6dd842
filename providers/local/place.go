package local

import (
	"runtime"
	"slices"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
)

var (
	zones    = []string{"a", "b", "c"}
	hostArch = providerutil.DebianArch(runtime.GOARCH)
)

// place returns the zone for a new instance, or why there can be none.
func place(req plugins.AcquireRequest) (string, error) {
	spec := req.Spec
	switch arch := spec.Constraints.Arch; {
	case arch != "" && arch != hostArch:
		return "", plugins.Errorf(plugins.Invalid, "the local cloud has only %s instances, not %q", hostArch, arch)
	case len(spec.Arches) > 0 && !slices.Contains(spec.Arches, hostArch):
		return "", plugins.Errorf(plugins.Invalid, "the local cloud has only %s instances, and there is no agent for them", hostArch)
	case spec.Placement.Host != "" || spec.Placement.Instance != "":
		return "", plugins.Errorf(plugins.Invalid, "the local cloud has no named hosts")
	}

	wanted := spec.Constraints.Zones
	pinned := slices.DeleteFunc([]string{spec.Placement.Zone, req.Candidate.Hardware.Zone}, func(zone string) bool { return zone == "" })
	for _, zone := range slices.Concat(pinned, wanted.Include, wanted.Exclude) {
		if !slices.Contains(zones, zone) {
			return "", plugins.Errorf(plugins.Invalid, "unknown zone %q: the local cloud has %s", zone, strings.Join(zones, ", "))
		}
	}
	if len(pinned) > 0 {
		return pinned[0], nil
	}
	for _, zone := range zones {
		if providerutil.ZoneAllowed(wanted, zone) {
			return zone, nil
		}
	}
	return "", plugins.Errorf(plugins.Invalid, "the zones constraint excludes every zone")
}
