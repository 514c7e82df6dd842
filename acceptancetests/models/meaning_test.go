package models

import (
	"fmt"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func TestCommandsActOnTheMachineThatWasMeant(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	c.MustRun(t, "add-machine", "-n", "2", "--wait")
	c.MustRun(t, "add-model", "prod")
	fleet := func(count int) string {
		return writeFile(t, "fleet.yaml", fmt.Sprintf("model: prod\nmachines:\n  web: {count: %d}\n", count))
	}
	c.MustRun(t, "apply", fleet(2), "--wait")
	home, prod := machinesOf(t, c, "controller"), machinesOf(t, c, "prod")
	host := "host " + prod["0"].Hostname

	step(t, "a cloud that makes its instances has none to quarantine", func(t *testing.T) {
		wantOutput(t, c.MustFail(t, "quarantine", prod["0"].InstanceID), "has no nodes to quarantine")
	})
	step(t, "an id that two models have is refused", func(t *testing.T) {
		for _, args := range [][]string{{"maintenance", "1"}, {"maintenance", "1", "--done"}, {"enable-ha", "--to", "2,1"}} {
			wantOutput(t, c.MustFail(t, args...), "ambiguous", host, prod["1"].InstanceID+", model test:prod",
				home["1"].InstanceID+", model test:controller", "-m test:controller")
		}
		wantOutput(t, c.MustFail(t, "maintenance", "-m", "prod", "1"), `controllers are in model "controller"`)
		wantList(t, "voters", c.Status(t).WithVote("has-vote"), "0")
	})

	step(t, "one that is not ambiguous is named in full", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "enable-ha", "--to", "2", "--dry-run"), host, home["2"].InstanceID+", model test:controller")
		wantOutput(t, c.MustRun(t, "maintenance", "-m", "test:controller", "0", "--done"), host, "model test:controller) was not in maintenance")
		wantOutput(t, c.MustFail(t, "retry-provisioning", "1"), "it has started", host, "model test:prod")
	})

	step(t, "a file goes to the model that it pins", func(t *testing.T) {
		c.MustRun(t, "switch", "controller")
		wantOutput(t, c.MustRun(t, "apply", fleet(2)), "model test:prod", "nothing to change")
		wantOutput(t, c.MustFail(t, "apply", fleet(2), "-m", "controller"), `the file is for model "prod"`)
		wantOutput(t, c.MustFail(t, "apply", writeFile(t, "far.yaml", "model: far:prod\nmachines: {}\n"), "-c", "test"), `names controller "test"`)
		wantList(t, "the controller model", labels(t, c, "controller"), "0=", "1=", "2=")
		c.MustRun(t, "switch", "prod")
	})

	step(t, "a file that was cut short prunes nothing", func(t *testing.T) {
		for text, want := range map[string]string{
			"":                    "nothing is declared",
			"controllers: 1\n":    `"machines: {}"`,
			"machines:\n":         `"machines: {}"`,
			"machines:\n  web:\n": "cut short",
		} {
			wantOutput(t, c.MustFail(t, "apply", writeFile(t, "cut.yaml", text), "--prune", "--no-prompt"), want)
		}
		wantOutput(t, c.MustFail(t, "apply", fleet(1), "--overlay", writeFile(t, "cut.yaml", ""), "--prune", "--no-prompt"), "cut short")
		wantOutput(t, c.MustRun(t, "apply", writeFile(t, "none.yaml", "machines: {}\n"), "--prune", "--dry-run"), "remove machine 0", "remove machine 1")
		wantOutput(t, c.MustRun(t, "apply", fleet(2)), "nothing to change")
	})

	step(t, "a new base is noticed on machines that were added without one", func(t *testing.T) {
		rebased := writeFile(t, "base.yaml", "machines:\n  web: {count: 2, base: ubuntu@14.04}\n")
		wantOutput(t, c.MustRun(t, "apply", rebased), "machine 1 (web): it was not added with base ubuntu@14.04")
	})

	step(t, "a down machine is pruned before a healthy one", func(t *testing.T) {
		c.Instance(prod["0"].InstanceID).PowerCut(t)
		c.MustRun(t, "wait-for", "machine", "0", "--query", `status=="down"`)
		wantOutput(t, c.MustRun(t, "apply", fleet(1), "--prune", "--no-prompt", "--wait"), "remove machine 0 label web ("+host, "model test:prod)")
		wantList(t, "machines", labels(t, c, "prod"), "1=web")
	})

	step(t, "a removal names its host and model without a prompt too", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "remove-machine", "-m", "controller", "2", "--no-prompt"), "removing machine 2", host, "model test:controller")
		wantOutput(t, c.MustRun(t, "destroy-model", "prod", "--no-prompt"), "removing machine 1", host, "model test:prod")
		// The current model has gone, and has no machine to be mistaken for another.
		c.MustRun(t, "maintenance", "0", "--done")
	})
}
