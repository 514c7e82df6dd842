package records

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func TestAReadOnlyUserSeesNoURLsPath(t *testing.T) {
	t.Parallel()
	const secret, shown = "t0ken", "https://mirror.example/(hidden)"
	const mirror = "https://mirror.example/" + secret + "/ubuntu"
	c := harness.New(t).Bootstrap(t, "local", "site")
	c.MustRun(t, "model-defaults", "apt-mirror="+mirror)
	c.MustRun(t, "add-model", "web", "--config", "apt-mirror="+mirror)
	// No format's rule looks at this detail, so it is stored as an older entry's URL is.
	c.MustFail(t, "remove-user", mirror, "--no-prompt")
	client := c.Dial(t)
	agent := asAgent(t, c.Node(t, "0"), client.Addresses()[0])
	if _, err := agent.Logs().SendLogs(harness.Context(t), &musterv1.SendLogsRequest{Records: []*musterv1.LogRecord{
		{Time: timestamppb.Now(), Level: musterv1.LogLevel_LOG_LEVEL_ERROR, Module: "apt", Message: `Get "` + mirror + `": refused`},
	}}); err != nil {
		t.Fatal(err)
	}
	bob := newLaptop(t)
	succeeded(t, bob.register(t, c.MustRun(t, "add-user", "bob").Stdout))

	for _, result := range []harness.Result{
		bob.run(t, "model-config", "-m", "web"),
		bob.run(t, "model-defaults", "--format", "json"),
		bob.run(t, "audit-log", "--format", "json"),
		bob.run(t, "debug-log", "--no-tail", "--include-module", "apt"),
		c.Run(t, "audit-log", "--format", "json"),
	} {
		if strings.Contains(succeeded(t, result, shown).Output(), secret) {
			t.Errorf("the secret shows:\n%s", result)
		}
	}
	succeeded(t, c.Run(t, "model-config", "apt-mirror"), mirror)

	// Errors are redacted too, in calls and in streams.
	machines := (&harness.Cluster{Sandbox: &harness.Sandbox{Data: bob.data}, Name: c.Name}).Dial(t).Machines()
	_, callErr := machines.Status(harness.Context(t), &musterv1.StatusRequest{Model: mirror})
	watch, err := machines.WatchMachines(harness.Context(t), &musterv1.WatchMachinesRequest{Model: mirror})
	if err != nil || watch.Receive() {
		t.Fatalf("watching no model: %v", err)
	}
	for _, err := range []error{callErr, watch.Err()} {
		if err == nil || !strings.Contains(err.Error(), "not_found") || !strings.Contains(err.Error(), shown) {
			t.Errorf("got %v", err)
		}
	}
}
