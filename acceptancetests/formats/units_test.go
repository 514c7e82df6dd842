package formats

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

// unitsSince is the first format whose fixtures hold a unit.
const unitsSince = 2

// keeper is the charm in the fixtures. Its status shows what it has stored.
var keeper = testcharm.Named("keeper").WithMetadata("peers: {ring: {interface: ring}}").With(testcharm.Files{
	"config.yaml":          "options: {greeting: {type: string, default: none}}\n",
	"actions.yaml":         "recall: {params: {word: {type: string}}}\n",
	"actions/recall":       "#!/bin/sh -e\naction-log recalling\naction-set word=$(action-get word)\n",
	"hooks/install":        "#!/bin/sh -e\necho install >>ran\nstate-set owner=$JUJU_UNIT_NAME\n",
	"hooks/leader-elected": "#!/bin/sh -e\n[ -n \"$(leader-get first)\" ] || leader-set first=$JUJU_UNIT_NAME\n",
	"hooks/config-changed": "#!/bin/sh -e\n" +
		`status-set active "$(config-get greeting): ran $(xargs <ran); state of $(state-get owner); first led by $(leader-get first)"` + "\n",
})

// unitsMachine returns the files of the instance that has the unit.
func unitsMachine(files []file) []file {
	unit := files[slices.IndexFunc(files, func(f file) bool { return strings.Contains(f.name, "/units/") })]
	instance, _, _ := strings.Cut(unit.name, "/units/")
	return slices.DeleteFunc(files, func(f file) bool { return !strings.HasPrefix(f.name, instance+"/") })
}

// checkUnit checks that the fixture's unit runs hooks with all that it stored, and is
// not installed again. It then adds one, whose charm must come from the controller.
func checkUnit(t *testing.T, c *harness.Cluster, format int) {
	if format < unitsSince {
		return
	}
	c.WaitForModel(t, "prod", "the unit's agent to be back", func(s harness.Status) error {
		if unit := s.Unit("keeper/0"); unit.Agent.Current != "idle" {
			return fmt.Errorf("keeper/0 is %+v", unit)
		}
		return nil
	})
	c.MustRun(t, "config", "-m", "prod", "keeper", "greeting=again", "--wait")
	c.MustRun(t, "add-unit", "-m", "prod", "keeper", "--to", "0", "--wait")
	units := c.ModelStatus(t, "prod").Units()
	if _, found := units["keeper/0"]; !found || len(units) != 2 {
		t.Errorf("the units are %+v", units)
	}
	for name, unit := range units {
		if want := "again: ran install; state of " + name + "; first led by keeper/0"; unit.Workload.Message != want {
			t.Errorf("%s says %q; want %q", name, unit.Workload.Message, want)
		}
	}
}
