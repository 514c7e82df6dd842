package constraints

import (
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/plugins"
)

func ubuntu(version string) plugins.Base { return plugins.Base{OS: "ubuntu", Channel: version} }

// seriesBases holds the series that Juju 3.6 knows, and Ubuntu's later ones.
var seriesBases = map[string]plugins.Base{
	"precise": ubuntu("12.04"), "quantal": ubuntu("12.10"), "raring": ubuntu("13.04"), "saucy": ubuntu("13.10"),
	"trusty": ubuntu("14.04"), "utopic": ubuntu("14.10"), "vivid": ubuntu("15.04"), "wily": ubuntu("15.10"),
	"xenial": ubuntu("16.04"), "yakkety": ubuntu("16.10"), "zesty": ubuntu("17.04"), "artful": ubuntu("17.10"),
	"bionic": ubuntu("18.04"), "cosmic": ubuntu("18.10"), "disco": ubuntu("19.04"), "eoan": ubuntu("19.10"),
	"focal": ubuntu("20.04"), "groovy": ubuntu("20.10"), "hirsute": ubuntu("21.04"), "impish": ubuntu("21.10"),
	"jammy": ubuntu("22.04"), "kinetic": ubuntu("22.10"), "lunar": ubuntu("23.04"), "mantic": ubuntu("23.10"),
	"noble": ubuntu("24.04"), "oracular": ubuntu("24.10"), "plucky": ubuntu("25.04"), "questing": ubuntu("25.10"),
	"resolute": ubuntu("26.04"),

	"centos7": {OS: "centos", Channel: "7"}, "centos9": {OS: "centos", Channel: "9"},
}

// ParseSeries reads a series: a name such as "jammy", or the version of an
// Ubuntu release. The empty string is the zero base.
func ParseSeries(text string) (plugins.Base, error) {
	if base, known := seriesBases[strings.ToLower(text)]; known || text == "" {
		return base, nil
	}
	if SeriesOf(ubuntu(text)) != "" {
		return ubuntu(text), nil
	}
	if hint := seriesHint(text); hint != "" {
		return plugins.Base{}, errors.Errorf("unknown series %.32q%s", text, hint)
	}
	return plugins.Base{}, errors.Errorf("unknown series %.32q; give a base such as ubuntu@24.04 instead", text)
}

// SeriesOf returns the name of a base's series, or "" if it has none.
func SeriesOf(base plugins.Base) string {
	for series, known := range seriesBases {
		if known == base {
			return series
		}
	}
	return ""
}

func seriesHint(text string) string {
	return suggest.Hint(text, slices.Sorted(maps.Keys(seriesBases)))
}
