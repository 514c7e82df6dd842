package guides

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/balanced"
	"github.com/muster-ha/muster/acceptancetests/harness"
)

func inCheckout(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(checkout, path))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheExampleCharmsHaveTheSameCopies(t *testing.T) {
	for _, file := range []string{"service.sh", "background.py"} {
		for _, charm := range []string{"balancer", "vitals"} {
			if read(t, checkout, "docs/examples", charm, file) != read(t, checkout, "docs/examples/hello", file) {
				t.Errorf("docs/examples/%s/%s differs from hello's", charm, file)
			}
		}
	}
}

func TestTheDemosBalancerListsExactlyTheLiveUnits(t *testing.T) {
	t.Parallel()
	c := &harness.Cluster{Sandbox: harness.New(t), Name: "demo"}
	c.Setenv("MUSTER_BIN", filepath.Dir(harness.Binary(t, "muster")))
	c.Setenv("DEMO", inCheckout(t, "scripts/demo"))
	saysInOrder(t, c.MustShell(t, `"$DEMO"`).Stdout, `\nhello/0\*? +active.*\n  vitals/\d\*? +active`, `(.*has-vote.*\n){3}`,
		`Integration provider +Requirer +Interface +Type +Message\nhello:juju-info +vitals:host +juju-info +subordinate\nhello:website +balancer:backend +http +regular\n`,
		`Hello from hello/\d`, `hello/0 .*\nhello/1 .*\nhello/2 `)
	machines := c.Status(t).IDs()
	c.MustShell(t, `"$DEMO"`)
	if again := c.Status(t).IDs(); !slices.Equal(again, machines) {
		t.Errorf("a second run left machines %v, want %v", again, machines)
	}
	saysInOrder(t, c.MustRun(t, "run", "balancer/leader", "check").Stdout, `healthy: "?3`)

	site := balanced.Site{Cluster: c, Model: "controller", PowerCut: func(t testing.TB, id string) { c.Node(t, id).PowerCut(t) }}
	site.Exercise(t)
}
