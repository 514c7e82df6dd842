package site

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestMachinesNewerThanABackupAreTakenBack(t *testing.T) {
	t.Parallel()
	e := newEstate(t, maassim.Config{Inventory: racks()})
	e.deploy(t, maassim.DefaultUser, "db1")
	// A restore waits for as long as a request to MAAS can live.
	clouds := filepath.Join(e.Home, "clouds.yaml")
	brief := strings.Replace(read(t, e.sim.CloudsFile()), "ssh-port:", "request-lifetime: 1s\n            ssh-port:", 1)
	must(t, os.WriteFile(clouds, []byte(brief), 0o600))
	e.MustRun(t, "add-cloud", "maas", "-f", clouds, "--force")
	c := e.Bootstrap(t, "maas", "prod", "--to", "head1", "--bootstrap-constraints", "tags=controller")
	backup := filepath.Join(e.Home, "backup")
	e.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)
	e.MustRun(t, "add-machine", "web1", "--wait")
	e.MustRun(t, "adopt-machine", "db1", "--accept-new-host-keys")
	e.MustRun(t, "add-machine", "spare", "--wait")
	e.MustRun(t, "add-model", "later", "--no-switch")
	e.MustRun(t, "add-machine", "-m", "later", "web2", "--wait")
	e.MustRun(t, "lock-machine", "spare")
	e.MustRun(t, "lock-machine", "-m", "later", "web2")
	for _, hostname := range []string{"web1", "db1", "spare"} {
		harness.Eventually(t, hostname+" to listen for redirects", func() error {
			if !strings.Contains(read(t, filepath.Join(e.sim.NodeDir(hostname), "agent.json")), "redirect-addresses") {
				return errors.New("it does not know its addresses")
			}
			return nil
		})
	}
	pidFile := filepath.Join(e.sim.NodeDir("web1"), "musterd.pid")
	pid := read(t, pidFile)
	must(t, e.sim.Operator.Release("head1"))
	harness.Eventually(t, "the controller to be gone", func() error {
		if e.node(t, "head1").Status != maassim.Ready {
			return errors.New("its node is still being released")
		}
		return nil
	})
	e.MustRun(t, "restore-backup", backup, "--to", "head2", "--no-prompt")
	says(t, e.Run(t, "doctor").Stdout, "unknown: web1", "unknown: web2", "unknown: db1")

	says(t, e.MustFail(t, "kill-controller", c.Name, "--no-prompt").Stderr, "the cloud shows a lock on", "(spare)", "(web2)")

	says(t, e.MustRun(t, "adopt-machine", "web1", "--dry-run").Stdout, "web1: would be taken back as machine 1")
	result := e.MustRun(t, "adopt-machine", "web1", "db1", "web2", "spare", "--accept-new-host-keys")
	says(t, result.Stdout, "web1: taken back as machine 1", "db1: taken back as machine 2")
	// Its model is not in the backup, so it is adopted like any other node.
	status := c.WaitForAgents(t, "started", "1", "2", "3", adoptedAs(t, result, "web2"))
	equal(t, "web1 counts as adopted", status.Machines["1"].Adopted, true)
	equal(t, "db1 counts as adopted", status.Machines["2"].Adopted, true)
	equal(t, "the pid of web1's agent", read(t, pidFile), pid)
	equal(t, "doctor finds an unknown instance", strings.Contains(e.Run(t, "doctor").Stdout, "unknown:"), false)
	says(t, e.MustRun(t, "adopt-machine", "web1").Stdout, "already machine 1")

	for _, hostname := range []string{"spare", "web2"} {
		says(t, e.node(t, hostname).Annotations["muster-machine"], "/locked")
		says(t, e.MustFail(t, "remove-machine", hostname, "--release", "--no-prompt").Stderr, "is locked")
	}
	e.MustRun(t, "unlock-machine", "spare", "web2")
	e.MustRun(t, "remove-machine", "3", "--release", "--no-prompt", "--wait")
	equal(t, "spare", e.node(t, "spare").Status, maassim.Ready)

	// This is all that kill-controller would go by.
	equal(t, "web1 is marked as adopted", e.node(t, "web1").Annotations["muster-adopted"] != "", true)
	e.MustRun(t, "destroy-controller", c.Name, "--no-prompt")
	equal(t, "web1", e.node(t, "web1").Status, maassim.Deployed)
	e.wantJujus(t, false, "db1")
	equal(t, "web2", e.node(t, "web2").Status, maassim.Deployed)
	says(t, read(t, filepath.Join(e.sim.NodeRoot("web2"), "home/ubuntu/.ssh/authorized_keys")), "muster-client-key")
	must(t, errors.Join(e.sim.Operator.Release("web1"), e.sim.Operator.Release("web2")))
}
