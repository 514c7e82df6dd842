package guides

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// The pages share a cluster, and each step leaves it to the next.
func TestPagesOnOneCluster(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "ours", "--config", "ha-election-timeout=2s")
	setUp := script(t, "how-to/api.md", "Certificates")
	for _, step := range []struct {
		name string
		run  func(t *testing.T, c *harness.Cluster, setUp string)
	}{
		{"a machine is added, fails and is retried", addWatchAndRetry},
		{"an export overwrites nothing of another's", exportCarefully},
		{"YAML is read as people write it", readAsWritten},
		{"metrics", scrapeMetrics},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, c, setUp) }) {
			return
		}
	}
}

func addWatchAndRetry(t *testing.T, c *harness.Cluster, setUp string) {
	add, watch, retry := script(t, "how-to/api.md", "Add a machine"), script(t, "how-to/api.md", "Watch it"), script(t, "how-to/api.md", "Retry it")
	c.MustRun(t, "model-config", "boot-delay=1h", "provisioning-timeout=1ms", "provisioning-retries=0")
	saysInOrder(t, c.MustShell(t, setUp+add+watch).Stdout,
		`^{"machines":\["1"\]}\n`, `"model":.*"id":"1".*\n`, `{"changed":.*"kind":"timeout".*"final":true.*\n`, `^machine 1 has not started\n$`)
	admin := scraper(t, c, "muster-api", "0")
	admin.want(t, series{
		`muster_machines{state="failed"}`: 1, `muster_machines{state="started"}`: 1, `muster_machines{state="pending"}`: 0,
		`muster_machines_obstructed{kind="timeout"}`: 1, `muster_attempts{phase="failed"}`: 1,
	})

	// Adding again, with the same request id, names the same machine.
	c.MustRun(t, "model-config", "--reset", "boot-delay,provisioning-timeout")
	saysInOrder(t, c.MustShell(t, setUp+add+watch+retry).Stdout,
		`^{"machines":\["1"\]}\n`, `{"retries":\[{"machine":"1"}\]}\n`, `AGENT_STATE_STARTED.*\n$`)
	if ids := c.WaitForAgents(t, "started", "1").IDs(); len(ids) != 2 {
		t.Errorf("the machines are %v", ids)
	}

	refused := c.Shell(t, setUp+`call MachineService/Status '{"model": "nowhere"}'`)
	if refused.Code == 0 || !strings.Contains(refused.Stdout, `"code":"not_found"`) {
		t.Errorf("a call about no model gave:\n%s", refused)
	}
}

func exportCarefully(t *testing.T, c *harness.Cluster, _ string) {
	key := filepath.Join(c.Home, "client.key")
	if err := os.WriteFile(key, []byte("precious"), 0o644); err != nil {
		t.Fatal(err)
	}
	saysInOrder(t, c.MustFail(t, "export-certificate", ".").Stderr, "client.key exists", "--force")
	if read(t, key) != "precious" {
		t.Fatal("a refused export replaced the file")
	}
	c.MustRun(t, "export-certificate", ".", "--force")
	if info, err := os.Stat(key); err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(read(t, key), "PRIVATE KEY") {
		t.Errorf("the key's file is %v, %v", info, err)
	}
}
