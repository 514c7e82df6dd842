package cluster

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// stuckBootstrap starts a bootstrap, and returns once its machine is booting.
func stuckBootstrap(t *testing.T, s *harness.Sandbox, flags ...string) *harness.Command {
	t.Helper()
	command := s.Start(t, append([]string{"bootstrap", "local", "test", "--config", slowBoot}, flags...)...)
	harness.Eventually(t, "the first machine to boot", func() error {
		if ids := s.Instances(); len(ids) != 1 || !s.Instance(ids[0]).Running() {
			return fmt.Errorf("the instances are %v", ids)
		}
		return nil
	})
	return command
}

func wantNothingLeft(t *testing.T, s *harness.Sandbox) {
	t.Helper()
	wantList(t, "instances", s.Instances())
	wantList(t, "controllers", s.Controllers(t))
	s.WaitForNoProcesses(t)
}

func TestUnfinishedBootstrap(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	failing := []string{"bootstrap", "local", "test", "--config", slowBoot, "--config", "bootstrap-timeout=2"}

	for name, signal := range map[string]syscall.Signal{"SIGINT": syscall.SIGINT, "SIGTERM": syscall.SIGTERM, "SIGHUP": syscall.SIGHUP} {
		step(t, "releases its machine on "+name, func(t *testing.T) {
			command := stuckBootstrap(t, s)
			command.Signal(t, signal)
			if result := command.Wait(); result.Code == 0 {
				t.Errorf("the command claims success:\n%s", result)
			}
			wantNothingLeft(t, s)
		})
	}

	step(t, "releases its machine when it times out", func(t *testing.T) {
		wantOutput(t, s.MustFail(t, failing...), "bootstrap-timeout")
		wantNothingLeft(t, s)
	})

	step(t, "keeps its machine with --keep-broken, until destroy-controller", func(t *testing.T) {
		command := stuckBootstrap(t, s, "--keep-broken")
		command.Signal(t, syscall.SIGINT)
		result, kept := command.Wait(), s.Instances()
		if result.Code == 0 || len(kept) != 1 {
			t.Fatalf("want a failure and one instance, and the instances are %v:\n%s", kept, result)
		}
		wantOutput(t, result, "destroy-controller")
		s.MustRun(t, "destroy-controller", "test", "--no-prompt")
		wantNothingLeft(t, s)
	})

	step(t, "is cleared up by destroy-controller after kill -9", func(t *testing.T) {
		command := stuckBootstrap(t, s)
		command.Signal(t, syscall.SIGKILL)
		command.Wait()
		s.MustRun(t, "destroy-controller", "test", "--no-prompt")
		wantNothingLeft(t, s)
	})

	step(t, "does not come of losing the reader of its progress", func(t *testing.T) {
		s.MustShell(t, "muster bootstrap local test 2>&1 >/dev/null | true")
		s.MustRun(t, "destroy-controller", "test", "--no-prompt")
		wantNothingLeft(t, s)
	})

	step(t, "leaves the name free", func(t *testing.T) {
		wantMachines(t, s.Bootstrap(t, "local", "test"), "0")
	})
}
