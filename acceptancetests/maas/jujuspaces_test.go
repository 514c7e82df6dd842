package maas

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestJujusNamesForSpaces(t *testing.T) {
	t.Parallel()
	hardware := inventory(t, "two-spaces")
	hardware.Spaces = map[string]netip.Prefix{"Public_API": hardware.Spaces["space-first"], "Admin_Net": hardware.Spaces["space-isolated"]}
	for i := range hardware.Nodes {
		hardware.Nodes[i].Spaces = []string{"Public_API", "Admin_Net"}
	}
	s := newSite(t, maassim.Config{Inventory: hardware})
	s.bootstrap(t, "--config", "juju-ha-space=adminnet", "--model-default", "default-space=publicapi", "--constraints", "spaces=publicapi")

	step(t, "they are stored as MAAS spells them", func(t *testing.T) {
		says(t, s.machine(t, "0").Constraints, "spaces=Public_API,Admin_Net")
		says(t, s.MustRun(t, "model-config", "default-space").Stdout, "Public_API")
		s.MustRun(t, "controller-config", "juju-mgmt-space=publicapi")
		says(t, s.MustRun(t, "controller-config", "juju-mgmt-space").Stdout, "Public_API")
		says(t, s.MustRun(t, "spaces", "--format", "yaml").Stdout, "name: Public_API", "juju-name: publicapi")
		says(t, s.MustRun(t, "subnets", "--space", "publicapi").Stdout, hardware.Spaces["Public_API"].String())
	})
	step(t, "either spelling in a file means the same machine", func(t *testing.T) {
		s.MustRun(t, "apply", s.file(t, "juju.yaml", "machines: {web: {constraints: spaces=adminnet}}"), "--wait")
		for _, name := range []string{"adminnet", "Admin_Net"} {
			again := s.MustRun(t, "apply", s.file(t, "again.yaml", "machines: {web: {constraints: spaces="+name+"}}")).Output()
			says(t, again, "nothing to change")
			equal(t, "a difference is reported", strings.Contains(again, "was not added with"), false)
		}
	})
	step(t, "a name that fits two spaces is refused", func(t *testing.T) {
		must(t, s.sim.Operator.AddSpace("admin_net", netip.MustParsePrefix("192.0.2.0/24")))
		s.MustRun(t, "reload-spaces")
		says(t, s.MustFail(t, "add-machine", "--constraints", "spaces=adminnet").Stderr, "Admin_Net", "admin_net")
		says(t, s.MustRun(t, "add-machine", "--constraints", "spaces=admin_net", "--dry-run").Stdout, "is in admin_net")
	})
}
