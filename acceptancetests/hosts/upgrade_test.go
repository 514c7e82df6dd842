//go:build hosts

package hosts_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/hosts"
)

// releaseOf returns the folder of a release that has only an agent.
func releaseOf(t *testing.T, agent []byte) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "musterd"), agent, 0o700))
	return dir
}

// checkUpgradeUnderSystemd fails one upgrade of a sole controller and completes
// another. Neither may look to systemd like the end of the service.
func checkUpgradeUnderSystemd(t *testing.T, c hosts.Cluster) {
	status := c.Status(t)
	old, controller := status.Model.Version, c.Container(t, status.IDs()[0])
	const (
		service = "systemctl show musterd -p ActiveState -p MainPID -p NRestarts -p InvocationID"
		running = `/proc/$(systemctl show musterd -p MainPID --value)/exe --version`
	)
	before := controller.Exec(t, service)

	crash, err := os.ReadFile("/bin/false")
	must(t, err)
	crash = fmt.Append(crash, "muster-release:998.0.0;muster-format:999;")
	mentions(t, c.MustFail(t, "upgrade-controller", releaseOf(t, crash), "-y").Stderr, "went back to "+old)
	equal(t, controller.Exec(t, service), before)
	mentions(t, controller.Exec(t, running), old)

	// Another number of the same length makes another release, with no compiler.
	next := fmt.Sprint((old[0]-'0')%9+1) + old[1:]
	agent, err := os.ReadFile(harness.Binary(t, "musterd"))
	must(t, err)
	for _, stamp := range []string{"muster-source:%s;", "muster-release:%s;"} {
		agent = bytes.ReplaceAll(agent, fmt.Appendf(nil, stamp, old), fmt.Appendf(nil, stamp, next))
	}
	c.MustRun(t, "upgrade-controller", releaseOf(t, agent), "-y")
	equal(t, controller.Exec(t, service), before)
	mentions(t, controller.Exec(t, running), next)

	// The unit starts the new release from now on.
	controller.Exec(t, "systemctl restart musterd")
	equal(t, c.WaitForControllers(t, status.IDs()...).Model.Version, next)
	mentions(t, controller.Exec(t, running), next)
}
