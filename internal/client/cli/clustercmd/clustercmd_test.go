package clustercmd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/client/teardown/cloudtest"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestMain(m *testing.M) { cloudtest.Main(m) }

// client runs commands with client files of its own.
type client struct {
	*testing.T
	store *clientstore.Store
	stdin string
}

func newClient(t *testing.T) *client {
	t.Setenv(clientstore.DataVariable, t.TempDir())
	t.Setenv("MUSTER_CONTROLLER", "")
	t.Setenv("MUSTER_MODEL", "")
	store, err := clientstore.Default()
	if err != nil {
		t.Fatal(err)
	}
	return &client{T: t, store: store}
}

// run fails the test unless the command exits with a status and prints a text.
func (c *client) run(status int, text string, args ...string) string {
	c.Helper()
	var output strings.Builder
	env := &command.Env{Stdin: strings.NewReader(c.stdin), Stdout: &output, Stderr: &output, Store: c.store}
	root := &cobra.Command{Use: "muster"}
	root.AddCommand(Commands(env)...)
	if got := command.Run(c.Context(), env, root, args); got != status || !strings.Contains(output.String(), text) {
		c.Fatalf("%v exited with %d and printed:\n%s\nwant %d and %q", args, got, &output, status, text)
	}
	return output.String()
}

func (c *client) file(content string) string {
	path := filepath.Join(c.TempDir(), "given.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		c.Fatal(err)
	}
	return path
}

// remember records a controller whose API is gone, on a pool of nodes.
func (c *client) remember(stage teardown.Stage, claims []teardown.Claim, nodes ...cloudtest.Node) {
	_, err := teardown.Begin(c.store, clientstore.Controller{Name: "demo", UUID: "ours"}, teardown.Resources{
		Cluster: "ours", Generation: 1, ControllerModel: "model", Stage: stage, Claims: claims,
		Clouds: map[domain.CloudName]teardown.Cloud{cloudtest.Type: {Type: cloudtest.Type, Spec: cloudtest.Spec(c.T, nodes...)}},
	})
	if err != nil {
		c.Fatal(err)
	}
}

func (c *client) wantRemembered(want bool) {
	c.Helper()
	if _, err := c.store.Controller("demo"); (err == nil) != want {
		c.Fatalf("reading the controller gave %v; want it known: %t", err, want)
	}
}

func held(name string) cloudtest.Node {
	return cloudtest.Node{ID: plugins.InstanceID(name), Mark: plugins.Mark{Cluster: "ours", Generation: 1, Claim: plugins.Claim(name), Model: "model", Machine: "0"}}
}

func claimOn(name string) []teardown.Claim {
	return []teardown.Claim{{Cloud: cloudtest.Type, Claim: plugins.Claim(name), Machine: domain.MachineKey{Model: "model", ID: "0"}}}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range Commands(&command.Env{}) {
		if !strings.Contains(cmd.Example, "muster "+cmd.Name()) {
			t.Errorf("%s has no example", cmd.Name())
		}
	}
}

func TestCloudsAreAddedListedAndRemoved(t *testing.T) {
	c := newClient(t)
	lab := c.file("clouds:\n  lab: {type: pool, auth-types: [key], regions: {east: {}}}\n")
	moved := c.file("clouds:\n  lab: {type: pool, endpoint: elsewhere}\n")
	c.run(1, `did you mean "lab"`, "add-cloud", "labb", lab)
	c.run(1, "built-in", "add-cloud", "local", lab)
	c.run(2, "no file given", "add-cloud", "lab")
	c.run(0, `Cloud "lab" added`, "add-cloud", "lab", lab, "--client")
	c.run(0, "nothing changed", "add-cloud", "lab", "-f", lab)
	c.run(1, "--force", "add-cloud", "lab", moved)
	c.run(0, "east", "clouds")
	c.run(0, "replaced", "add-cloud", "lab", moved, "--force")
	c.run(0, `"endpoint":"elsewhere"`, "clouds", "--format", "json")
	c.run(2, "choose from lab, local, localhost", "bootstrap")
	c.run(1, "built in", "remove-cloud", "local")
	c.run(0, "removed", "remove-cloud", "lab")
	c.run(1, `unknown cloud "lab"`, "bootstrap", "lab")
}

func TestCredentialsAreKeptAndNotShownUnasked(t *testing.T) {
	c := newClient(t)
	key := func(name, attribute string) string {
		return c.file("credentials:\n  lab:\n    " + name + ": {auth-type: key, " + attribute + "}\n")
	}
	c.run(1, `unknown cloud "lab"`, "add-credential", "lab", "-f", key("admin", "secret: hunter2"))
	c.run(0, "added", "add-cloud", "lab", c.file("clouds:\n  lab: {type: pool}\n"))
	outputs := []string{
		c.run(1, `no attribute "secert"`, "add-credential", "lab", "-f", key("admin", "secert: hunter2")),
		c.run(0, "added", "add-credential", "lab", "-f", key("admin", "secret: hunter2"), "--client"),
		c.run(1, "use update-credential", "add-credential", "lab", "-f", key("admin", "secret: hunter3")),
		c.run(1, "add it with add-credential", "update-credential", "lab", "-f", key("other", "secret: hunter3")),
		c.run(0, "updated", "update-credential", "lab", "-f", key("admin", "secret: hunter4")),
		c.run(0, "admin", "credentials"),
		c.run(0, "auth-type: key", "credentials", "--format", "yaml"),
		c.run(0, `"auth-type":"key"`, "credentials", "--format", "json"),
	}
	if all := strings.Join(outputs, ""); strings.Contains(all, "hunter") {
		t.Errorf("a secret was shown:\n%s", all)
	}
	c.run(0, "secret: hunter4", "credentials", "lab", "--format", "yaml", "--show-secrets")
	c.run(0, "removed", "remove-credential", "lab", "admin")
	c.run(0, "no credentials", "credentials")
}

func TestAMissingConfigFileIsNamed(t *testing.T) {
	c := newClient(t)
	c.run(1, `"missing.yaml" is neither key=value nor a file`, "bootstrap", "local", "--config", "missing.yaml")
}

func TestKillListsAndAsksFirst(t *testing.T) {
	c := newClient(t)
	c.remember(teardown.Running, nil, held("node"))
	c.stdin = "no\n"
	if output := c.run(1, "machine 0 of model controller: node", "kill-controller", "demo"); strings.Contains(output, "released") {
		t.Fatalf("released without consent:\n%s", output)
	}
	c.wantRemembered(true)
	c.stdin = "demo\n"
	c.run(0, "node: released", "kill-controller", "demo")
	c.wantRemembered(false)
}

func TestAControllerIsRememberedWhileSomethingIsLeft(t *testing.T) {
	stuck := held("stuck")
	stuck.Erasing = -1
	for _, name := range []string{killName, destroyName} {
		c := newClient(t)
		c.remember(teardown.Drained, claimOn("stuck"), stuck)
		c.run(1, `run "muster `+name+` demo" again`, name, "demo", "--no-prompt", "--timeout", "100ms")
		c.wantRemembered(true)
	}
}

func TestDestroyFinishesAnInterruptedBootstrap(t *testing.T) {
	c := newClient(t)
	c.remember(teardown.Bootstrapping, claimOn("node"), cloudtest.Node{ID: "node", Mark: plugins.Mark{Claim: "node"}})
	c.run(0, "node: released", "destroy-controller", "demo", "--no-prompt")
	c.wantRemembered(false)
}

func TestDestroyResumesWithoutTheAPIAndOnlyReportsStrays(t *testing.T) {
	c := newClient(t)
	c.remember(teardown.Drained, claimOn("known"), held("known"), held("stray"))
	output := c.run(0, "known: released", "destroy-controller", "demo", "--no-prompt")
	if !strings.Contains(output, "stray is marked as this controller's") || strings.Contains(output, "stray: released") {
		t.Errorf("want the stray reported and left, got:\n%s", output)
	}
	c.wantRemembered(false)
}
