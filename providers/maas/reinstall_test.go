package maas

import (
	"testing"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

func TestABaseIsRefusedOnlyIfNoImageCanBeIt(t *testing.T) {
	site := []api.Image{{Name: "ubuntu/jammy", Architecture: "amd64/ga-22.04"}, {Name: "centos/centos70", Architecture: "amd64/generic"}}
	withNewer := append([]api.Image{{Name: "ubuntu/unheard-of", Architecture: "amd64/generic"}}, site...)
	for _, test := range []struct {
		name, os, channel, arch string
		images                  []api.Image
		refused                 bool
	}{
		{"listed", "ubuntu", "22.04", "amd64", site, false},
		{"any architecture", "ubuntu", "22.04", "", site, false},
		{"another system", "centos", "centos70", "amd64", site, false},
		{"another architecture", "ubuntu", "22.04", "arm64", site, true},
		{"not imported", "ubuntu", "24.04", "amd64", withNewer, true},
		{"no such release", "ubuntu", "40.04", "amd64", site, true},
		{"perhaps a newer release", "ubuntu", "40.04", "amd64", withNewer, false},
		{"an empty listing", "ubuntu", "24.04", "amd64", nil, false},
	} {
		err := checkImage(test.images, plugins.Base{OS: test.os, Channel: test.channel}, test.arch)
		if (plugins.KindOf(err) == plugins.Invalid) != test.refused {
			t.Errorf("%s: got %v; want refused = %v", test.name, err, test.refused)
		}
	}
}
