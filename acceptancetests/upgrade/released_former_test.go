//go:build released

package upgrade

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// The release erases its replica when told that it is no controller, so it must be upgraded first.
func testWakingAfterARestore(t *testing.T, old released) {
	c := &harness.Cluster{Sandbox: harness.New(t), Name: "site"}
	old.run(t, c.Sandbox, `
		muster bootstrap local site
		muster create-backup --filename backup.tar
		muster add-model after-the-backup --no-switch`)
	node := c.Node(t, "0")
	harness.Eventually(t, "the agent to listen for redirects", func() error {
		return fileHolds(filepath.Join(node.Dir, "agent.json"), "redirect-addresses")
	})
	node.Freeze(t)
	c.MustRun(t, "restore-backup", filepath.Join(c.Home, "backup.tar"), "--no-prompt")
	node.Thaw(t)

	harness.Eventually(t, "the old controller to set its state aside", func() error {
		logs, _ := filepath.Glob(filepath.Join(node.Dir, "before-generation-2", "replica", "*.raft"))
		if len(logs) != 1 {
			return fmt.Errorf("it has kept %v", logs)
		}
		return fileHolds(logs[0], "after-the-backup")
	})
	c.WaitForAgents(t, "started", "0")
}

func fileHolds(path, text string) error {
	content, err := os.ReadFile(path)
	if err == nil && !bytes.Contains(content, []byte(text)) {
		err = fmt.Errorf("%s lacks %q", path, text)
	}
	return err
}
