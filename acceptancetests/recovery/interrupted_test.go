package recovery

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// stuckRestore starts a restore, and returns once its node has the state and is
// booting. The backup's boot-delay keeps it there.
func stuckRestore(t *testing.T, c *harness.Cluster, path string) (command *harness.Command, node harness.Node) {
	t.Helper()
	before := c.Instances()
	command = c.Start(t, "restore-backup", path, "--no-prompt")
	harness.Eventually(t, "the restore's node to boot", func() error {
		ids := slices.DeleteFunc(c.Instances(), func(id string) bool { return slices.Contains(before, id) })
		if len(ids) != 1 || !c.Instance(ids[0]).Running() {
			return fmt.Errorf("the new instances are %v", ids)
		}
		node = c.Instance(ids[0])
		return nil
	})
	return command, node
}

func TestAnInterruptedRestoreLeaksNothing(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	old, path, scratch := c.Node(t, "0"), filepath.Join(t.TempDir(), "backup.tar"), filepath.Join(c.Home, "tmp")
	must(t, os.Mkdir(scratch, 0o700))
	c.Setenv("TMPDIR", scratch)
	unpacked := func() []string {
		folders, err := filepath.Glob(filepath.Join(scratch, "muster-unpacked-*"))
		must(t, err)
		return folders
	}
	c.MustRun(t, "model-config", "boot-delay=1h")
	c.MustRun(t, "create-backup", "--unencrypted", "--filename", path)
	old.PowerCut(t)
	before := c.Instances()
	kill := func(t *testing.T) harness.Node {
		command, node := stuckRestore(t, c, path)
		command.Signal(t, syscall.SIGKILL)
		command.Wait()
		return node
	}

	step(t, "a hang-up releases the node, which a second restore has left alone", func(t *testing.T) {
		command, node := stuckRestore(t, c, path)
		wantRefusal(t, c.Run(t, "restore-backup", path, "--no-prompt"), "another restore-backup")
		if !node.Running() || len(unpacked()) != 1 {
			t.Errorf("the first restore lost its node or its files, which are %v", unpacked())
		}
		command.Signal(t, syscall.SIGHUP)
		wantRefusal(t, command.Wait(), "interrupted")
		wantList(t, "instances", c.Instances(), before...)
		wantList(t, "unpacked backups", unpacked())
	})
	step(t, "the next restore releases the node of a killed one, and its copy of the keys", func(t *testing.T) {
		first := kill(t)
		wantRefusal(t, c.RunWithInput(t, "n\n", "restore-backup", path), filepath.Base(first.Dir)+" was left by an interrupted restore")
		wantList(t, "unpacked backups", unpacked())
		if !first.Exists() {
			t.Fatal("it was released without a yes")
		}
		if kill(t); first.Exists() {
			t.Fatal("it was not released")
		}
	})
	step(t, "also if the old controller is back", func(t *testing.T) {
		old.PowerOn(t)
		harness.Eventually(t, "the old controller to accept this client", func() error {
			if result := c.Run(t, "controller-config"); result.Code != 0 {
				return fmt.Errorf("%s", result)
			}
			return nil
		})
		wantRefusal(t, c.Run(t, "restore-backup", path, "--no-prompt"), "is alive")
		wantList(t, "instances", c.Instances(), before...)
		old.PowerCut(t)
	})
	step(t, "a restore whose controller has started meanwhile is finished", func(t *testing.T) {
		node := kill(t)
		harness.Eventually(t, "the new controller to be at work", func() error {
			node.EndBootDelay()
			if got := instanceOf(t, old).Mark.Generation; got != instanceOf(t, node).Mark.Generation {
				return fmt.Errorf("the old controller's instance is of generation %d", got)
			}
			return nil
		})
		held := c.Instances()
		wantOutput(t, c.RunWithInput(t, "y\n", "restore-backup", path), "Finish restoring", "is running again")
		wantList(t, "instances", c.Instances(), held...)
		if leader := c.Node(t, c.Leader(t)); leader.Dir != node.Dir {
			t.Errorf("the controller is %s; want %s", leader.Dir, node.Dir)
		}
		wantRefusal(t, c.Run(t, "restore-backup", path, "--no-prompt"), "is alive")
		c.MustRun(t, "destroy-controller", "test", "--force", "--no-prompt")
		wantList(t, "instances", c.Instances())
	})
}

func TestAKilledRestoreLeaksNothingFromAClientThatKnewNothing(t *testing.T) {
	t.Parallel()
	c := harness.New(t).Bootstrap(t, "local", "test")
	old, path := c.Node(t, "0"), filepath.Join(t.TempDir(), "backup.tar")
	c.MustRun(t, "model-config", "boot-delay=1h")
	c.MustRun(t, "create-backup", "--unencrypted", "--filename", path)
	old.PowerCut(t)
	killOnANewClient := func(t *testing.T) harness.Node {
		moveClientFiles(t, c.Data, t.TempDir())
		command, node := stuckRestore(t, c, path)
		command.Signal(t, syscall.SIGKILL)
		command.Wait()
		return node
	}

	step(t, "the next restore releases its node", func(t *testing.T) {
		first := killOnANewClient(t)
		command, _ := stuckRestore(t, c, path)
		command.Signal(t, syscall.SIGHUP)
		if command.Wait(); first.Exists() {
			t.Fatal("it was not released")
		}
	})
	step(t, "or finishes it, if its controller has started", func(t *testing.T) {
		node := killOnANewClient(t)
		harness.Eventually(t, "the new controller to be at work", func() error {
			node.EndBootDelay()
			if got := instanceOf(t, old).Mark.Generation; got != instanceOf(t, node).Mark.Generation {
				return fmt.Errorf("the old controller's instance is of generation %d", got)
			}
			return nil
		})
		wantOutput(t, c.RunWithInput(t, "y\n", "restore-backup", path), "Finish restoring", "is running again")
		wantRefusal(t, c.Run(t, "restore-backup", path, "--no-prompt"), "is alive")
		c.MustRun(t, "destroy-controller", "test", "--force", "--no-prompt")
		wantList(t, "instances", c.Instances())
	})
}
