package constraints

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/plugins"
)

// Check says every way in which an instance breaks the request it answers.
//
// The placement and spec.Arches always count; a constraint counts only if its
// key is among those that the provider honours. An architecture, zone or
// number that the cloud did not report breaks nothing.
func Check(spec plugins.Spec, honoured []string, got plugins.Instance) error {
	faults := placementFaults(spec.Placement, got)
	if arch := got.Hardware.Arch; arch != "" && len(spec.Arches) > 0 && !slices.Contains(spec.Arches, arch) {
		faults = append(faults, fmt.Sprintf("it is %s, and muster has an agent only for %s", arch, strings.Join(spec.Arches, ", ")))
	}
	for _, rule := range grammar {
		if slices.Contains(honoured, rule.key) {
			faults = append(faults, constraintFaults(rule.key, spec, got)...)
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return errors.Errorf("instance %s is not what was asked for: %s", cmp.Or(got.Name, string(got.ID)), strings.Join(faults, "; "))
}

// ZoneAllowed says whether spec lets an instance be in zone. A placement in a
// zone overrides the zones constraint.
func ZoneAllowed(spec plugins.Spec, zone string) bool {
	if spec.Placement.Zone != "" {
		return zone == spec.Placement.Zone
	}
	zones := spec.Constraints.Zones
	return !slices.Contains(zones.Exclude, zone) && (len(zones.Include) == 0 || slices.Contains(zones.Include, zone))
}

func placementFaults(want plugins.Placement, got plugins.Instance) []string {
	var faults []string
	if zone := got.Hardware.Zone; want.Zone != "" && zone != "" && zone != want.Zone {
		faults = append(faults, fmt.Sprintf("it is in zone %s, not %s", zone, want.Zone))
	}
	if want.Host != "" && !onHost(want.Host, got) {
		faults = append(faults, "it is not host "+want.Host)
	}
	if want.Instance != "" && got.ID != want.Instance {
		faults = append(faults, fmt.Sprintf("its id is %s, not %s", got.ID, want.Instance))
	}
	return faults
}

// onHost accepts the instance's name, with or without its domain; one of its
// addresses; or its zone, which is how a cloud names a cluster member.
func onHost(host string, got plugins.Instance) bool {
	if host == got.Name || host == got.Hardware.Zone {
		return true
	}
	// A host reached over SSH may come with a user and a port.
	host = host[strings.LastIndex(host, "@")+1:]
	if bare, _, err := net.SplitHostPort(host); err == nil {
		host = bare
	}
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return got.Name == address.String() || slices.ContainsFunc(got.Interfaces, func(i plugins.Interface) bool {
			return slices.Contains(i.Addresses, address)
		})
	}
	host, name := strings.ToLower(strings.TrimSuffix(host, ".")), strings.ToLower(got.Name)
	shortHost, _, _ := strings.Cut(host, ".")
	shortName, _, _ := strings.Cut(name, ".")
	return host == name || host == shortName || shortHost == name
}

func constraintFaults(key string, spec plugins.Spec, got plugins.Instance) []string {
	want, has := spec.Constraints, got.Hardware
	switch key {
	case keyArch:
		if want.Arch != "" && has.Arch != "" && has.Arch != want.Arch {
			return []string{fmt.Sprintf("it is %s, not %s", has.Arch, want.Arch)}
		}
	case keyCores:
		return shortfall(key, has.Cores, want.Cores, "")
	case keyMem:
		return shortfall(key, has.MemMiB, want.MemMiB, "M")
	case keyRootDisk:
		return shortfall(key, has.RootDiskMiB, want.RootDiskMiB, "M")
	case keyTags:
		return filterFaults(want.Tags, has.Tags, "it lacks tag ", "it has excluded tag ")
	case keySpaces:
		spaces := lists.Map(got.Interfaces, func(device plugins.Interface) string { return device.Space })
		return filterFaults(want.Spaces, spaces, "it is not in space ", "it is in excluded space ")
	case keyZones:
		if spec.Placement.Zone == "" && has.Zone != "" && !ZoneAllowed(spec, has.Zone) {
			return []string{fmt.Sprintf("it is in zone %s, which the zones constraint rules out", has.Zone)}
		}
	}
	return nil
}

func shortfall(key string, has, want uint64, unit string) []string {
	if has == 0 || has >= want {
		return nil
	}
	return []string{fmt.Sprintf("it has %s=%d%s, less than %d%s", key, has, unit, want, unit)}
}

func filterFaults(want plugins.Filter, has []string, lacking, excluded string) []string {
	var faults []string
	for _, name := range want.Include {
		if !slices.Contains(has, name) {
			faults = append(faults, lacking+name)
		}
	}
	for _, name := range want.Exclude {
		if slices.Contains(has, name) {
			faults = append(faults, excluded+name)
		}
	}
	return faults
}
