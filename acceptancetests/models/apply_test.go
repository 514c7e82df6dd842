package models

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// labels lists a model's machines and containers as id=label.
func labels(t *testing.T, c *harness.Cluster, model string) (all []string) {
	t.Helper()
	for id, host := range machinesOf(t, c, model) {
		all = append(all, id+"="+host.Label)
		for id, container := range host.Containers {
			all = append(all, id+"="+container.Label)
		}
	}
	slices.Sort(all)
	return all
}

func TestApplyMakesAModelMatchAFile(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	c.MustRun(t, "add-model", "shop")
	fleet := writeFile(t, "fleet.yaml", "controllers: 3\nmachines:\n  web: {count: 2}\n  db: {placement: zone=b}\n")

	step(t, "a dry run shows the difference", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "apply", fleet, "--dry-run"), "add controller 2", "add machine 0 label db", "add machine 2 label web")
		wantList(t, "machines", labels(t, c, "shop"))
	})

	step(t, "a fault anywhere changes nothing", func(t *testing.T) {
		bad := writeFile(t, "bad.yaml", "controllers: 3\nmachines:\n  a: {}\n  b: {placement: node1}\n")
		wantOutput(t, c.MustFail(t, "apply", bad), "label b", "node1")
		wantList(t, "machines", labels(t, c, "shop"))
		wantList(t, "controllers", c.Status(t).IDs(), "0")
	})

	step(t, "applies at once add each machine once", func(t *testing.T) {
		idle := 0
		for _, command := range []*harness.Command{c.Start(t, "apply", fleet), c.Start(t, "apply", fleet), c.Start(t, "apply", fleet, "--wait")} {
			result := command.Wait()
			if result.Code != 0 {
				t.Fatal(result)
			}
			idle += strings.Count(result.Stderr, "nothing to change")
		}
		if idle != 2 {
			t.Errorf("%d of three applies changed nothing", idle)
		}
		wantList(t, "machines", labels(t, c, "shop"), "0=db", "1=web", "2=web")
		wantList(t, "voters", c.Status(t).WithVote("has-vote"), "0", "1", "2")
		wantOutput(t, c.MustRun(t, "status", "--format", "ansible"), "label_web: hosts: shop-1: {} shop-2: {}")
	})

	step(t, "only --prune removes, and it asks", func(t *testing.T) {
		fewer := writeFile(t, "fewer.yaml", "machines:\n  web: {}\n")
		wantOutput(t, c.MustRun(t, "apply", fewer), "machine 2 (web) is not declared")
		wantOutput(t, c.MustFail(t, "apply", fewer, "--prune"), "will remove machine 0", "will remove machine 2", "aborted")
		_, err := c.Dial(t).Declarations().Apply(harness.Context(t), &musterv1.ApplyRequest{
			Model: "shop", Prune: true, Consent: &musterv1.Consent{Machines: []string{"0", "2"}},
		})
		if err == nil || !strings.Contains(err.Error(), "machine 1 would now go too") {
			t.Errorf("pruning more than was agreed to: %v", err)
		}
		wantOutput(t, c.MustFail(t, "apply", writeFile(t, "one.yaml", "controllers: 1\n")), "remove-machine")
		if result := c.RunWithInput(t, "y\n", "apply", fewer, "--prune", "--wait"); result.Code != 0 {
			t.Fatal(result)
		}
		wantList(t, "machines", labels(t, c, "shop"), "1=web")
		if got := c.Instances(); len(got) != 4 {
			t.Errorf("the instances are %v", got)
		}
	})

	step(t, "a failed machine keeps its label and number", func(t *testing.T) {
		c.MustRun(t, "add-model", "slow", "--config", "boot-delay=1h", "--config", "provisioning-timeout=1ms", "--config", "provisioning-retries=0")
		one := writeFile(t, "one.yaml", "machines: {web: }")
		wantOutput(t, c.MustFail(t, "apply", one, "--wait"), "machine 0", "timeout")
		wantOutput(t, c.MustFail(t, "wait-for", "machine", "0"), "(timeout)")
		wantOutput(t, c.MustRun(t, "apply", one, "--prune"), "nothing to change")
		wantList(t, "machines", labels(t, c, "slow"), "0=web")
	})
}

func TestABundleAdoptsMachinesAndAddsContainers(t *testing.T) {
	t.Parallel()
	// The controller takes the only node, so the model's machines stay pending.
	sandbox := harness.New(t)
	dir := sandbox.StartMAAS(t, writeFile(t, "nodes.yaml", `deploy-time: 100ms
spaces: {public: 127.83.1.0/24}
nodes:
  - {name: only, zone: default, cores: 4, mem: 8192, spaces: [public]}
`))
	sandbox.MustRun(t, "add-cloud", "maas", "-f", filepath.Join(dir, "clouds.yaml"))
	sandbox.MustRun(t, "add-credential", "maas", "-f", filepath.Join(dir, "credentials.yaml"))
	c := sandbox.Bootstrap(t, "maas", "test")
	c.MustRun(t, "add-model", "cloud")
	c.MustRun(t, "add-machine", "-n", "3")
	bundle := writeFile(t, "bundle.yaml", "machines: {0: {}}\napplications:\n  mysql: {charm: mysql, num_units: 1, to: ['lxd:0']}\nrelations: []\n")
	overlay := writeFile(t, "site.yaml", "machines: {0: {}, 1: {}}\napplications:\n  mysql: {num_units: 2, to: ['lxd:0', 'lxd:1']}\n")
	args := []string{"apply", bundle, "--overlay", overlay, "--map-machines", "existing,1=2", "--prune"}
	wantOutput(t, c.MustRun(t, args...), "ignoring keys: relations", "adopt machine 2 label 1", "add container 2/lxd/0 label mysql")
	wantOutput(t, c.MustRun(t, args...), "nothing to change")
	wantList(t, "machines", labels(t, c, "cloud"), "0/lxd/0=mysql", "0=0", "1=", "2/lxd/0=mysql", "2=1")
	wantOutput(t, c.MustRun(t, "destroy-model", "cloud", "--no-prompt"), "removing container 0/lxd/0")
}
