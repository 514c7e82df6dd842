package models

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func TestModelsKeepTheirOwnMachinesAndSettings(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	value := func(t *testing.T, args ...string) []string { return strings.Fields(c.MustRun(t, args...).Stdout) }

	step(t, "add-model makes the model current", func(t *testing.T) {
		c.MustRun(t, "add-model", "web", "--config", writeFile(t, "web.yaml", "provisioning-retries: 7\n"))
		c.MustRun(t, "add-model", "batch", "local", "--no-switch")
		wantList(t, "current", value(t, "switch"), "test:web")
		wantList(t, "models", modelNames(t, c), "batch", "controller", "web")
		wantOutput(t, c.MustRun(t, "models"), "web* local")
		wantOutput(t, c.MustFail(t, "add-model", "web"), "exists already")
		wantOutput(t, c.MustFail(t, "add-model", "Web"), "not a model name")
		wantOutput(t, c.MustFail(t, "add-model", "x", "maas"), `models are in cloud "local"`)
		wantOutput(t, c.MustFail(t, "add-model", "x", "--config", "boot-dealy=1s"), `did you mean "boot-delay"`)
		wantList(t, "models", modelNames(t, c), "batch", "controller", "web")
	})

	step(t, "switch takes each spelling", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "switch", "batch"), "test:web -> test:batch")
		wantOutput(t, c.MustRun(t, "switch", "test"), "test:batch (no change)")
		wantOutput(t, c.MustRun(t, "switch", ":controller"), "-> test:controller")
		wantOutput(t, c.MustRun(t, "switch", "test:web"), "-> test:web")
		wantOutput(t, c.MustFail(t, "switch", "bacth"), `did you mean "batch"`)
		wantList(t, "current", value(t, "switch"), "test:web")
	})

	step(t, "model defaults lie under each model's config", func(t *testing.T) {
		c.MustRun(t, "model-defaults", "provisioning-retries=5")
		wantOutput(t, c.MustRun(t, "model-defaults"), "provisioning-retries 3 5", "provisioning-timeout 45m -")
		wantList(t, "web's", value(t, "model-config", "provisioning-retries"), "7")
		wantList(t, "batch's", value(t, "model-config", "-m", "batch", "provisioning-retries"), "5")
		wantOutput(t, c.MustRun(t, "model-config", "-m", "batch"), "provisioning-retries controller 5")
		own := c.MustRun(t, "model-defaults", "--format", "yaml").Stdout
		wantOutput(t, c.RunWithInput(t, own, "model-defaults", "--file", "-"), "nothing changed")
		c.MustRun(t, "model-defaults", "--reset", "provisioning-retries")
		wantList(t, "batch's", value(t, "model-config", "-m", "batch", "provisioning-retries"), "3")
	})

	step(t, "each model numbers and constrains its own machines", func(t *testing.T) {
		c.MustRun(t, "set-model-constraints", "zones=b")
		c.MustRun(t, "add-machine", "-n", "2", "--wait")
		c.MustRun(t, "add-machine", "-m", "batch", "--wait")
		web, batch := machinesOf(t, c, "web"), machinesOf(t, c, "batch")
		wantList(t, "web", keys(web), "0", "1")
		wantList(t, "batch", keys(batch), "0")
		wantList(t, "constraints", []string{web["0"].Constraints, batch["0"].Constraints}, "zones=b", "")
	})

	step(t, "destroy-model asks, and spares the controller model", func(t *testing.T) {
		wantOutput(t, c.MustFail(t, "destroy-model", "controller", "--no-prompt"), "destroy-controller")
		declined := c.RunWithInput(t, "y\n", "destroy-model", "web")
		wantOutput(t, declined, "will remove machine 0, releasing", "will remove machine 1, releasing", "aborted")
		wantOutput(t, c.MustRun(t, "models"), "web* local/default local available 2")
	})

	step(t, "the controller finishes after the client has gone", func(t *testing.T) {
		web := machinesOf(t, c, "web")
		hung := c.Instance(web["0"].InstanceID)
		hung.Freeze(t)
		wantOutput(t, c.MustFail(t, "destroy-model", "web", "--no-prompt", "--timeout", "1ms"), "still being destroyed")
		hung.Thaw(t)
		harness.Eventually(t, "the model to go", func() error {
			if names := modelNames(t, c); slices.Contains(names, "web") {
				return fmt.Errorf("the models are %v", names)
			}
			return nil
		})
		if hung.Exists() || c.Instance(web["1"].InstanceID).Exists() || len(c.Instances()) != 2 {
			t.Errorf("the instances are %v", c.Instances())
		}
		wantOutput(t, c.MustFail(t, "remove-machine", "0"), `model "web" not found`)
	})

	step(t, "the name can be used afresh", func(t *testing.T) {
		c.MustRun(t, "add-model", "web", "--config", "boot-delay=1h")
		wantOutput(t, c.MustRun(t, "add-machine"), "created machine 0")
		if result := c.RunWithInput(t, "web\n", "destroy-model", "test:web"); result.Code != 0 {
			t.Fatal(result)
		}
		wantList(t, "models", modelNames(t, c), "batch", "controller")
	})

	step(t, "destroy-controller releases the other model's machine", func(t *testing.T) {
		wantOutput(t, c.MustFail(t, "destroy-controller", "test", "--no-prompt"), "batch", "--destroy-all-models")
		c.MustRun(t, "destroy-controller", "test", "--no-prompt", "--destroy-all-models")
		wantList(t, "instances", c.Instances())
	})
}

func TestKillControllerReleasesEveryModelsMachines(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	c.MustRun(t, "add-model", "web")
	c.MustRun(t, "add-machine", "--wait")
	if got := c.Instances(); len(got) != 2 {
		t.Fatalf("the instances are %v", got)
	}
	c.Node(t, "0").PowerCut(t)
	c.MustRun(t, "kill-controller", "test", "--no-prompt")
	wantList(t, "instances", c.Instances())
}
