//go:build hosts

package hosts_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/balanced"
	"github.com/muster-ha/muster/acceptancetests/hosts"
)

// The balancer shares the host of the nested container, since nothing else can reach behind that host's NAT.
// hello/1 saves a boot by sharing controller 0, and is removed before any controller loses its power.
const examplePlacements = `
machines: {"0": {}, "1": {}, "2": {}}
applications:
  hello: {to: ["1", "0", "2"]}
  balancer: {to: ["1"]}
`

// exampleServices lists the applications whose servers systemd is running.
const exampleServices = `systemctl list-units --plain --no-legend --state=running 'example-*' | cut -d- -f2 | xargs`

// It changes the default profile, so it must not run beside other tests.
func TestTheExampleBundleOnLXD(t *testing.T) {
	allowNesting(t)
	c := hosts.BootstrapLXD(t)
	controller := c.Container(t, "0")
	var front hosts.Container
	var frontID string
	site := balanced.Site{Cluster: c.Cluster, Model: "controller", Get: func(t testing.TB, url string) (string, error) {
		page, err := front.Try(t, `curl --silent --show-error --fail "$1"`, url)
		return page + "\n", err
	}}

	step(t, "the bundle's units run as services", func(t *testing.T) {
		bundle, err := filepath.Abs("../../docs/examples/bundle.yaml")
		must(t, err)
		overlay := filepath.Join(t.TempDir(), "placements.yaml")
		must(t, os.WriteFile(overlay, []byte(examplePlacements), 0o600))
		c.MustRun(t, "enable-ha")
		site.Change(t, "deploy", bundle, "--overlay", overlay, "--map-machines", "0=0")
		c.WaitForControllers(t, "0", "1", "2")
		frontID = c.Status(t).Unit("balancer/0").Machine
		front = c.Container(t, frontID)
		equal(t, front.Exec(t, exampleServices), "balancer hello vitals")
		equal(t, controller.Exec(t, exampleServices), "hello vitals")
	})
	step(t, "juju-exec works from a service", func(t *testing.T) {
		checkJujuExec(t, front)
		equal(t, controller.Exec(t, `juju-exec -u hello/1 'echo $JUJU_UNIT_NAME'`), "hello/1")
	})
	step(t, "the balancer follows the units, through the loss of the leader", func(t *testing.T) {
		front.ImportImage(t)
		var stopped hosts.Container
		site.PowerCut = func(t testing.TB, id string) {
			// A boot could tidy up what the removal of hello/1 had missed, so this cannot wait until afterwards.
			awaitNoTraceOfUnits(t, controller)
			stopped = c.Container(t, id)
			stopped.Stop(t)
		}
		site.Exercise(t, "--to", "lxd:"+frontID)
		equal(t, c.Status(t).Unit("hello/3").Machine, frontID+"/lxd/0")
		equal(t, front.Exec(t, `lxc exec "$(lxc list -cn -fcsv)" -- sh -ec "$1"`, exampleServices), "hello vitals")
		stopped.Start(t)
	})
	step(t, "a host reboots with its container", func(t *testing.T) {
		checkHostReboot(t, c, site, frontID)
		site.Check(t, "hello/0", "hello/3", "hello/4")
	})
	step(t, "a reprovisioned machine's unit serves again", func(t *testing.T) {
		// The rolling reboots need three units that do not share the balancer's machine.
		site.Change(t, "add-unit", "hello", "-n", "2")
		checkReprovision(t, c, site, "hello/4")
		// This also waits for the balancer to run its hooks, and so to learn the new address.
		site.Change(t, "remove-unit", "hello/0", "hello/3", "--no-prompt")
		site.Check(t, "hello/4", "hello/5", "hello/6")
	})
	step(t, "web units and controllers reboot in turn, and no request or write fails", func(t *testing.T) {
		checkRollingReboots(t, c, site, "hello/4", "hello/5", "hello/6")
	})
	step(t, "services and juju-exec have come back", func(t *testing.T) {
		c.Container(t, c.Status(t).Unit("hello/4").Machine).Exec(t, `systemctl is-active example-hello-4
			juju-exec -u hello/4 'curl --silent --fail "http://$(network-get website --bind-address):$(config-get port)"' | grep 'from hello/4'`)
	})
}

// checkReprovision gives a unit's machine a new instance.
func checkReprovision(t *testing.T, c hosts.Cluster, site balanced.Site, unit string) {
	t.Helper()
	id := c.Status(t).Unit(unit).Machine
	old := c.Container(t, id)
	old.Exec(t, "touch /root/old")
	site.Change(t, "reprovision-machine", id, "--no-prompt")
	equal(t, c.Status(t).Unit(unit).Machine, id)
	renewed := c.Container(t, id)
	renewed.Exec(t, "test ! -e /root/old")
	if old != renewed && old.Exists(t) {
		t.Errorf("the old instance %s is still there", old.Name)
	}
}

// checkJujuExec calls it as a charm's timer would, with nothing of a hook's environment. The machine has hello/0 and balancer/0.
func checkJujuExec(t *testing.T, machine hosts.Container) {
	t.Helper()
	machine.Exec(t, `systemd-run --quiet --wait --pipe /usr/bin/juju-exec -u hello/0 "$1"`,
		`relation-set -r "$(relation-ids website)" woken=yes`)
	hosts.Eventually(t, "the balancer to read what the command wrote", func() error {
		_, err := machine.Try(t, `juju-exec -u balancer/0 'relation-get -r "$(relation-ids backend)" woken hello/0' | grep -x yes`)
		return err
	})
	equal(t, machine.Exec(t, `/usr/bin/juju-run hello/0 'exit 7' || echo $?`), "7")
	mentions(t, machine.Exec(t, `! runuser -u nobody -- /usr/bin/juju-exec -u hello/0 true 2>&1`), "try sudo")
}

// awaitNoTraceOfUnits waits until a machine has none of Juju's paths, and nothing of the examples' services.
func awaitNoTraceOfUnits(t testing.TB, machine hosts.Container) {
	t.Helper()
	hosts.Eventually(t, "the last unit's links and services to go", func() error {
		left := machine.Exec(t, `find /usr/bin /var/lib -maxdepth 1 -name 'juju*'
			find /etc/systemd/system -name 'example-*'
			pgrep --list-full --full 'server[.]py' || test $? = 1`)
		if left != "" {
			return fmt.Errorf("%s still has:\n%s", machine.Name, left)
		}
		return nil
	})
}
