package domain

import (
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/plugins"
)

// This file has the rules about where a charm runs.

// preferredUbuntu is the LTS releases, best first. Commands choose by it, so it is part of format 2.
// 24.04 is what a cloud is most likely to have an image of, and what LXD is asked for by default.
var preferredUbuntu = []string{"24.04", "26.04", "22.04", "20.04", "18.04", "16.04", "14.04"}

// PreferredBase returns the best of the bases that a charm lists, or zero if it lists none.
func PreferredBase(definition charm.Definition) plugins.Base {
	if len(definition.Platforms) == 0 {
		return plugins.Base{}
	}
	for _, release := range preferredUbuntu {
		if base := (plugins.Base{OS: "ubuntu", Channel: release}); RunsOn(definition, base) {
			return base
		}
	}
	return definition.Platforms[0].Base
}

// RunsOn reports whether a charm lists a base, or lists none.
func RunsOn(definition charm.Definition, base plugins.Base) bool {
	return len(definition.Platforms) == 0 || slices.ContainsFunc(definition.Platforms, func(p charm.Platform) bool { return p.Base == base })
}

// ListedBases names a charm's bases, for a message.
func ListedBases(definition charm.Definition) string {
	names := lists.Map(definition.Platforms, func(p charm.Platform) string { return constraints.FormatBase(p.Base) })
	slices.Sort(names)
	return JoinIDs(slices.Compact(names))
}

// ArchesOn returns, in order, the architectures that a charm is built for on a base,
// or on any if it does not list that one. It returns nil if any will do.
func ArchesOn(definition charm.Definition, base plugins.Base) []string {
	listed := RunsOn(definition, base)
	var arches []string
	for _, platform := range definition.Platforms {
		switch {
		case listed && platform.Base != base:
		case len(platform.Arches) == 0:
			return nil
		default:
			arches = append(arches, platform.Arches...)
		}
	}
	slices.Sort(arches)
	return slices.Compact(arches)
}

// LimitArch returns constraints that give only a machine that the charm is built for.
// agents is the architectures that the cluster has an agent for, and so may take.
func LimitArch(wanted constraints.Value, definition charm.Definition, base plugins.Base, agents []string) (constraints.Value, error) {
	arches, asked := ArchesOn(definition, base), wanted.Plugin().Arch
	usable := lists.Filter(agents, func(arch string) bool { return slices.Contains(arches, arch) })
	switch {
	case arches == nil, slices.Contains(arches, asked), asked == "" && len(usable) == len(agents):
		return wanted, nil
	case asked != "":
		return wanted, NotValidf("the constraints ask for arch=%s, and charm %q is built only for %s", asked, definition.Name, JoinIDs(arches))
	case len(usable) == 0:
		return wanted, NotValidf("charm %q is built only for %s, and muster has an agent only for %s", definition.Name, JoinIDs(arches), JoinIDs(agents))
	}
	arch, err := constraints.Parse("arch=" + usable[0])
	if err != nil {
		return wanted, NotValidf("%v", err)
	}
	return arch.Over(wanted), nil
}
