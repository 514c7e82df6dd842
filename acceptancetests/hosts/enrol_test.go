//go:build hosts

package hosts_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/acceptancetests/hosts"
)

// ownHost is a running host that only its operator can log in to.
type ownHost struct {
	hosts.Container
	address, login, before string
}

func launchOwnHosts(t *testing.T, operator hosts.Key, count int) []ownHost {
	t.Helper()
	own := make([]ownHost, count)
	for i := range own {
		own[i].Container = hosts.Launch(t, hosts.Options{AuthorizedKeys: []string{operator.Public}, Background: true})
	}
	for i := range own {
		own[i] = asItIs(t, own[i].Container, hosts.User)
	}
	return own
}

// asItIs notes the state of a host, once that has booted.
func asItIs(t *testing.T, container hosts.Container, user string) ownHost {
	t.Helper()
	h := ownHost{Container: container}
	h.WaitBooted(t)
	h.address = h.Address(t, "eth0").String()
	h.login = user + "@" + h.address
	// sudo leaves a file of its own when it is first used.
	h.Exec(t, `su "$1" -c "sudo -n true"`, user)
	h.before = h.state(t)
	return h
}

func (h ownHost) state(t *testing.T) string {
	t.Helper()
	return h.Exec(t, `find /etc /home /root /tmp /usr/local /var/lib -name 'systemd-private-*' -prune -o -printf '%p %m %u\n' | sort
		cat /home/*/.ssh/authorized_keys; pgrep -l muster || :`)
}

func (h ownHost) checkAsItWas(t *testing.T) {
	t.Helper()
	if diff := cmp.Diff(h.before, h.state(t)); diff != "" {
		t.Errorf("%s has changed:\n%s", h.address, diff)
	}
}

func writeSSHFile(t *testing.T, home, name, content string) string {
	t.Helper()
	path := filepath.Join(home, ".ssh", name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestClusterOnManualHosts(t *testing.T) {
	t.Parallel()
	operator := hosts.NewKey(t)
	own := launchOwnHosts(t, operator, 3)
	sandbox := hosts.NewSandbox(t)
	writeSSHFile(t, sandbox.Home, "id_ed25519", operator.Private)
	known := own[0].address + " " + own[0].HostKey(t) + "\n"
	writeSSHFile(t, sandbox.Home, "known_hosts", known+own[2].address+" "+operator.Public+"\n")
	c := hosts.Bootstrap(t, sandbox, "manual/"+own[0].login)

	step(t, "refusals change nothing", func(t *testing.T) {
		mentions(t, c.MustFail(t, "add-machine", "ssh:"+own[0].login).Stderr, "already machine 0")
		mentions(t, c.MustFail(t, "bootstrap", "manual/"+own[0].login, "again").Stderr, "already has a muster agent")
		equal(t, own[0].Exec(t, "grep -c muster-cluster- /home/*/.ssh/authorized_keys"), "1")
		mentions(t, c.MustFail(t, "add-machine", "ssh:"+own[1].login).Stderr, "is unknown")
		mentions(t, c.RunWithInput(t, "yes\n", "add-machine", "ssh:"+own[2].login).Stderr, "known_hosts:2")
		mentions(t, c.MustFail(t, "enable-ha").Stderr, "no spare machines")
		own[1].checkAsItWas(t)
		own[2].checkAsItWas(t)
	})
	step(t, "enrolled hosts become controllers", func(t *testing.T) {
		writeSSHFile(t, sandbox.Home, "known_hosts", known+own[2].address+" "+own[2].HostKey(t)+"\n")
		mentions(t, c.RunWithInput(t, "yes\n", "add-machine", "ssh:"+own[1].login).Stderr, "created machine 1")
		mentions(t, c.MustRun(t, "add-machine", "ssh:"+own[2].login, "--dry-run", "--format", "json").Stdout,
			`"machines":[],"dry-run":true,"prospects":[{"node":"`+own[2].login)
		mentions(t, c.MustRun(t, "add-machine", "ssh:"+own[2].login, "--format", "json").Stdout, `"machines":["2"]`)
		c.MustRun(t, "enable-ha", "--to", "1,2")
		c.AwaitStarted(t, "1", "2")
		c.WaitForControllers(t, "0", "1", "2")
		mentions(t, c.MustFail(t, "power-cycle", "1", "--no-prompt").Stderr, "is a manual host")
	})
	step(t, "the first host is given back as it was", func(t *testing.T) {
		c.MustRun(t, "remove-machine", "0", "--no-prompt", "--wait")
		own[0].checkAsItWas(t)
	})
	step(t, "destroy-controller gives back the rest", func(t *testing.T) {
		if output := c.MustRun(t, "destroy-controller", c.Name, "--no-prompt").Stderr; strings.Contains(output, "WARNING") {
			t.Error(output)
		}
		own[1].checkAsItWas(t)
		own[2].checkAsItWas(t)
	})
}
