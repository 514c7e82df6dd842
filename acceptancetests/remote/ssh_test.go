package remote

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

type keyPair struct{ path, line, fingerprint string }

func newKey(t *testing.T, comment string) keyPair {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	public := must(ssh.NewSignerFromKey(private)).PublicKey()
	key := keyPair{
		path:        write(t, filepath.Join(t.TempDir(), "id"), string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(private, ""))))),
		line:        strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public))) + " " + comment,
		fingerprint: ssh.FingerprintSHA256(public),
	}
	write(t, key.path+".pub", key.line+"\n")
	return key
}

// sshTo keeps ssh from reading the config of whoever runs the test.
func sshTo(flagsAndMachine string, rest ...string) []string {
	return slices.Concat([]string{"ssh"}, strings.Fields(flagsAndMachine), []string{"-F", os.DevNull, "-oBatchMode=yes"}, rest)
}

func TestSSH(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	inventory := must(maassim.ReadInventory(filepath.Join("..", "maassim", "testdata", "inventories", "three-nodes.yaml")))
	inventory.DeployTime = 0
	sim := must(maassim.Start(context.WithoutCancel(t.Context()), maassim.Config{Inventory: inventory, Dir: s.MAASDir()}))
	t.Cleanup(func() { equal(t, sim.Close(), nil) })
	s.MustRun(t, "add-cloud", "maas", "-f", sim.CloudsFile(), "--client")
	s.MustRun(t, "add-credential", "maas", "-f", sim.CredentialsFile(), "--client")
	c := s.Bootstrap(t, "maas", "site")
	t.Cleanup(func() { c.MustRun(t, "destroy-controller", c.Name, "--no-prompt", "--destroy-all-models") })

	early, late, foreign := newKey(t, "early@laptop"), newKey(t, "late@laptop"), newKey(t, "foreign")
	c.MustRun(t, "add-ssh-key", early.line)
	c.MustRun(t, "add-machine", "--wait")
	hostname, _, _ := strings.Cut(c.Status(t).Machines["1"].DisplayName, ".")
	keysFile := filepath.Join(sim.NodeRoot(hostname), "home", "ubuntu", ".ssh", "authorized_keys")
	awaitExit := func(t *testing.T, code int, args []string) (result harness.Result) {
		t.Helper()
		harness.Eventually(t, fmt.Sprint("ssh to exit with ", code), func() error {
			if result = c.Run(t, args...); result.Code != code {
				return errors.New(result.String())
			}
			return nil
		})
		return result
	}

	step(t, "the client's own key logs in, directly and through a controller", func(t *testing.T) {
		equal(t, awaitExit(t, 0, sshTo("1", "hostname")).Output(), hostname+"\n")
		// Each of these paths is read by ssh or by a shell.
		odd := filepath.Join(s.Home, `it's 100% "odd"`)
		equal(t, errors.Join(os.Symlink(s.Data, odd), os.Mkdir(odd+" tmp", 0o700)), nil)
		s.Setenv("MUSTER_DATA", odd)
		s.Setenv("TMPDIR", odd+" tmp")
		defer s.Setenv("MUSTER_DATA", s.Data)
		input := strings.Repeat("0123456789abcde\n", 1<<17)
		for _, way := range []string{"ubuntu@1", "--proxy 1"} {
			result := c.RunWithInput(t, input, sshTo(way, "cat; echo oops >&2; exit 42")...)
			equal(t, fmt.Sprint(result.Code, result.Stdout == input, result.Stderr), "42 trueoops\n")
		}
		equal(t, len(must(os.ReadDir(odd+" tmp"))), 0)
		s.Setenv("TMPDIR", s.Home)
		says(t, c.MustRun(t, "audit-log", "--format", "json").Stdout, `"ssh"`, `"add-ssh-key"`, early.fingerprint)
	})
	step(t, "what is asked for reaches ssh", func(t *testing.T) {
		// The simulated server has one user and no terminals.
		says(t, c.MustFail(t, sshTo("root@1", "true")...).Stderr, "root@", "Permission denied")
		says(t, c.Run(t, sshTo("--pty 1", "true")...).Stderr, "PTY allocation request failed")
		says(t, c.MustFail(t, "ssh", "1", "--proxy").Stderr, "flags go before the machine")
		// This is how a container is reached through its host.
		hop := sshTo("--proxy=true 0", "-W", "%h:%p")
		equal(t, c.MustRun(t, sshTo("1", "-o", "ProxyCommand="+harness.Binary(t, "muster")+" "+strings.Join(hop, " "), "hostname")...).Output(), hostname+"\n")
		says(t, c.MustFail(t, "ssh", "7").Stderr, "machine 7")
	})
	step(t, "keys come and go on a running machine", func(t *testing.T) {
		c.MustRun(t, sshTo("1", fmt.Sprintf(`printf '# mine\n%s\n' >> .ssh/authorized_keys`, foreign.line))...)
		says(t, c.MustRun(t, "remove-ssh-key", "muster-client-key").Stderr, "removed SHA256:")
		says(t, awaitExit(t, 255, sshTo("1", "true")).Stderr, "Permission denied", "muster add-ssh-key -m controller --user admin "+s.Data)
		c.MustRun(t, sshTo("1", "-i", early.path, "true")...)

		c.MustRun(t, "add-ssh-key", late.path+".pub")
		says(t, c.RunWithInput(t, late.line+"\r\n", "add-ssh-key", "-").Stderr, "already has "+late.fingerprint)
		awaitExit(t, 0, sshTo("1", "-i", late.path, "true"))
		equal(t, c.MustRun(t, "ssh-keys").Stdout, early.fingerprint+" (early@laptop)\n"+late.fingerprint+" (late@laptop)\n")

		// This one was installed by the first boot.
		c.MustRun(t, "remove-ssh-key", early.fingerprint)
		awaitExit(t, 255, sshTo("1", "-i", early.path, "true"))
		equal(t, read(keysFile), "# mine\n"+foreign.line+"\n"+late.line+" muster:managed\n")
		equal(t, must(os.Stat(keysFile)).Mode(), 0o600)
	})
	step(t, "bad keys change nothing", func(t *testing.T) {
		says(t, c.MustFail(t, "add-ssh-key", early.line, early.path).Stderr, "this is a private key")
		for _, verb := range []string{"add-ssh-key", "remove-ssh-key"} {
			equal(t, c.MustFail(t, verb, read(early.path)).Stderr, "ERROR this is a private key; give the public one, from the .pub file\n")
		}
		says(t, c.MustFail(t, "add-ssh-key", "ssh-ed25519 AAAA").Stderr, "not an SSH public key")
		says(t, c.MustFail(t, "remove-ssh-key", "late@laptop", "nobody").Stderr, `no key has the fingerprint or comment "nobody"`)
		equal(t, c.MustRun(t, "ssh-keys", "--full").Stdout, late.line+"\n")
	})
	step(t, "only the host key that the agent last reported is accepted", func(t *testing.T) {
		// The server goes on showing its old key, as an impostor might.
		write(t, filepath.Join(sim.NodeRoot(hostname), "etc", "ssh", "ssh_host_ed25519_key.pub"), foreign.line+"\n")
		says(t, awaitExit(t, 255, sshTo("1", "-i", late.path, "true")).Stderr, "Host key verification failed")
		says(t, c.MustFail(t, sshTo("--proxy 1", "-i", late.path, "true")...).Stderr, "Host key verification failed")
		c.MustRun(t, sshTo("--no-host-key-checks 1", "-i", late.path, "true")...)
	})
}
