//go:build hosts

package hosts_test

import (
	"testing"

	"github.com/muster-ha/muster/acceptancetests/hosts"
)

func TestClusterOnLXD(t *testing.T) {
	c := hosts.BootstrapLXD(t)
	t.Log(c.MustRun(t, "status"))
	c.MustRun(t, "add-machine")
	c.AwaitStarted(t, "1")
	first := c.Container(t, "0")
	c.MustRun(t, "destroy-controller", c.Name, "--no-prompt")
	equal(t, first.Exists(t), false)
	equal(t, hosts.LXC(t, "config", "trust", "list", "-fcsv"), "")
}
