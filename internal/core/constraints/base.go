package constraints

import (
	"regexp"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/plugins"
)

var basePattern = regexp.MustCompile(`^([a-z][a-z0-9-]*)@([a-z0-9][a-z0-9.-]*)(?:/([a-z]+))?$`)

// ParseBase reads a base such as "ubuntu@22.04" or "ubuntu@22.04/stable", or
// the name of a series, such as "jammy".
// The empty string is the zero base, which asks for the cloud's default.
func ParseBase(text string) (plugins.Base, error) {
	if text == "" {
		return plugins.Base{}, nil
	}
	if base, isSeries := seriesBases[strings.ToLower(text)]; isSeries {
		return base, nil
	}
	parts := basePattern.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return plugins.Base{}, errors.Errorf("base %q is not of the form ubuntu@24.04, nor a series such as noble%s", text, seriesHint(text))
	}
	if risk := parts[3]; risk != "" && risk != "stable" {
		return plugins.Base{}, errors.Errorf("base %q has risk %q; only stable is supported", text, risk)
	}
	return plugins.Base{OS: parts[1], Channel: parts[2]}, nil
}

// FormatBase is the inverse of ParseBase.
func FormatBase(base plugins.Base) string {
	if base == (plugins.Base{}) {
		return ""
	}
	return base.OS + "@" + base.Channel
}
