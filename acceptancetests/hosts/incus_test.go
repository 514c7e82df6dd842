//go:build hosts

package hosts_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/hosts"
	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/plugintest"
)

func TestIncus(t *testing.T) {
	t.Parallel()
	incus := hosts.StartIncus(t)
	cloud := plugins.Cloud{Name: "localhost", Endpoint: incus.Endpoint()}

	t.Run("conforms", func(t *testing.T) {
		plugintest.Run(t, plugintest.Config{Binary: hosts.Binary(t, "muster-provider-lxd"), Cloud: cloud, Spec: lxdSpec("default")})
		equal(t, incus.Run(t, "config", "show"), "config: {}")
	})
	t.Run("says why an operation failed", func(t *testing.T) {
		p := configured(t, "lxd", cloud)
		spec := lxdSpec("default")
		spec.Base, spec.Settings["lxd-image-server"] = plugins.Base{OS: "ubuntu", Channel: "22.04"}, emptyImageServer(t)
		_, err := p.tryAcquire(newMark(), spec)
		failsWith(t, err, plugins.Invalid, "incus image import FILE --alias muster/ubuntu@22.04/")
		failsWith(t, err, plugins.Invalid, "downloading one failed: Incus: ")

		inst := p.acquire(lxdSpec("default"))
		incus.Run(t, "config", "set", inst.Name, "raw.lxc=lxc.hook.pre-start=/bin/false")
		p.start(inst, emptyUserData)
		mentions(t, p.await(inst, plugins.StateFailed, 0).Message, "Incus: Failed to run")
	})
	t.Run("serves a restricted token", func(t *testing.T) { checkRestrictedToken(t, incus) })
}

// machineZones returns the zone of each machine of the current model, in the order of their ids.
func machineZones(t *testing.T, c hosts.Cluster) string {
	t.Helper()
	status := c.Await(t, "the status", func(harness.Status) error { return nil })
	var zones []string
	for _, id := range status.IDs() {
		_, zone, _ := strings.Cut(status.Machines[id].Hardware, "availability-zone=")
		zones = append(zones, id+":"+strings.Fields(zone + " ?")[0])
	}
	return strings.Join(zones, " ")
}

func TestClusterOnTwoIncusMembers(t *testing.T) {
	t.Parallel()
	incus := hosts.StartIncusCluster(t, "east", "west")
	locations := func() string {
		return fmt.Sprint(slices.Sorted(strings.FieldsSeq(incus.Run(t, "list", "--all-projects", "-cL", "-fcsv"))))
	}
	sandbox := harness.New(t)
	sandbox.Setenv("INCUS_DIR", incus.Dir)

	incus.Run(t, "cluster", "set", "east", "scheduler.instance=manual")
	c := hosts.Bootstrap(t, sandbox, "localhost", "--model-default", "lxd-image-server=none")
	equal(t, machineZones(t, c), "0:west")

	step(t, "controllers spread over the members", func(t *testing.T) {
		incus.Run(t, "cluster", "unset", "east", "scheduler.instance")
		c.MustRun(t, "enable-ha")
		c.AwaitStarted(t, "1", "2")
		c.WaitForControllers(t, "0", "1", "2")
		mentions(t, locations(), "east", "west")
	})
	step(t, "a reserved member takes only what names it", func(t *testing.T) {
		incus.Run(t, "cluster", "set", "east", "scheduler.instance=manual")
		c.MustRun(t, "add-model", "work")
		c.MustRun(t, "add-machine")
		c.MustRun(t, "add-machine", "zone=east")
		c.AwaitStarted(t, "0", "1")
		equal(t, machineZones(t, c), "0:west 1:east")
	})
	step(t, "destroy-controller leaves nothing, though localhost has come to mean LXD", func(t *testing.T) {
		sandbox.Setenv("INCUS_DIR", "")
		sandbox.Setenv("LXD_DIR", os.Getenv("LXD_DIR"))
		c.MustRun(t, "destroy-controller", c.Name, "--no-prompt", "--destroy-all-models")
		equal(t, locations(), "[]")
		equal(t, strings.Contains(incus.Run(t, "config", "trust", "list", "-fcsv"), "muster"), false)
	})
}
