//go:build hosts

package hosts

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// User may log in to a launched container, and use sudo without a password.
const User = "debian"

// Container is an instance of the private LXD, whoever made it.
type Container struct {
	Name string
}

// Options say what kind of container to launch.
type Options struct {
	// AuthorizedKeys may log in as User.
	AuthorizedKeys []string
	// Nesting lets the container run LXD.
	Nesting bool
	// Background leaves WaitBooted to the caller, so that several can boot at once.
	Background bool
}

// NestingConfig lets a container, or all those of a profile, run LXD.
func NestingConfig() []string {
	// Without writable cgroups, inner containers fail to start on a hybrid hierarchy.
	return []string{"security.nesting=true", "raw.lxc=lxc.mount.auto=cgroup:rw:force"}
}

// Launch boots a container that lasts until the test ends.
func Launch(t testing.TB, options Options) Container {
	t.Helper()
	c := Container{Name: uniqueName("host-")}
	args := []string{"init", Image, c.Name}
	if len(options.AuthorizedKeys) > 0 {
		keys, err := json.Marshal(options.AuthorizedKeys)
		if err != nil {
			t.Fatal(err)
		}
		args = append(args, "-c", fmt.Sprintf("cloud-init.user-data=#cloud-config\nssh_authorized_keys: %s\n", keys))
	}
	if options.Nesting {
		for _, setting := range NestingConfig() {
			args = append(args, "-c", setting)
		}
	}
	LXC(t, args...)
	t.Cleanup(func() { LXC(t, "delete", "--force", c.Name) })
	LXC(t, "start", c.Name)
	if !options.Background {
		c.WaitBooted(t)
	}
	return c
}

// Start powers the container on, and waits for its boot to end.
func (c Container) Start(t testing.TB) {
	t.Helper()
	LXC(t, "start", c.Name)
	c.WaitBooted(t)
}

// Stop cuts the container's power.
func (c Container) Stop(t testing.TB) {
	t.Helper()
	LXC(t, "stop", "--force", c.Name)
}

// Restart reboots the container cleanly, and waits for its boot to end.
func (c Container) Restart(t testing.TB) {
	t.Helper()
	LXC(t, "restart", c.Name)
	c.WaitBooted(t)
}

// WaitBooted waits until systemd, and so cloud-init, has started everything.
func (c Container) WaitBooted(t testing.TB) {
	t.Helper()
	Eventually(t, c.Name+" to boot", func() error {
		_, err := c.Try(t, "systemctl is-system-running --wait | grep -x -e running -e degraded")
		return err
	})
}

// Exec runs a shell script as root, and returns its trimmed output.
func (c Container) Exec(t testing.TB, script string, args ...string) string {
	t.Helper()
	output, err := c.Try(t, script, args...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

// Try is Exec for a script that may fail.
func (c Container) Try(t testing.TB, script string, args ...string) (string, error) {
	t.Helper()
	return try(t, "lxc", append([]string{"exec", c.Name, "--", "sh", "-ec", script, "sh"}, args...)...)
}

// Address waits for a global address on one of the container's interfaces, and
// prefers IPv4.
func (c Container) Address(t testing.TB, device string) netip.Addr {
	t.Helper()
	var address netip.Addr
	Eventually(t, "an address on "+c.Name, func() error {
		listed := c.Exec(t, `ip -o address show dev "$1" scope global -tentative | awk '{ print $4; exit }'`, device)
		prefix, err := netip.ParsePrefix(listed)
		address = prefix.Addr()
		return err
	})
	return address
}

// HostKey is the container's SSH host key, as in authorized_keys.
func (c Container) HostKey(t testing.TB) string {
	t.Helper()
	return c.Exec(t, "cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub")
}

// ImportImage gives the LXD inside a nesting container the test image, under
// the alias Image. It leaves that LXD uninitialised.
func (c Container) ImportImage(t testing.TB) {
	t.Helper()
	LXC(t, "config", "device", "add", c.Name, "image", "disk", "source="+os.Getenv("MUSTER_TEST_IMAGE"), "path=/mnt/image.tar", "readonly=true")
	c.Exec(t, `lxd waitready && lxc --quiet image import /mnt/image.tar --alias "$1"`, Image)
	LXC(t, "config", "device", "remove", c.Name, "image")
}

// Key is an SSH key pair.
type Key struct {
	// Private is PEM, and Public a line of authorized_keys.
	Private, Public string
}

// NewKey makes an SSH key pair.
func NewKey(t testing.TB) Key {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		t.Fatal(err)
	}
	public, err := ssh.NewPublicKey(private.Public())
	if err != nil {
		t.Fatal(err)
	}
	return Key{Private: string(pem.EncodeToMemory(block)), Public: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))}
}
