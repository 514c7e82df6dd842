package containers

import (
	"path/filepath"
	"testing"
)

func TestARestoreForgetsNoKeptContainer(t *testing.T) {
	c := bootstrap(t)
	c.MustRun(t, "add-machine", "lxd", "--wait")
	controller, kept := c.Node(t, "0"), c.Instance(container(t, c, "1/lxd/0").InstanceID)
	backup := filepath.Join(c.Home, "backup.tar")
	c.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)
	c.MustRun(t, "remove-machine", "1/lxd/0", "--keep-instance", "--no-prompt", "--wait")
	controller.PowerCut(t)
	c.MustRun(t, "restore-backup", backup, "--no-prompt")
	c.WaitForAgents(t, "started", "1")

	c.MustRun(t, "remove-machine", "1/lxd/0", "--force", "--no-prompt", "--wait")
	if !kept.Exists() {
		t.Fatal("the kept container was released")
	}
	kept.Scrap(t)
}
