package region

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Version is a MAAS release.
type Version struct {
	Text         string
	major, minor int
}

// ParseVersion reads a version such as "3.3.11" or "3.6.0~beta1".
func ParseVersion(text string) (Version, error) {
	v := Version{Text: text}
	if _, err := fmt.Sscanf(text, "%d.%d", &v.major, &v.minor); err != nil {
		return Version{}, fmt.Errorf("MAAS version %q is not like 3.3.11", text)
	}
	return v, nil
}

// AtLeast reports whether v is major.minor or later.
func (v Version) AtLeast(major, minor int) bool {
	return v.major > major || v.major == major && v.minor >= minor
}

// KeepsBrokenOwned says that marking a machine broken leaves its owner.
func (v Version) KeepsBrokenOwned() bool { return v.AtLeast(3, 6) }

// UsesWorkflows says that a deployment switches the power after its request is
// answered, and a release before.
func (v Version) UsesWorkflows() bool { return v.AtLeast(3, 6) }

// HasVMHosts is false for the releases after 3.8, which drop them.
func (v Version) HasVMHosts() bool { return !v.AtLeast(3, 9) }

// Image is an operating system that MAAS can install.
type Image struct{ OS, Series string }

var ubuntuVersions = map[string]string{"focal": "20.04", "jammy": "22.04", "noble": "24.04", "resolute": "26.04"}

// Kernel is the image's hwe_kernel, or empty.
func (i Image) Kernel() string {
	if version := ubuntuVersions[i.Series]; version != "" {
		return "ga-" + version
	}
	return ""
}

func parseImage(name string) Image {
	system, series, _ := strings.Cut(name, "/")
	return Image{OS: system, Series: series}
}

// Images names what can be deployed.
func (r *Region) Images() []string { return slices.Clone(r.config.Images) }

// findImage resolves deploy's distro_series.
func findImage(config Config, asked string) (Image, error) {
	for _, name := range config.Images {
		image := parseImage(name)
		aliases := []string{"", name, image.Series}
		if version := ubuntuVersions[image.Series]; version != "" && config.Version.AtLeast(3, 6) {
			aliases = append(aliases, version, "ubuntu/"+version)
		}
		if slices.Contains(aliases, asked) {
			return image, nil
		}
	}
	choices := append([]string{""}, slices.Sorted(slices.Values(config.Images))...)
	return Image{}, FieldErrors{"distro_series": {
		fmt.Sprintf("'%s' is not a valid distro_series.  It should be one of: %s.", asked, quoted(choices)),
	}}
}

// unavailable is what deploy answers for the image when no rack can be reached.
func (i Image) unavailable() error {
	return Refuse(http.StatusBadRequest, "Deployment operating system %s %s is unavailable.", i.OS, i.Series)
}

// quoted joins items as Python would print them.
func quoted(items []string) string { return "'" + strings.Join(items, "', '") + "'" }
