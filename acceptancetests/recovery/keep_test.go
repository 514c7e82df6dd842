package recovery

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func TestARestoreForgetsNoKeptInstance(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	c.MustRun(t, "add-machine", "-n", "4", "--wait")
	nodes, backup := nodesOf(t, c, "0", "1", "2", "3", "4"), filepath.Join(t.TempDir(), "backup.tar")
	kept, late := nodes[1:4], nodes[4]
	waitUntilListening(t, late)
	c.MustRun(t, "create-backup", "--unencrypted", "--filename", backup)
	c.MustRun(t, "remove-machine", "1", "2", "3", "--keep-instance", "--no-prompt", "--wait")
	record := func(node harness.Node) string {
		text, err := os.ReadFile(filepath.Join(node.Dir, "instance.json"))
		must(t, err)
		return string(text)
	}
	before := map[harness.Node]string{}
	for _, node := range kept {
		before[node] = record(node)
	}
	wantUntouched := func(t *testing.T) {
		t.Helper()
		for node, was := range before {
			if now := record(node); now != was {
				t.Fatalf("a kept instance was %s, and is %s", was, now)
			}
		}
	}
	nodes[0].PowerCut(t)
	c.MustRun(t, "restore-backup", backup, "--no-prompt")
	waitForGeneration(t, 2, nodes[0], late)
	wantUntouched(t)

	step(t, "remove-machine says that it leaves one running, and does", func(t *testing.T) {
		harness.Eventually(t, "the keep mark to be on record", func() error {
			if plan := c.MustRun(t, "remove-machine", "1", "--dry-run").Output(); !strings.Contains(plan, "running") {
				return fmt.Errorf("the plan is %s", plan)
			}
			return nil
		})
		c.MustRun(t, "remove-machine", "1", "--force", "--no-prompt", "--wait")
		wantUntouched(t)
	})
	step(t, "a mark that is not on record yet is found by the release", func(t *testing.T) {
		editJSON(t, filepath.Join(late.Dir, "instance.json"), func(instance map[string]any) { instance["mark"].(map[string]any)["keep"] = true })
		before[late] = record(late)
		c.MustRun(t, "remove-machine", "4", "--force", "--no-prompt", "--wait")
		wantUntouched(t)
	})
	step(t, "destroy-controller leaves the rest", func(t *testing.T) {
		wantOutput(t, c.MustRun(t, "destroy-controller", "test", "--force", "--no-prompt"), filepath.Base(kept[1].Dir), filepath.Base(kept[2].Dir))
		wantUntouched(t)
		each(t, nodes[1:], harness.Node.Scrap)
		wantList(t, "instances", c.Instances())
	})
}
