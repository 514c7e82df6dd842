package containerprovisioner

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/machine/netplan"
)

func TestControllersAreReachedThroughTheHostUnlessASpaceLeadsToOne(t *testing.T) {
	way := func(from, to string, answers bool) path {
		return path{from: netip.MustParseAddr(from), to: netip.MustParseAddr(to), answers: answers}
	}
	public := []netplan.Space{{Name: "public", Subnets: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/24")}}}
	admin := way("10.0.0.5", "10.0.0.6", true)
	for name, test := range map[string]struct {
		paths []path
		want  string
	}{
		"one answers by the space":          {[]path{admin, way("10.1.0.5", "10.1.0.6", true)}, ""},
		"the default route leads nowhere":   {[]path{admin, way("10.1.0.5", "10.9.0.6", false)}, "10.0.0.6"},
		"one is down, and may be back soon": {[]path{admin, way("10.0.0.5", "10.0.0.7", false)}, "10.0.0.6 10.0.0.7"},
		"the host is a controller":          {[]path{way("127.0.0.1", "127.0.0.1", true), way("10.0.0.5", "10.0.0.5", true)}, "10.0.0.5"},
	} {
		if got := strings.Join(outsideSpaces(test.paths, public), " "); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
