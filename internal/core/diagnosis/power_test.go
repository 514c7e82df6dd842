package diagnosis

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestPowerCycleIsNamedOnlyWhereItCanWork(t *testing.T) {
	for name, test := range map[string]struct {
		id       domain.MachineID
		state    plugins.State
		switches bool
		want     string
	}{
		"off":               {"3", plugins.StateStopped, true, `it is powered off; run "muster power-cycle -m controller 3" to switch it on`},
		"hung":              {"3", plugins.StateRunning, true, `its agent is down; check its power and network; if it has hung, run "muster power-cycle -m controller 3"`},
		"off, on any cloud": {"3", plugins.StateStopped, false, "it is powered off; check its power and network, or run"},
		"a container":       {"3/lxd/0", plugins.StateStopped, true, `it is powered off; run "lxc start node" on machine 3`},
	} {
		e := healthy()
		m := &e.Machines[0]
		m.Key.ID, m.Down, e.Listings[0].SwitchesPower = test.id, true, test.switches
		m.Attempt = domain.Attempt{Machine: m.Key, Cloud: "c", Phase: domain.Joined, Instance: plugins.Instance{Name: "node", State: test.state}}
		if finding := e.machines()[0]; !strings.HasPrefix(finding.Message+"; "+finding.NextStep, test.want) {
			t.Errorf("%s: got %+v; want %q", name, finding, test.want)
		}
	}
}
