package maas

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func cloudsFile(endpoint string) string {
	return "clouds:\n  maas:\n    type: maas\n    auth-types: [oauth1]\n    endpoint: " + endpoint + "\n"
}

// closedPort returns an address that refuses connections, and is the test's own.
func closedPort(t *testing.T) string {
	t.Helper()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { must(t, syscall.Close(fd)) })
	must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(fd)
	must(t, err)
	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port)
}

func TestWrongEndpointOrKeyIsReportedBeforeAnyAllocation(t *testing.T) {
	t.Parallel()
	s := newSite(t, maassim.Config{Inventory: inventory(t, "three-nodes"), HTTPS: true})
	good := read(t, s.sim.CloudsFile())
	for message, clouds := range map[string]string{
		"cannot reach MAAS": cloudsFile("http://" + closedPort(t) + "/MAAS"),
		"is not trusted":    cloudsFile(s.sim.URL()),
		"is not a MAAS API": strings.Replace(good, s.sim.URL(), s.sim.URL()+"/r", 1),
	} {
		s.MustRun(t, "add-cloud", "maas", "-f", s.file(t, "clouds.yaml", clouds), "--force")
		says(t, s.MustFail(t, "bootstrap", "maas", s.Name).Stderr, message)
	}

	s.MustRun(t, "add-cloud", "maas", "-f", s.sim.CloudsFile(), "--force")
	// MAAS quotes a wrong key's parts in its refusal.
	key := s.sim.APIKey(maassim.DefaultUser)
	s.MustRun(t, "update-credential", "maas", "-f", s.credentialsFile(t, key+"x"), "--client")
	says(t, s.MustFail(t, "bootstrap", "maas", s.Name).Stderr, "the API key was refused")

	equal(t, "changes asked of MAAS", s.sim.Count(maassim.Match{Method: "POST"}), 0)
	wantSet(t, "controllers", s.Controllers(t))
}

func TestJujusFilesAreReadAndLeftUnchanged(t *testing.T) {
	t.Parallel()
	s := simulate(t, maassim.Config{Inventory: inventory(t, "three-nodes"), Admin: true})
	files := map[string]string{
		"clouds.yaml": "# The lab.\n" + cloudsFile(s.sim.URL()) + `    regions:
      default: {}
  elsewhere:
    type: openstack
    auth-types: [userpass]
    regions:
      one: {endpoint: "https://keystone.invalid/v3"}
`,
		"credentials.yaml": `credentials:
  elsewhere:
    me: {auth-type: userpass, username: me, password: secret, tenant-name: lab}
  maas:
    default-credential: muster
    default-region: default
    stale: {auth-type: oauth1, maas-oauth: "a:b:c"}
    muster:
      auth-type: oauth1
      maas-oauth: ` + s.sim.APIKey(maassim.DefaultUser) + "\n",
	}
	s.MustRun(t, "add-cloud", "maas", s.file(t, "clouds.yaml", files["clouds.yaml"]), "--client")
	s.MustRun(t, "add-credential", "maas", "-f", s.file(t, "credentials.yaml", files["credentials.yaml"]), "--client")
	says(t, s.MustRun(t, "clouds").Stdout, "maas")
	says(t, s.MustRun(t, "credentials", "--format", "yaml").Stdout, "muster", "stale")
	s.bootstrap(t, "--config", "ssh-port="+s.sim.sshPort(t))
	for name, content := range files {
		equal(t, name, read(t, filepath.Join(s.Home, name)), content)
	}
	stored, err := os.Stat(filepath.Join(s.Data, "credentials.yaml"))
	must(t, err)
	equal(t, "mode of the stored credentials", stored.Mode().Perm(), 0o600)

	step(t, "a wrong key, or another user's, replaces nothing", func(t *testing.T) {
		wrong := s.credentialsFile(t, s.sim.APIKey(maassim.DefaultUser)+"x")
		says(t, s.MustFail(t, "update-credential", "maas", "-f", wrong).Stderr, "the API key was refused")
		theirs := s.credentialsFile(t, s.sim.APIKey(maassim.OtherUser))
		says(t, s.MustFail(t, "update-credential", "maas", "-f", theirs).Stderr, "must be for the same account")
		says(t, s.MustRun(t, "add-machine", "--dry-run").Stdout, "would take node-")
	})
	step(t, "a new key takes over from one that was revoked", func(t *testing.T) {
		old := s.sim.APIKey(maassim.DefaultUser)
		s.revoked = append(s.revoked, old)
		key := s.sim.ReplaceKey(maassim.DefaultUser)
		id := s.addMachine(t, "node-c.maas")
		s.waitUntilSaid(t, "the API key was refused", id)
		s.MustRun(t, "update-credential", "maas", "-f", s.credentialsFile(t, key))
		s.waitUntilStarted(t, id)
		s.sim.wantOwned(t, "untagged", "node-c")
	})
	step(t, "a machine's settings arrive as text", func(t *testing.T) { checkSettingsArriveAsText(t, s) })
	step(t, "kill-controller has the new key too", func(t *testing.T) {
		s.checkLogs(t)
		s.MustRun(t, "kill-controller", s.Name, "--no-prompt")
	})
}
