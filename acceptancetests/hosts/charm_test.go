//go:build hosts

package hosts_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/hosts"
)

// packCharm makes a .charm file of a folder in testdata.
func packCharm(t *testing.T, name string) string {
	t.Helper()
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	must(t, archive.AddFS(os.DirFS(filepath.Join("testdata", name))))
	must(t, archive.Close())
	file := filepath.Join(t.TempDir(), name+".charm")
	must(t, os.WriteFile(file, content.Bytes(), 0o600))
	return file
}

// runAndWait runs a command with --wait, and the patience that real boots need.
func runAndWait(t *testing.T, c hosts.Cluster, args ...string) {
	t.Helper()
	if result := c.StartWithin(t, 6*time.Minute, append(args, "--wait", "--timeout", "5m")...).Wait(); result.Code != 0 {
		t.Fatalf("%s\n%s", result, c.Run(t, "debug-log", "--no-tail", "-n", "60"))
	}
}

// workloadPIDs fails unless both of a unit's workloads are running.
func workloadPIDs(t *testing.T, machine hosts.Container, name string) string {
	t.Helper()
	return machine.Exec(t, `systemctl is-active --quiet "$1"
		grep -q infinity "/proc/$(cat "/run/$1.pid")/cmdline"
		systemctl show --value -p MainPID "$1"; cat "/run/$1.pid"`, name)
}

func TestACharmOnLXD(t *testing.T) {
	t.Parallel()
	c := hosts.BootstrapLXD(t)
	web := packCharm(t, "web")
	var first, second hosts.Container

	step(t, "a profile needs trust", func(t *testing.T) {
		mentions(t, c.MustFail(t, "deploy", web).Stderr, "has an LXD profile", "--trust")
	})
	step(t, "a profile that LXD rejects is shown, and can be corrected", func(t *testing.T) {
		mistaken := filepath.Join(t.TempDir(), "web")
		must(t, os.CopyFS(mistaken, os.DirFS("testdata/web")))
		must(t, os.WriteFile(filepath.Join(mistaken, "lxd-profile.yaml"), []byte("config: {security.nestling: true}\n"), 0o600))
		failure := c.MustFail(t, "deploy", mistaken, "--trust", "--base", "debian@12", "--force", "--wait")
		mentions(t, failure.Stderr, "security.nestling", "retry-provisioning")
		c.MustRun(t, "refresh", "web", "--path", web, "--force-base")
		runAndWait(t, c, "remove-application", "web", "--no-prompt")
	})
	step(t, "a charm for Ubuntu deploys on another base by force", func(t *testing.T) {
		c.MustRun(t, "add-model", "work")
		deploy := []string{"deploy", web, "-n", "2", "--trust", "--base", "debian@12"}
		mentions(t, c.MustFail(t, deploy...).Stderr, "--force")
		runAndWait(t, c, append(deploy, "--force")...)
		first, second = c.Container(t, "0"), c.Container(t, "1")
		equal(t, first.Exec(t, "echo $FROM_PROFILE; cat /srv/web/web-0"), "yes\n/srv/web")
		mentions(t, c.MustFail(t, "trust", "web", "--remove").Stderr, "cannot withdraw trust")
	})
	step(t, "add-unit in a container, whose host has only the default image", func(t *testing.T) {
		first.ImportImage(t)
		failure := c.MustFail(t, "add-unit", "web", "--to", "lxd:0", "--wait")
		remedy := regexp.MustCompile(`lxc image alias create muster/debian@12/\w+ \w+`).FindString(failure.Stderr)
		if remedy == "" {
			t.Fatalf("no alias is suggested in %s", failure)
		}
		first.Exec(t, remedy)
		c.MustRun(t, "retry-provisioning", "0/lxd/0")
		hosts.Eventually(t, "the unit to start in a container with the profile", func() error {
			_, err := first.Try(t, `lxc exec "$(lxc list -cn -fcsv)" -- sh -c 'test "$FROM_PROFILE" = yes -a -s /run/web-2.pid'`)
			return err
		})
	})
	step(t, "add-unit on a named host", func(t *testing.T) {
		runAndWait(t, c, "add-unit", "web", "--to", first.Name)
		equal(t, first.Exec(t, "cat /srv/web/web-3"), "/srv/web")
	})
	step(t, "config and status", func(t *testing.T) {
		runAndWait(t, c, "config", "web", "greeting=hello")
		status := c.MustRun(t, "status").Stdout
		mentions(t, status, "App ", "Unit ", "Machine ", "0/lxd/0")
		greeted := 0
		for line := range strings.Lines(status) {
			if strings.HasPrefix(line, "web/") && strings.Contains(line, "active") && strings.Contains(line, "hello") {
				greeted++
			}
		}
		equal(t, greeted, 4)
	})
	step(t, "ssh reaches a unit", func(t *testing.T) {
		equal(t, awaitSSH(t, c, 0, "web/1", "hostname").Stdout, second.Name+"\n")
	})
	step(t, "workloads outlive a restart of the agent", func(t *testing.T) {
		before := workloadPIDs(t, second, "web-1")
		second.Exec(t, "systemctl restart musterd")
		runAndWait(t, c, "config", "web", "greeting=again")
		equal(t, workloadPIDs(t, second, "web-1"), before)
		equal(t, second.Exec(t, "grep -cx start /var/log/web-1.hooks"), "1")
	})
	step(t, "juju-reboot reboots, and start runs again", func(t *testing.T) {
		second.Exec(t, "touch /run/before-reboot")
		runAndWait(t, c, "config", "web", "reboot=web/1")
		hosts.Eventually(t, "start to run after a boot", func() error {
			_, err := second.Try(t, "test ! -e /run/before-reboot; test -s /run/web-1.pid")
			return err
		})
		second.WaitBooted(t)
		workloadPIDs(t, second, "web-1")
		equal(t, second.Exec(t, "grep -cx start /var/log/web-1.hooks"), "2")
		c.AwaitStarted(t, "1")
	})
	step(t, "remove-application leaves no instance", func(t *testing.T) {
		runAndWait(t, c, "remove-application", "web", "--no-prompt")
		equal(t, first.Exists(t) || second.Exists(t), false)
		c.Await(t, "the model to be empty", func(s harness.Status) error {
			if len(s.Machines) > 0 {
				return fmt.Errorf("it has %+v", s.Machines)
			}
			return nil
		})
	})
}
