package domain

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/plugins"
)

// ProfileOf returns a charm's LXD profile, which is empty if it has none.
func ProfileOf(definition charm.Definition) plugins.LXDProfile {
	if definition.LXDProfile == nil {
		return plugins.LXDProfile{}
	}
	return plugins.LXDProfile(*definition.LXDProfile)
}

// SameProfile reports whether two profiles ask for the same.
func SameProfile(a, b plugins.LXDProfile) bool {
	return maps.Equal(a.Config, b.Config) && maps.EqualFunc(a.Devices, b.Devices, maps.Equal)
}

// HasProfile reports whether a charm asks anything of LXD.
func HasProfile(definition charm.Definition) bool {
	return !SameProfile(ProfileOf(definition), plugins.LXDProfile{})
}

// MergeProfiles returns what one instance needs for both profiles, unless they disagree.
func MergeProfiles(a, b plugins.LXDProfile) (plugins.LXDProfile, error) {
	config, err := mergeAgreeing("key", a.Config, b.Config, func(x, y string) bool { return x == y })
	if err != nil {
		return plugins.LXDProfile{}, err
	}
	devices, err := mergeAgreeing("device", a.Devices, b.Devices, maps.Equal)
	return plugins.LXDProfile{Config: config, Devices: devices}, err
}

func mergeAgreeing[V any](noun string, a, b map[string]V, equal func(V, V) bool) (map[string]V, error) {
	merged := map[string]V{}
	maps.Copy(merged, a)
	for _, name := range slices.Sorted(maps.Keys(b)) {
		if other, has := a[name]; has && !equal(other, b[name]) {
			return nil, Conflictf("the LXD profiles disagree on %s %.120q", noun, name)
		}
		merged[name] = b[name]
	}
	return merged, nil
}
