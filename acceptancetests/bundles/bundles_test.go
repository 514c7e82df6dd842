package bundles

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/fakecharmhub"
	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/testcharm"
)

const shop = `machines: {"0": {}}
applications:
  web:
    charm: ./web
    num_units: 1
    to: ["0"]
    expose: true
    options: {debug: yes, motd: "include-file://motd", password: sesame}
    resources: {site: ./motd}
    annotations: {gui-x: "1"}
  db: {charm: ./db, num_units: 1, to: [web]}
  probe: {charm: ./probe}
relations:
- [web, db]
- [probe, web]
`

func shopFiles() testcharm.Files {
	return testcharm.Files{
		"bundle.yaml": shop, "motd": "two\nlines\n",
		"web/metadata.yaml":   "name: web\nrequires: {db: {interface: sql}}\nresources: {site: {type: file, filename: site.txt}}\n",
		"web/config.yaml":     "options: {debug: {type: boolean}, motd: {type: string}, password: {type: string}, port: {type: int, default: 80}}\n",
		"db/metadata.yaml":    "name: db\nprovides: {server: {interface: sql}}\n",
		"probe/metadata.yaml": "name: probe\nsubordinate: true\nrequires: {host: {interface: juju-info, scope: container}}\n",
	}
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// says ignores how the output is spaced.
func says(t *testing.T, result harness.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(result.Output()), " "), text) {
			t.Errorf("the output lacks %q:\n%s", text, result)
		}
	}
}

func wantModel(t *testing.T, c *harness.Cluster, model, want string) {
	t.Helper()
	status := c.ModelStatus(t, model)
	if got := fmt.Sprint(slices.Sorted(maps.Keys(status.Applications)), status.IDs()); got != want {
		t.Fatalf("model %s has %s, want %s", model, got, want)
	}
}

func TestBundles(t *testing.T) {
	hub := fakecharmhub.Start(t)
	c := harness.New(t).Bootstrap(t, "local", "test")
	t.Run("a bundle is deployed, exported and changed", func(t *testing.T) { deployAndExport(t, c) })
	t.Run("Charmhub is asked only for what is to change", func(t *testing.T) { fromCharmhub(t, c, hub) })
	t.Run("apply deploys and prunes", func(t *testing.T) { applyAndPrune(t, c) })
}

func deployAndExport(t *testing.T, c *harness.Cluster) {
	c.MustRun(t, "add-model", "shop")
	dir := shopFiles().Folder(t)
	says(t, c.MustFail(t, "deploy", dir, "-n", "2"), "--num-units cannot be used")
	says(t, c.MustFail(t, "deploy", dir, "--overlay", write(t, dir, "bad.yaml", "relations: [['web:no', db]]")), "web:no")
	says(t, c.MustRun(t, "deploy", shopFiles().Archive(t), "--dry-run"), "deploy application web", "add unit db/0 on machine 0", "add relation db:server web:db")
	wantModel(t, c, "shop", "[] []")

	first, second := c.Start(t, "deploy", dir, "--wait"), c.Start(t, "deploy", filepath.Join(dir, "bundle.yaml"), "--wait")
	a, b := first.Wait(), second.Wait()
	if both := a.Output() + b.Output(); a.Code != 0 || b.Code != 0 || strings.Count(both, "nothing to change") != 1 || !strings.Contains(both, "no firewall") {
		t.Fatalf("two at once:\n%s\n%s", a, b)
	}
	wantModel(t, c, "shop", "[db probe web] [0]")
	if diff := c.MustRun(t, "diff-bundle", dir, "--annotations"); diff.Stdout != "{}\n" {
		t.Errorf("the model differs from its bundle:\n%s", diff)
	}

	overlay := write(t, t.TempDir(), "site.yaml", "applications:\n  web: {trust: true, options: {port: 81}, exposed-endpoints: {db: {expose-to-cidrs: [10.0.0.0/8]}}}\n")
	says(t, c.MustRun(t, "diff-bundle", dir, "--overlay", overlay), "options: port: bundle: 81 model: null")
	says(t, c.MustFail(t, "deploy", dir, "--overlay", overlay), "add --trust")
	write(t, dir, "db/version", "2")
	says(t, c.MustRun(t, "deploy", dir, "--overlay", overlay, "--trust", "--wait"), "configure application web port, trust", "refresh application db to local:db-1")

	exported := filepath.Join(t.TempDir(), "exported.yaml")
	c.MustRun(t, "export-bundle", "--filename", exported)
	says(t, c.MustRun(t, "deploy", exported, "--trust"), "nothing to change")
	c.MustRun(t, "add-model", "copy", "--no-switch")
	c.MustRun(t, "deploy", "-m", "copy", exported, "--trust", "--wait")
	if diff := c.MustRun(t, "diff-bundle", "-m", "copy", dir, "--overlay", overlay, "--annotations"); strings.Contains(diff.Stdout, "missing") || strings.Contains(diff.Stdout, "options") {
		t.Errorf("the copy differs:\n%s", diff)
	}
	says(t, c.MustRun(t, "export-bundle", "-m", "copy", "--include-charm-defaults"), "debug: true", "password: sesame", "10.0.0.0/8")

	reader := harness.New(t)
	says(t, reader.RunWithInput(t, c.MustRun(t, "add-user", "bob").Stdout, "register"), "read access")
	// A sandbox ends by destroying the controllers that it knows, which this user may not do.
	defer reader.MustRun(t, "unregister", "test", "--no-prompt")
	partial := reader.MustRun(t, "export-bundle", "-m", "shop")
	if says(t, partial, "lacks them: web.password", "port: 81"); strings.Contains(partial.Stdout, "password") {
		t.Errorf("a reader's bundle has a value for the password:\n%s", partial)
	}

	c.MustRun(t, "remove-application", "web", "db", "probe", "--no-prompt", "--wait")
	wantModel(t, c, "shop", "[] []")
}

func fromCharmhub(t *testing.T, c *harness.Cluster, hub *fakecharmhub.Hub) {
	release := func(revision int, channel string) {
		archive := testcharm.Named("cache").With(testcharm.Files{"version": fmt.Sprint(revision)}).Zip(t)
		hub.Add(fakecharmhub.Release{Name: "cache", Revision: revision, Channel: channel, Bases: []string{"ubuntu@24.04"}, Archive: archive})
	}
	bundle := func(keys string) string {
		return write(t, t.TempDir(), "bundle.yaml", "series: noble\napplications: {cache: {charm: cache, "+keys+"}}")
	}
	release(1, "stable")
	c.MustRun(t, "add-model", "hub", "--config", "charmhub-url="+hub.URL)
	says(t, c.MustFail(t, "deploy", bundle("channel: stable")), "add --force")
	says(t, c.MustRun(t, "deploy", bundle("channel: stable"), "--force"), "from ch:cache-1")
	release(2, "stable")
	release(3, "edge")
	before := hub.Counts()
	if says(t, c.MustRun(t, "deploy", bundle("channel: latest/stable")), "nothing to change"); hub.Counts() != before {
		t.Error("a repeat asked Charmhub")
	}
	says(t, c.MustRun(t, "deploy", bundle("revision: 2")), "to ch:cache-2")
	says(t, c.MustFail(t, "deploy", bundle("revision: 1")), "--force goes back")
	says(t, c.MustFail(t, "deploy", bundle("channel: edge")), "--force changes channels")
	says(t, c.MustRun(t, "deploy", bundle("channel: edge"), "--force"), "to ch:cache-3")
}

func applyAndPrune(t *testing.T, c *harness.Cluster) {
	c.MustRun(t, "add-model", "fleet")
	dir := shopFiles().Folder(t)
	c.MustRun(t, "apply", filepath.Join(dir, "bundle.yaml"))
	wantModel(t, c, "fleet", "[] [0]")
	file := write(t, dir, "fleet.yaml", "deploy: true\n"+shop)
	says(t, c.MustRun(t, "apply", file, "--wait"), "add unit web/0 on machine 0")
	says(t, c.MustRun(t, "apply", file, "--prune"), "nothing to change")
	c.MustRun(t, "deploy", filepath.Join(dir, "db"), "own", "--to", "0")

	says(t, c.MustFail(t, "apply", write(t, dir, "cut.yaml", "deploy: true\napplications:\n"), "--prune", "--no-prompt"), "cut short", "db, probe, web")
	less := write(t, dir, "less.yaml", "applications: {db: ~}")
	says(t, c.MustRun(t, "apply", file, "--overlay", less), "application db is not declared")
	says(t, c.MustFail(t, "apply", file, "--overlay", less, "--prune"), "unit db/0")
	wantModel(t, c, "fleet", "[db own probe web] [0]")
	c.MustRun(t, "apply", file, "--overlay", less, "--prune", "--no-prompt", "--wait")
	wantModel(t, c, "fleet", "[own probe web] [0]")
}
