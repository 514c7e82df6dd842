package domain

import (
	"fmt"
	"strings"
	"testing"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/constraints"
)

var mixedSpaces = SpaceNames{"Public_API", "-Old  net-", "Admin_Net", "admin_net", "OAM", "oam", "réseau"}

func TestSpacesResolveToTheCloudsSpelling(t *testing.T) {
	for given, want := range map[string]string{
		"mem=1G spaces=publicapi,^admin_net": "mem=1024M spaces=Public_API,^admin_net",
		"spaces=publicapi,Public_API":        "spaces=Public_API",
		"spaces=oam,^OAM":                    "spaces=oam,^OAM",
		"spaces=missing":                     "spaces=missing",
		"spaces=":                            "spaces=",
		"spaces=^adminnet":                   "could be any of Admin_Net, admin_net",
		"spaces=publicapi,^Public_API":       "both wanted and excluded",
		"spaces=rseau":                       "a name that muster cannot use",
		"spaces=old-net":                     "a name that muster cannot use",
	} {
		value, err := constraints.Parse(given)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := mixedSpaces.ResolveConstraints(value); got.String() != want && (!errors.Is(err, errors.NotValid) || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %q, %v; want %q", given, got, err, want)
		}
	}
}

func TestOnlyANameThatResolvesIsShownAsJujus(t *testing.T) {
	for _, own := range mixedSpaces {
		if got, want := mixedSpaces.JujuName(own), map[string]string{"Public_API": "publicapi"}[own]; got != want {
			t.Errorf("%s: got %q, want %q", own, got, want)
		}
	}
}

func TestSpacesInConfig(t *testing.T) {
	values := config.Values{"juju-ha-space": "publicapi", "default-space": "alpha", "apt-no-proxy": "publicapi"}
	err := mixedSpaces.ResolveConfig(values)
	if got := fmt.Sprint(values); err != nil || got != "map[apt-no-proxy:publicapi default-space: juju-ha-space:Public_API]" {
		t.Errorf("got %s, %v", got, err)
	}
}
