package cluster

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// wantRefusal checks that a command's error is one line that names the cause.
func wantRefusal(t *testing.T, result harness.Result, cause string) {
	t.Helper()
	if strings.Count(result.Stderr, "\n") != 1 || !strings.Contains(result.Stderr, cause) {
		t.Errorf("want one line of error with %q:\n%s", cause, result)
	}
}

func wantConfig(t *testing.T, c *harness.Cluster, command, key, value string) {
	t.Helper()
	if result := c.MustRun(t, command, key); result.Stdout != value+"\n" {
		t.Errorf("want %q:\n%s", value, result)
	}
}

// intent is all that an operator has asked of a cluster.
type intent struct {
	Machines                      map[string]string
	Controllers, Instances        []string
	ModelConfig, ControllerConfig string
}

func intentOf(t *testing.T, c *harness.Cluster) intent {
	t.Helper()
	machines := map[string]string{}
	for id, machine := range c.Status(t).Machines {
		machines[id] = strings.Join([]string{machine.InstanceID, machine.Agent.Life, machine.Vote, machine.Constraints}, ";")
	}
	return intent{
		Machines:         machines,
		Controllers:      c.Controllers(t),
		Instances:        c.Instances(),
		ModelConfig:      c.MustRun(t, "model-config", "--format", "yaml").Stdout,
		ControllerConfig: c.MustRun(t, "controller-config", "--format", "yaml").Stdout,
	}
}

func TestRefusalsAndDryRunsChangeNothing(t *testing.T) {
	t.Parallel()
	c := oneController(t)
	addMachine(t, c, "--wait")
	before := intentOf(t, c)

	for _, bad := range []struct{ command, cause string }{
		{"enable-ha -n 2", "odd"},
		{"enable-ha -n 9", "7"},
		{"enable-ha -n -1", "-1"},
		{"enable-ha -n three", "three"},
		{"enable-ha --to 1,42", "42"},
		{"enable-ha --to 1,1", "1"},
		{"enable-ha --constraints colour=red", "colour"},
		{"add-machine --constraints colour=red", "colour"},
		{"add-machine --constraints mem=lots", "mem"},
		{"add-machine --constraints mem", "mem"},
		{"add-machine -n -1", "-1"},
		{"add-machine 1", "1"},
		{"add-machine --base ubuntu", "base"},
		{"add-machine -m nowhere", "nowhere"},
		{"add-machine --frobnicate", "frobnicate"},
		{"remove-machine --no-prompt 42", "42"},
		{"remove-machine --no-prompt 1 42", "42"},
		{"remove-machine --no-prompt one", "one"},
		{"remove-machine --no-prompt 0", "controller"},
		{"remove-machine --no-prompt --force 0", "controller"},
		{"remove-machine --no-prompt 1 0", "controller"},
		{"show-machine 42", "42"},
		{"status --format xml", "xml"},
		{"model-config no-such-key", "no-such-key"},
		{"model-config provisioning-retries=5 no-such-key=1", "no-such-key"},
		{"model-config provisioning-timeout=soon", "soon"},
		{"model-config boot-delay=soon", "soon"},
		{"model-config --reset no-such-key", "no-such-key"},
		{"controller-config ha-replace-after=1h no-such-key=1", "no-such-key"},
		{"controller-config api-port=17777", "api-port"},
		{"show-controller nobody", "nobody"},
		{"destroy-controller --no-prompt nobody", "nobody"},
		{"bootstrap local test", "test"},
		{"bootstrap nimbus other", "nimbus"},
		{"bootstrap local other --config no-such-key=1", "no-such-key"},
		{"bootstrap local other --bootstrap-constraints colour=red", "colour"},
		{"enable-haa", "enable-haa"},
	} {
		t.Run(bad.command, func(t *testing.T) {
			wantRefusal(t, c.MustFail(t, strings.Fields(bad.command)...), bad.cause)
		})
	}

	t.Run("dry runs say what would happen", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "enable-ha", "--dry-run"), "2, 3")
		wantOutput(t, c.MustRun(t, "remove-machine", "1", "--dry-run"), c.Status(t).Machines["1"].InstanceID)
	})

	if diff := cmp.Diff(before, intentOf(t, c)); diff != "" {
		t.Errorf("the cluster changed (-before +after):\n%s", diff)
	}
	wantList(t, "the next machine", []string{addMachine(t, c)}, "2")
}

func TestConfig(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test", "--config", "ha-replace-after=never", "--config", "provisioning-retries=5")

	step(t, "bootstrap sorts keys into their scopes", func(t *testing.T) {
		wantConfig(t, c, "controller-config", "ha-replace-after", "never")
		wantConfig(t, c, "model-config", "provisioning-retries", "5")
	})

	step(t, "listings include defaults and the cloud's keys", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "controller-config"), "api-port", "17070", "ha-election-timeout")
		wantOutput(t, c.MustRun(t, "model-config", "-m", "controller"), "provisioning-timeout", "45m", "boot-delay")
	})

	step(t, "keys are set and reset", func(t *testing.T) {
		c.MustRun(t, "controller-config", "ha-replace-after=2h")
		wantConfig(t, c, "controller-config", "ha-replace-after", "2h")
		c.MustRun(t, "model-config", "--reset", "provisioning-retries")
		wantConfig(t, c, "model-config", "provisioning-retries", "3")
	})

	step(t, "a file is read from standard input", func(t *testing.T) {
		if result := c.RunWithInput(t, "provisioning-retries: 8\nboot-delay: 2s\n", "model-config", "--file", "-"); result.Code != 0 {
			t.Fatalf("the command failed:\n%s", result)
		}
		wantConfig(t, c, "model-config", "provisioning-retries", "8")
		wantConfig(t, c, "model-config", "boot-delay", "2s")
	})
}
