//go:build hosts

package hosts_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/hosts"
)

// rackClient is an operator who knows a server only as the cloud "rack", over HTTPS.
type rackClient struct{ *harness.Sandbox }

func newRackClient(t *testing.T, address string) rackClient {
	t.Helper()
	c := rackClient{harness.New(t)}
	c.MustRun(t, "add-cloud", "rack", c.file(t, "clouds: {rack: {type: lxd, auth-types: [interactive, certificate], endpoint: 'https://"+address+"'}}"))
	return c
}

func (c rackClient) file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "given.yaml")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// credential returns the arguments that give a command one interactive credential.
func (c rackClient) credential(t *testing.T, command, name, attribute, secret string) []string {
	t.Helper()
	return []string{command, "rack", "-f", c.file(t, fmt.Sprintf("credentials: {rack: {%s: {auth-type: interactive, %s: %q}}}", name, attribute, secret))}
}

func (c rackClient) checkKeepsNo(t *testing.T, secret string) {
	t.Helper()
	kept := c.MustRun(t, "credentials", "rack", "--format", "yaml", "--show-secrets").Stdout
	mentions(t, kept, "auth-type: certificate", "server-cert:")
	if strings.Contains(kept, secret) || strings.Contains(kept, "trust-") {
		t.Errorf("the secret was kept:\n%s", kept)
	}
}

// It changes where LXD listens, so it must not run beside other tests.
func TestLXDExchangesAPasswordAndAToken(t *testing.T) {
	const password = "not-a-secret"
	address := hosts.FreeAddress()
	c := newRackClient(t, address)
	mentions(t, c.MustFail(t, c.credential(t, "add-credential", "me", "trust-password", password)...).Stderr, "cannot reach LXD at "+address)

	hosts.LXC(t, "config", "set", "core.https_address="+address, "core.trust_password="+password)
	trusted := func() (names, fingerprints []string) {
		for line := range strings.Lines(hosts.LXC(t, "config", "trust", "list", "-fcsv")) {
			fields := strings.Split(line, ",")
			names, fingerprints = append(names, fields[1]), append(fingerprints, fields[3])
		}
		return names, fingerprints
	}
	t.Cleanup(func() {
		hosts.LXC(t, "config", "set", "core.https_address=", "core.trust_password=")
		_, fingerprints := trusted()
		for _, fingerprint := range fingerprints {
			hosts.LXC(t, "config", "trust", "remove", fingerprint)
		}
	})
	mentions(t, c.MustFail(t, c.credential(t, "add-credential", "me", "trust-password", "wrong")...).Stderr, "refused the trust-password")
	mentions(t, c.MustRun(t, c.credential(t, "add-credential", "me", "trust-password", password)...).Stderr, "fingerprint", `Credential "me" added`)
	c.checkKeepsNo(t, password)

	// A refusal for the name leaves the token unspent.
	token := hosts.LXC(t, "config", "trust", "add", "--name", "invited")
	mentions(t, c.MustFail(t, c.credential(t, "add-credential", "me", "trust-token", token)...).Stderr, "update-credential")
	c.MustRun(t, c.credential(t, "update-credential", "me", "trust-token", token)...)
	c.checkKeepsNo(t, token)
	mentions(t, c.MustFail(t, c.credential(t, "add-credential", "again", "trust-token", token)...).Stderr, "works only once")
	names, _ := trusted()
	equal(t, fmt.Sprint(names), "[invited muster]")

	// What one secret bought is kept, although the next is refused.
	c.MustFail(t, "add-credential", "rack", "-f", c.file(t, `credentials: {rack: {
  first: {auth-type: interactive, trust-password: `+password+`}, second: {auth-type: interactive, trust-password: wrong}}}`))
	mentions(t, c.MustRun(t, "credentials").Stdout, "first, me\n")
	c.checkKeepsNo(t, password)
}

// checkRestrictedToken runs a controller with nothing but a token for one restricted project.
func checkRestrictedToken(t *testing.T, incus hosts.Incus) {
	address := hosts.FreeAddress()
	incus.Run(t, "config", "set", "core.https_address="+address)
	incus.Run(t, "project", "create", "team", "-c", "features.images=false", "-c", "restricted=true")
	network := incus.Run(t, "profile", "device", "get", "default", "eth0", "network")
	incus.Run(t, "profile", "device", "add", "--project=team", "default", "eth0", "nic", "network="+network)
	incus.Run(t, "profile", "device", "add", "--project=team", "default", "root", "disk", "path=/", "pool=default")
	newToken := func() string {
		return incus.Run(t, "config", "trust", "add", "me", "--restricted", "--projects", "team")
	}
	client, token := newRackClient(t, address), newToken()
	client.MustRun(t, client.credential(t, "add-credential", "me", "trust-token", token)...)
	client.checkKeepsNo(t, token)

	mentions(t, client.MustFail(t, "bootstrap", "rack", "unplaced").Stderr, "set the model config key project to team")
	c := hosts.Bootstrap(t, client.Sandbox, "rack", "--model-default", "project=team", "--model-default", "lxd-image-server=none")
	mentions(t, c.MustRun(t, "spaces").Stdout, "10.77.")
	mentions(t, c.MustRun(t, client.credential(t, "update-credential", "me", "trust-token", newToken())...).Stderr, "now uses the new credential")
	c.MustRun(t, "destroy-controller", c.Name, "--no-prompt")
	equal(t, incus.Run(t, "list", "--all-projects", "-cn", "-fcsv"), "")
}
