package recovery

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/runbook"
)

func TestRestoreFencesTheOldCluster(t *testing.T) {
	t.Parallel()
	c, nodes := threeAndOne(t)
	dir := t.TempDir()
	files := map[string]string{
		"BACKUP": filepath.Join(dir, "backup.age"), "RECIPIENTS": filepath.Join(dir, "team.txt"), "IDENTITY": filepath.Join(dir, "key.txt"),
	}
	key, err := age.GenerateX25519Identity()
	must(t, err)
	must(t, os.WriteFile(files["RECIPIENTS"], []byte(key.Recipient().String()+"\n"), 0o600))
	must(t, os.WriteFile(files["IDENTITY"], []byte(key.String()+"\n"), 0o600))
	restore := []string{"restore-backup", files["BACKUP"], "--identity", files["IDENTITY"], "--no-prompt"}
	var unfinished, later harness.Node
	var restored []harness.Node

	step(t, "a backup is private, and overwrites nothing", func(t *testing.T) {
		c.MustRun(t, "model-config", "boot-delay=1h")
		c.MustRun(t, "add-machine")
		unfinished = c.Node(t, "4")
		c.MustRun(t, "model-config", "boot-delay=0s")
		wantOutput(t, runbook.Follow(t, c, "Take backups", files), "is intact")
		info, err := os.Stat(files["BACKUP"])
		must(t, err)
		if info.Mode() != 0o600 {
			t.Errorf("its mode is %v", info.Mode())
		}
		wantRefusal(t, c.Run(t, "create-backup", "--unencrypted", "--filename", files["BACKUP"]), "already exists")
		wantRefusal(t, c.Run(t, "restore-backup", files["BACKUP"]), "give --identity")
		c.FinishBoot(t, "4")
		c.MustRun(t, "add-machine", "--wait")
		later = c.Node(t, "5")
		waitUntilListening(t, unfinished, later)
	})
	step(t, "is refused while the cluster is alive", func(t *testing.T) {
		before := c.Instances()
		wantRefusal(t, c.Run(t, restore...), "is alive")
		wantList(t, "instances", c.Instances(), before...)
		each(t, nodes[:3], harness.Node.PowerCut)
	})
	// putAside leaves the client with no files, and the local cloud where it is.
	putAside := func(t *testing.T, name string) {
		must(t, os.Mkdir(filepath.Join(dir, name), 0o700))
		moveClientFiles(t, c.Data, filepath.Join(dir, name))
	}
	step(t, "works from a client that knows nothing", func(t *testing.T) {
		putAside(t, "old-client")
		wantOutput(t, runbook.Follow(t, c, "All controllers are gone", files),
			"told the new address: 2", "musterd redirect",
			"machine 0 ("+filepath.Base(nodes[0].Dir)+") of model controller was not reached",
			"machine 4 ("+filepath.Base(unfinished.Dir)+") of model controller was being added or removed", "muster remove-machine -m controller 4",
			filepath.Base(later.Dir)+" is marked as this controller's")
		c.WaitForControllers(t, "106", "107", "108")
		status := c.WaitForAgents(t, "started", "3", "4")
		wantList(t, "machines", status.IDs(), "0", "1", "2", "3", "4", "106", "107", "108")
		restored = nodesOf(t, c, "106", "107", "108")
		waitForGeneration(t, 2, append(nodes, unfinished)...)
	})
	step(t, "a whole old quorum can change nothing", func(t *testing.T) {
		// With the new controllers off, nothing tells the old ones to stand down.
		each(t, restored, harness.Node.PowerCut)
		each(t, nodes[:3], harness.Node.PowerOn)
		putAside(t, "new-client")
		moveClientFiles(t, filepath.Join(dir, "old-client"), c.Data)
		before := c.Instances()
		c.WaitForControllers(t, "0", "1", "2")
		wantRefusal(t, c.Run(t, "remove-machine", "3", "--force", "--no-prompt"), superseded)
		wantRefusal(t, c.Run(t, "add-machine"), superseded)
		wantRefusal(t, c.Run(t, "kill-controller", "test", "--no-prompt"), "nothing was released")
		wantList(t, "instances", c.Instances(), before...)
		each(t, nodes[:3], harness.Node.PowerCut)
	})
	step(t, "a second restore takes a new generation and new numbers", func(t *testing.T) {
		c.MustRun(t, restore...)
		c.WaitForControllers(t, "209")
		c.WaitForAgents(t, "started", "3", "4")
		waitForGeneration(t, 3, append(nodes, c.Node(t, "209"))...)
	})
	step(t, "instances with no record outlive the cluster", func(t *testing.T) {
		address := instanceOf(t, c.Node(t, "209")).Address.String()
		wantOutput(t, runbook.Musterd(t, "", "redirect", address, "--data-dir", later.Dir), "will next connect")
		later.PowerCut(t)
		later.PowerOn(t)
		harness.Eventually(t, "its agent to be refused", func() error {
			if !strings.Contains(later.Log(), "has no record of the machine") {
				return fmt.Errorf("its log is %s", later.Log())
			}
			return nil
		})
		wantOutput(t, c.MustRun(t, "destroy-controller", "test", "--force", "--no-prompt"), filepath.Base(later.Dir))
		if _, err := os.Stat(filepath.Join(later.Dir, "agent.json")); err != nil || !later.Running() {
			t.Fatalf("the machine that joined after the backup was stopped or erased: %v", err)
		}
		if got := instanceOf(t, later).Mark.Generation; got != 1 {
			t.Errorf("it was marked with generation %d", got)
		}
		each(t, append(restored, later), harness.Node.Scrap)
		wantList(t, "instances", c.Instances())
	})
}

func TestAFailedRestoreTakesNothing(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	node, path := c.Node(t, "0"), filepath.Join(t.TempDir(), "backup.tar")
	c.MustRun(t, "model-config", "boot-delay=1h")
	wantRefusal(t, c.Run(t, "create-backup", "--filename", path), "or --unencrypted")
	wantOutput(t, c.MustRun(t, "create-backup", "--unencrypted", "--filename", path), "not encrypted")
	node.PowerCut(t)
	before := c.Instances()

	wantRefusal(t, c.Run(t, "restore-backup", path), "use --no-prompt")
	wantRefusal(t, c.RunWithInput(t, "n\n", "restore-backup", path), "nothing was changed")
	wantList(t, "instances without a yes", c.Instances(), before...)

	wantRefusal(t, c.Run(t, "restore-backup", path, "--no-prompt", "--timeout", "2s"), "2s passed")
	wantList(t, "instances after a timeout", c.Instances(), before...)

	info, err := os.Stat(path)
	must(t, err)
	must(t, os.Truncate(path, info.Size()-4096))
	wantRefusal(t, c.Run(t, "restore-backup", path), "cut short")
	wantList(t, "instances after a damaged backup", c.Instances(), before...)

	node.PowerOn(t)
	c.WaitForControllers(t, "0")
}

func moveClientFiles(t *testing.T, from, to string) {
	t.Helper()
	entries, err := os.ReadDir(from)
	must(t, err)
	for _, entry := range entries {
		if name := entry.Name(); name != "local" {
			must(t, os.Rename(filepath.Join(from, name), filepath.Join(to, name)))
		}
	}
}
