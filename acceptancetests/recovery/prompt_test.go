package recovery

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func TestARestoreSaysWhatItChanges(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	old, path := c.Node(t, "0"), filepath.Join(t.TempDir(), "backup.tar")
	before := c.Instances()
	c.MustRun(t, "add-model", "prod")
	c.MustRun(t, "add-machine", "--wait")
	c.MustRun(t, "create-backup", "--unencrypted", "--filename", path)
	wantCurrent := func(t *testing.T, want string) {
		t.Helper()
		if got := strings.TrimSpace(c.MustRun(t, "switch").Stdout); got != want {
			t.Errorf("the current model is %s; want %s", got, want)
		}
	}

	step(t, "its question names the models, the hosts and a frozen controller", func(t *testing.T) {
		var workload string
		for _, id := range c.Instances() {
			if id != before[0] {
				workload = id
			}
		}
		old.Freeze(t)
		result := c.RunWithInput(t, "n\n", "restore-backup", path)
		wantRefusal(t, result, "nothing was changed")
		wantOutput(t, result, "model controller: machine 0 ("+before[0]+")", "model prod: machine 0 ("+workload+")",
			"are not released: machine 0 ("+before[0]+")", "accepts connections but does not answer, at "+before[0])
		old.PowerCut(t)
	})
	step(t, "it keeps the current model", func(t *testing.T) {
		c.MustRun(t, "restore-backup", path, "--no-prompt")
		wantCurrent(t, "test:prod")
	})
	step(t, "and says so when it cannot", func(t *testing.T) {
		c.MustRun(t, "add-model", "later")
		c.Node(t, c.Leader(t)).Scrap(t)
		c.Bootstrap(t, "local", "other")
		wantOutput(t, c.MustRun(t, "restore-backup", path, "--no-prompt", "--quiet"),
			`the backup has no model "later"`, `The current model is now test:controller; "muster switch other" goes back`)
		wantCurrent(t, "test:controller")
	})
}
