package guides

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func put(t *testing.T, c *harness.Cluster, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(c.Home, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// readAsWritten checks what the page on YAML files promises, with every command that reads one.
func readAsWritten(t *testing.T, c *harness.Cluster, _ string) {
	windows := func(text string) string { return "\ufeff# notes\r\n" + strings.ReplaceAll(text, "\n", "\r\n") }
	put(t, c, "config.yaml", windows("provisioning-retries: &n 7 # seven\nnum-provision-workers: *n\n"))
	c.MustRun(t, "add-model", "written", "--no-switch", "--config", "config.yaml")
	put(t, c, "exported.yaml", c.MustRun(t, "model-config", "-m", "written", "--format", "yaml").Stdout)
	c.MustRun(t, "add-model", "copied", "--no-switch", "--config", "exported.yaml")
	saysInOrder(t, c.MustRun(t, "model-config", "-m", "copied", "num-provision-workers").Stdout, "^7\n$")

	put(t, c, "bundle.yaml", windows("series: 22.04\nmachines:\n  7: &same {}\n  8: *same\n"))
	var plan struct{ Machines []struct{ Label string } }
	if err := json.Unmarshal([]byte(c.MustRun(t, "apply", "bundle.yaml", "-m", "copied", "--dry-run", "--format", "json").Stdout), &plan); err != nil || fmt.Sprint(plan) != "{[{7} {8}]}" {
		t.Errorf("the bundle's plan is %v, %v", plan, err)
	}

	put(t, c, "clouds.yaml", windows("clouds:\n  lab: {type: maas, endpoint: 'http://127.0.0.1:1/MAAS'}\n  shouted: {type: MAAS}\n"))
	c.MustRun(t, "add-cloud", "lab", "clouds.yaml")
	saysInOrder(t, c.Run(t, "add-cloud", "shouted", "clouds.yaml").Stderr, `did you mean "maas"\?`)
	credentials := "credentials:\n  lab:\n    default-credential: %s\n    admin: {auth-type: oauth1, maas-oauth: 11:22:33}\n"
	put(t, c, "credentials.yaml", fmt.Sprintf(credentials, "admim"))
	saysInOrder(t, c.MustFail(t, "add-credential", "lab", "-f", "credentials.yaml").Stderr, `credentials.yaml: default-credential: .*did you mean "admin"`)
	put(t, c, "credentials.yaml", windows(fmt.Sprintf(credentials, "admin")))
	c.MustRun(t, "add-credential", "lab", "-f", "credentials.yaml")

	bomb := "a0: &a0 " + strings.Repeat("x", 1000) + "\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	put(t, c, "bomb.yaml", bomb)
	put(t, c, "huge.yaml", strings.Repeat("# filler\n", 1<<18))
	put(t, c, "typo.yaml", "# notes\nprovisioning-timout: 5m\n")
	configReaders := []string{"model-config --file", "model-defaults --file", "add-model m --config", "bootstrap local b --config", "bootstrap local b --model-default"}
	for _, command := range configReaders {
		saysInOrder(t, c.MustFail(t, strings.Fields(command+" typo.yaml")...).Stderr, `did you mean "provisioning-timeout"\?`, `typo.yaml:2`)
	}
	for _, command := range append(configReaders, "controller-config --file", "apply", "apply bundle.yaml --overlay", "add-cloud x", "add-credential lab -f") {
		saysInOrder(t, c.MustFail(t, strings.Fields(command+" bomb.yaml")...).Stderr, `bomb.yaml:\d+: too large`)
		saysInOrder(t, c.MustFail(t, strings.Fields(command+" huge.yaml")...).Stderr, `huge.yaml: larger than 2 MiB`)
	}

	saysInOrder(t, c.MustRun(t, "credentials").Stdout, `lab +admin`)
	c.MustRun(t, "remove-credential", "lab", "admin")
	c.MustRun(t, "remove-cloud", "lab")
	if clouds := c.MustRun(t, "clouds").Stdout; strings.Contains(clouds, "lab") || !strings.Contains(clouds, "local") {
		t.Errorf("the clouds are:\n%s", clouds)
	}
}
