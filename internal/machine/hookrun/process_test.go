package hookrun_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/hookrun"
)

// service waits for the file "go", prints more than a pipe holds, and says that it survived.
const service = `sh -ec 'echo $$ >service; until [ -e go ]; do sleep 0.01; done; seq 100000; seq 100000 >&2; echo >survived' &`

// agentArgument makes the test program an agent, which can be killed. The folders of the runner and the charm follow it.
const agentArgument = "be-an-agent"

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == agentArgument {
		fmt.Println(beAnAgent(os.Args[2], os.Args[3]))
		os.Exit(1)
	}
	m.Run()
}

// beAnAgent runs install and then start.
func beAnAgent(dir, charmDir string) error {
	program, err := os.ReadFile(filepath.Join(dir, "muster-hook-tool"))
	if err != nil {
		return err
	}
	runner, err := hookrun.New(hookrun.Config{Dir: dir, Clock: clock.WallClock, Program: program})
	for _, kind := range []domain.HookKind{domain.Install, domain.Start} {
		if err == nil {
			_, err = runner.Run(context.Background(), hookrun.Request{Hook: domain.Hook{Kind: kind}, CharmDir: charmDir, Logger: slog.Default()})
		}
	}
	return err
}

func (f *fixture) start(ctx context.Context) (ended func() (hookrun.Result, error)) {
	var result hookrun.Result
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = f.runner.Run(ctx, f.request)
		done <- err
	}()
	return func() (hookrun.Result, error) {
		err := <-done
		return result, err
	}
}

func (f *fixture) notes() []string {
	notes, err := filepath.Glob(filepath.Join(f.config.Dir, "running", "*"))
	f.check(err)
	return notes
}

// drains returns the processes that run this fixture's copy of the tools' program.
func (f *fixture) drains() (pids []int) {
	links, err := filepath.Glob("/proc/[0-9]*/exe")
	f.check(err)
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, f.config.Dir) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestAServiceOutlivesItsHookAndCanStillPrint(t *testing.T) {
	f := newFixture(t)
	f.run(service, 0)
	f.process("service")
	f.write("go", "", 0o644)
	f.await("survived")
	f.eventually("the drain to exit with the service", func() bool { return len(f.drains()) == 0 })
}

func TestAHookGetsANewDrainIfTheLastWasKilled(t *testing.T) {
	f := newFixture(t)
	f.run("sleep 1000 & echo $! >sleeper", 0)
	f.process("sleeper")
	for _, pid := range f.drains() {
		f.check(syscall.Kill(pid, syscall.SIGKILL))
		f.eventually("the drain to die", func() bool { return !alive(pid) })
	}
	f.run(service, 0)
	f.process("service")
	f.write("go", "", 0o644)
	f.await("survived")
}

func TestAServiceThatNeverStopsPrintingHoldsUpNothing(t *testing.T) {
	f := newFixture(t)
	f.run("yes & echo $! >service", 0)
	if !alive(f.process("service")) {
		t.Error("the service was killed")
	}
}

func TestCancellingKillsTheWholeHook(t *testing.T) {
	f := newFixture(t)
	f.setHook(`status-set maintenance; open-port 80; echo busy; sleep 1000 & echo $! >child; is-leader || echo >went-on`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := f.start(ctx)
	child := f.process("child")
	cancel()
	result, err := ended()
	if !errors.Is(err, context.Canceled) || result.ExitCode != 137 || result.Changes.Workload == nil || result.Changes.Ports != nil || len(result.Output) != 1 {
		t.Errorf("got %+v, %v", result, err)
	}
	if alive(child) || f.read("went-on") != "" || len(f.notes()) > 0 {
		t.Errorf("something of the hook is left: child %t, notes %q", alive(child), f.notes())
	}
}

func TestANewAgentEndsOnlyTheHookThatWasRunning(t *testing.T) {
	f := newFixture(t)
	f.write("hooks/install", "#!/bin/sh\n"+service+"\n", 0o755)
	f.write("hooks/start", "#!/bin/sh\nsleep 1000 & echo $! >child; echo $$ >hook; wait\n", 0o755)
	agent := exec.CommandContext(t.Context(), os.Args[0], agentArgument, f.config.Dir, f.request.CharmDir)
	f.check(agent.Start())
	f.process("service")
	hook, child := f.process("hook"), f.process("child")
	f.check(agent.Process.Kill())
	_ = agent.Wait()
	if !alive(hook) {
		t.Fatal("the hook died with its agent, so this tests nothing")
	}
	f.restart()
	if alive(hook) || alive(child) {
		t.Errorf("the hook is alive: %t; its child is: %t", alive(hook), alive(child))
	}
	f.write("go", "", 0o644)
	f.await("survived")
}

func TestANoteOfAnotherProcessKillsNothing(t *testing.T) {
	f := newFixture(t)
	other := exec.Command("sleep", "1000")
	other.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	f.check(other.Start())
	t.Cleanup(func() { _, _ = other.Process.Kill(), other.Wait() })
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", other.Process.Pid))
	f.check(err)
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	f.check(err)
	started, bootID := strings.Fields(string(stat))[21], strings.TrimSpace(string(boot))
	restartWithNote := func(started, bootID string) bool {
		f.check(os.WriteFile(fmt.Sprintf("%s/running/%d_%s_%s", f.config.Dir, other.Process.Pid, started, bootID), nil, 0o600))
		f.restart()
		return alive(other.Process.Pid)
	}
	if !restartWithNote("1", bootID) || !restartWithNote(started, "an-earlier-boot") || len(f.notes()) > 0 {
		t.Errorf("a stale note killed the process, or was kept: %q", f.notes())
	}
	if restartWithNote(started, bootID) {
		t.Error("the process's own note did not kill it")
	}
}
