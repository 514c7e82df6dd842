package containers

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/runbook"
)

func TestDoctorReportsAContainerThatARestoreForgot(t *testing.T) {
	c := bootstrap(t)
	c.MustRun(t, "add-machine", "--wait")
	backup := filepath.Join(c.Home, "backup.tar")
	c.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)
	c.MustRun(t, "add-machine", "lxd:1", "--wait")
	forgotten := c.Instance(container(t, c, "1/lxd/0").InstanceID)
	c.Node(t, "0").PowerCut(t)
	c.MustRun(t, "restore-backup", backup, "--no-prompt")
	c.WaitForAgents(t, "started", "1")

	host := readJSON[agentFile](t, c.Node(t, "1"), "agent.json")
	if result := runbook.Musterd(t, "", "redirect", host.Addresses[0], "--data-dir", forgotten.Dir); result.Code != 0 {
		t.Fatal(result)
	}
	forgotten.PowerCut(t)
	forgotten.PowerOn(t)
	harness.Eventually(t, "doctor to report the container", func() error {
		if report := c.Run(t, "doctor").Stdout; !strings.Contains(report, "container 1/lxd/0 of model controller") {
			return fmt.Errorf("it says:\n%s", report)
		}
		return nil
	})
	forgotten.Scrap(t)
}
