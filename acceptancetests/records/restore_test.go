package records

import (
	"crypto/ed25519"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// newSSHKey returns a line of authorized_keys.
func newSSHKey(t *testing.T, comment string) string {
	t.Helper()
	public, _, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) + " " + comment
}

// wantKeys checks which of some comments are among a model's SSH keys.
func wantKeys(t *testing.T, c *harness.Cluster, model string, want map[string]bool) {
	t.Helper()
	listed := c.MustRun(t, "ssh-keys", "-m", model).Stdout
	for comment, wanted := range want {
		if strings.Contains(listed, comment) != wanted {
			t.Errorf("model %s having key %s: want %t, in:\n%s", model, comment, wanted, listed)
		}
	}
}

func invite(t *testing.T, c *harness.Cluster, user string) string {
	t.Helper()
	return strings.TrimSpace(c.MustRun(t, "add-user", user, "--access", "admin").Stdout)
}

func TestARemovedUsersSSHKeysGo(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	c.MustRun(t, "add-model", "web", "--no-switch")
	bob, shared := newLaptop(t), newSSHKey(t, "shared@desk")
	succeeded(t, bob.register(t, invite(t, c, "bob")))
	succeeded(t, bob.run(t, "add-ssh-key", "-m", "controller", newSSHKey(t, "bob@laptop"), shared))
	c.MustRun(t, "add-ssh-key", "-m", "web", "--user", "bob", newSSHKey(t, "bob@phone"))
	c.MustRun(t, "add-ssh-key", "-m", "controller", shared)
	failed(t, c.Run(t, "add-ssh-key", "--user", "nobody", newSSHKey(t, "stray")), "nobody")

	succeeded(t, c.Run(t, "remove-user", "bob", "--no-prompt"), "bob@laptop", "bob@phone")
	wantKeys(t, c, "controller", map[string]bool{"bob@laptop": false, "shared@desk": true, "muster-client-key": true})
	wantKeys(t, c, "web", map[string]bool{"bob@phone": false, "muster-client-key": true})
}

func TestARestoreLetsInOnlyItsOwnCertificate(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	node, backup := c.Node(t, "0"), filepath.Join(t.TempDir(), "backup.tar")
	bob, mallory, carol, oldAdmin := newLaptop(t), newLaptop(t), newLaptop(t), newLaptop(t)
	succeeded(t, bob.register(t, invite(t, c, "bob")))
	succeeded(t, mallory.register(t, invite(t, c, "mallory")))
	succeeded(t, bob.run(t, "add-ssh-key", newSSHKey(t, "bob@laptop")))
	succeeded(t, mallory.run(t, "add-ssh-key", newSSHKey(t, "mallory@laptop")))
	unspent := invite(t, c, "carol")
	if err := os.CopyFS(filepath.Join(oldAdmin.data, "controllers"), os.DirFS(filepath.Join(c.Data, "controllers"))); err != nil {
		t.Fatal(err)
	}
	c.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)
	c.MustRun(t, "remove-user", "mallory", "--no-prompt")
	oldAddress := c.Show(t).Details.APIEndpoints[0]
	node.PowerCut(t)
	c.MustRun(t, "restore-backup", backup, "--no-prompt")
	address := c.Show(t).Details.APIEndpoints[0]
	// A token names the controllers that there were, as when a restore gets the same node.
	forward(t, oldAddress, address)

	for _, client := range []laptop{bob, mallory, oldAdmin} {
		failed(t, client.run(t, "reconnect", "-c", "test", address), "muster enable-user")
	}
	failed(t, carol.register(t, unspent), "muster enable-user carol")
	succeeded(t, c.Run(t, "users"), "suspended")
	wantKeys(t, c, "controller", map[string]bool{"bob@laptop": false, "mallory@laptop": false, "muster-client-key": true})

	succeeded(t, c.Run(t, "enable-user", "bob"), `enabled user "bob"`, "bob@laptop")
	succeeded(t, c.Run(t, "enable-user", "bob"), "nothing changed")
	succeeded(t, bob.run(t, "reconnect", address))
	succeeded(t, bob.run(t, "enable-user", "carol"))
	succeeded(t, carol.register(t, unspent))
	failed(t, oldAdmin.run(t, "reconnect", "-c", "test", address), "muster enable-user admin")
	c.MustRun(t, "enable-user", "admin")
	succeeded(t, oldAdmin.run(t, "reconnect", "-c", "test", address))

	failed(t, mallory.run(t, "reconnect", address), "muster enable-user mallory")
	c.MustRun(t, "remove-user", "mallory", "--no-prompt")
	failed(t, c.Run(t, "enable-user", "mallory"), "not found")
	failed(t, mallory.run(t, "reconnect", address), "revoked")
	wantKeys(t, c, "controller", map[string]bool{"bob@laptop": true, "mallory@laptop": false})
}

// forward passes each connection to one address on to another, until the test ends.
func forward(t *testing.T, from, to string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", from)
	if err != nil {
		t.Fatal(err)
	}
	var copies sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); copies.Wait() })
	copies.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := new(net.Dialer).DialContext(t.Context(), "tcp", to)
			if err != nil {
				_ = near.Close()
				continue
			}
			for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
				copies.Go(func() {
					_, _ = io.Copy(ends[0], ends[1])
					_ = ends[0].Close()
				})
			}
		}
	})
}
