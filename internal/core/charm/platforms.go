package charm

import (
	stderrors "errors"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/plugins"
)

// maxPlatforms bounds the series, the bases, and the architectures of each. It is far more than any charm lists.
const maxPlatforms = 100

// BaseOf returns the base that a manifest or Charmhub means. A channel's risk, as in "22.04/stable", is dropped.
func BaseOf(name, channel string) (plugins.Base, error) {
	track, _, _ := strings.Cut(channel, "/")
	return constraints.ParseBase(name + "@" + track)
}

// readSeries reads where an older charm runs.
func (d *Definition) readSeries(top mapping) error {
	node := top.at("series")
	names, err := node.Texts()
	if err != nil {
		return err
	}
	if len(names) > maxPlatforms {
		return node.Errorf("there are more than %d series", maxPlatforms)
	}
	if slices.Contains(names, "kubernetes") {
		return forKubernetes(node, "its series is kubernetes")
	}
	for _, name := range names {
		// One that muster does not know, such as win2019, leaves the others usable.
		if base, err := constraints.ParseSeries(name); err == nil && name != "" {
			d.addPlatform(Platform{Base: base})
		}
	}
	if len(names) > 0 && len(d.Platforms) == 0 {
		return node.Errorf("muster knows none of the charm's series, such as %.32q", names[0])
	}
	return nil
}

// readManifest reads the bases that the charm was built for, which replace its series.
func (d *Definition) readManifest(top mapping) error {
	items, err := top.at("bases").List()
	if len(items) == 0 {
		return err
	}
	if len(items) > maxPlatforms {
		return top.at("bases").Errorf("there are more than %d bases", maxPlatforms)
	}
	d.Platforms = nil
	for _, item := range items {
		platform, err := readPlatform(item)
		if err != nil {
			return err
		}
		d.addPlatform(platform)
	}
	return nil
}

func readPlatform(item yamlfile.Node) (Platform, error) {
	fields, err := mappingOf(item)
	name, nameErr := fields.at("name").Text()
	channel, channelErr := fields.at("channel").Text()
	arches, archesErr := fields.at("architectures").Texts()
	if err := stderrors.Join(err, nameErr, channelErr, archesErr); err != nil {
		return Platform{}, err
	}
	base, err := BaseOf(name, channel)
	if err != nil {
		return Platform{}, item.Errorf(`a base needs a "name" such as ubuntu, and a "channel" such as "24.04"`)
	}
	if len(arches) > maxPlatforms {
		return Platform{}, item.Errorf("there are more than %d architectures", maxPlatforms)
	}
	if slices.Contains(arches, "all") {
		return Platform{Base: base}, nil
	}
	for i, arch := range arches {
		arches[i] = debianArch(arch)
	}
	return Platform{Base: base, Arches: arches}, nil
}

// debianArch translates the kernel's names, which older versions of charmcraft wrote.
func debianArch(arch string) string {
	switch arch {
	case "x86_64":
		return "amd64"
	case "aarch64":
		return "arm64"
	case "ppc64", "ppc64le":
		return "ppc64el"
	}
	return arch
}

// addPlatform keeps one entry for each base, in the charm's order, since the first is its default.
func (d *Definition) addPlatform(platform Platform) {
	at := slices.IndexFunc(d.Platforms, func(p Platform) bool { return p.Base == platform.Base })
	switch {
	case at < 0:
		d.Platforms = append(d.Platforms, platform)
	case len(platform.Arches) == 0 || len(d.Platforms[at].Arches) == 0:
		d.Platforms[at].Arches = nil
	default:
		d.Platforms[at].Arches = slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.Platforms[at].Arches, platform.Arches))))
	}
}
