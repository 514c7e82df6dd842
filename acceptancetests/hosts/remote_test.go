//go:build hosts

package hosts_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/hosts"
)

// awaitSSH runs "muster ssh" until it exits with a code. ssh reads no config of this machine's.
func awaitSSH(t *testing.T, c hosts.Cluster, code int, flagsAndMachine string, rest ...string) (result harness.Result) {
	t.Helper()
	args := slices.Concat([]string{"ssh"}, strings.Fields(flagsAndMachine), []string{"-F", os.DevNull, "-oBatchMode=yes"}, rest)
	hosts.Eventually(t, fmt.Sprint("ssh to exit with ", code), func() error {
		if result = c.Run(t, args...); result.Code != code {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
	return result
}

// checkReachable runs a command on a machine or a container, and copies files, in each of the ways.
func checkReachable(t *testing.T, c hosts.Cluster, id string) {
	t.Helper()
	const script = `echo "$(id -un) $HOME $(hostname)"`
	hostname, asRoot := strings.CutPrefix(c.MustRun(t, "exec", "--machine", id, script).Stdout, "root /root ")
	equal(t, asRoot, true)
	for _, way := range []string{id, "--proxy " + id} {
		equal(t, awaitSSH(t, c, 42, way, script+"; exit 42").Stdout, "ubuntu /home/ubuntu "+hostname)
	}
	checkCopies(t, c, id)
}

// checkCopies sends a file to a machine or a container and fetches it again, directly and through a controller.
func checkCopies(t *testing.T, c hosts.Cluster, id string) {
	t.Helper()
	for _, flags := range [][]string{nil, {"--proxy"}} {
		// It is larger than SSH's window, and is not text.
		content := make([]byte, 3<<20)
		_, _ = rand.Read(content)
		sent, fetched := filepath.Join(t.TempDir(), "sent"), filepath.Join(t.TempDir(), "fetched")
		must(t, os.WriteFile(sent, content, 0o600))
		scp := slices.Concat([]string{"scp"}, flags, []string{"--", "-F", os.DevNull, "-B"})
		c.MustRun(t, slices.Concat(scp, []string{sent, id + ":my copy"})...)
		mentions(t, c.MustRun(t, "exec", "--machine", id, "sha256sum '/home/ubuntu/my copy'").Stdout, fmt.Sprintf("%x", sha256.Sum256(content)))
		c.MustRun(t, slices.Concat(scp, []string{id + ":my copy", fetched})...)
		got, err := os.ReadFile(fetched)
		must(t, err)
		equal(t, sha256.Sum256(got), sha256.Sum256(content))
	}
	// An adopted host is later compared with how it was.
	c.MustRun(t, "exec", "--machine", id, "rm '/home/ubuntu/my copy'")
}

// checkSSHKeys changes the keys of a machine whose user is ubuntu.
func checkSSHKeys(t *testing.T, c hosts.Cluster, id string) {
	t.Helper()
	mentions(t, awaitSSH(t, c, 0, "--pty "+id, "tty").Stdout, "/dev/pts/")

	key := hosts.NewKey(t)
	identity := writeSSHFile(t, c.Home, "colleague", key.Private)
	c.MustRun(t, "add-ssh-key", key.Public)
	c.MustRun(t, "remove-ssh-key", "muster-client-key")
	mentions(t, awaitSSH(t, c, 255, id, "true").Stderr, "Permission denied")
	equal(t, awaitSSH(t, c, 0, id, "-i", identity, "stat -c '%U %a' .ssh/authorized_keys").Stdout, "ubuntu 600\n")
	c.MustRun(t, "add-ssh-key", c.Data+"/ssh/muster_id_ed25519.pub")

	c.MustRun(t, "exec", "--machine", id, "rm /etc/ssh/ssh_host_* && ssh-keygen -A && systemctl restart ssh")
	awaitSSH(t, c, 0, id, "true")
}
