package units

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

// TestUnits tells each story in a model of its own, on one cluster.
func TestUnits(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "shared")
	for name, story := range map[string]func(*testing.T, model){
		"fleet":       deployScaleAndRemove,
		"order":       hooksRunInOrder,
		"reboots":     rebootsRestartTheAgent,
		"settings":    settingsReachTheCharm,
		"resources":   resourcesAreFetchedAndReplaced,
		"storage":     storageIsFolders,
		"lock":        oneHookRunsAtATime,
		"errors":      failedHooksWaitForAnOperator,
		"retries":     failedHooksAreRetried,
		"resignation": aRemovedLeaderIsSucceeded,
		"batches":     refreshGoesInTurn,
		"release":     onlyMachinesMadeForUnitsGo,
		"stuck":       removalSaysWhatIsInTheWay,
		"away":        aUnitRemovedWhileDownIsStoppedLater,
		"unborn":      unitsWaitForTheirMachine,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(t, addModel(t, c, name))
		})
	}
	t.Run("destruction", func(t *testing.T) {
		t.Parallel()
		aModelGoesWithItsUnits(t, c)
	})
}

func deployScaleAndRemove(t *testing.T, m model) {
	charm := m.Charm("ubuntu", `if [ $hook = start ]; then open-port 808${JUJU_UNIT_NAME#*/}; application-version-set 24.04; fi`).
		With(testcharm.Files{"manifest.yaml": `bases: [{name: ubuntu, channel: "24.04", architectures: [amd64, arm64]}]`})
	says(t, m.MustRun(t, "deploy", charm.Archive(t), "-n", "6", "--wait").Output(), "ubuntu/5")
	// The maas suite places units in containers and on named nodes, which this cloud does not have.
	says(t, m.MustFail(t, "add-unit", "ubuntu", "--to", "lxd:0").Stderr, `cannot add a container on cloud "local"`)
	says(t, m.MustRun(t, "add-unit", "ubuntu", "--to", "0").Output(), "added unit ubuntu/6 on machine 0")
	m.MustRun(t, "config", "ubuntu", "greeting=hello", "--wait")

	status := m.status(t)
	application := status.Applications["ubuntu"]
	equal(t, "units", len(application.Units), 7)
	equal(t, "leaders", len(application.Leaders()), 1)
	equal(t, "the application's status", application.Status.Current, "active")
	equal(t, "the workload's version", application.Version, "24.04")
	for name, unit := range application.Units {
		equal(t, name, unit.Workload.Current+" "+unit.Agent.Current+" "+unit.Workload.Message, "active idle hello")
		wantList(t, "the ports of "+name, unit.OpenPorts, "808"+strings.TrimPrefix(name, "ubuntu/")+"/tcp")
	}
	says(t, m.MustRun(t, "status").Stdout, "\nApp ", "\nUnit ", "\nMachine ", application.Leaders()[0]+"*", "8080/tcp", "hello")
	wantJujuKeys(t, m, application.Leaders()[0])
	says(t, m.MustRun(t, "exec", "--application", "ubuntu", "echo $JUJU_UNIT_NAME on $JUJU_MACHINE_ID").Stdout, "ubuntu/3 on 3", "ubuntu/6 on 0")

	var nodes []harness.Node
	for _, machine := range status.Machines {
		nodes = append(nodes, m.cluster.Instance(machine.InstanceID))
	}
	m.MustRun(t, "remove-application", "ubuntu", "--no-prompt", "--wait")
	status = m.status(t)
	equal(t, "applications and machines left", len(status.Applications)+len(status.Machines), 0)
	for _, node := range nodes {
		equal(t, node.Dir+" is there", node.Exists(), false)
	}
	for name := range application.Units {
		hooks := m.Hooks(t, name)
		wantList(t, "the last hooks of "+name, hooks[len(hooks)-2:], "stop", "remove")
	}
}

// wantJujuKeys checks the keys of status that jubilant and operators' scripts read.
func wantJujuKeys(t *testing.T, m model, leader string) {
	t.Helper()
	type object = map[string]any
	has := func(parent any, keys ...string) object {
		t.Helper()
		found, _ := parent.(object)
		for _, key := range keys {
			if _, present := found[key]; !present {
				t.Errorf("status lacks %q among %v", key, slices.Sorted(maps.Keys(found)))
			}
		}
		return found
	}
	status := has(decode[any](t, m.MustRun(t, "status", "--format", "json")), "model", "machines", "applications", "controller")
	application := has(has(status["applications"])["ubuntu"],
		"charm", "charm-name", "charm-origin", "charm-rev", "exposed", "base", "version", "application-status", "endpoint-bindings", "units")
	has(application["base"], "name", "channel")
	has(application["application-status"], "current", "message", "since")
	unit := has(has(application["units"])[leader], "workload-status", "juju-status", "leader", "machine", "public-address", "open-ports")
	has(unit["workload-status"], "current", "message", "since")
	has(unit["juju-status"], "current", "since", "version")
}
