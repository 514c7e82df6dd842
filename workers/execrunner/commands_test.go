package execrunner

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/juju/clock"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/machine/unitexec"
)

const anID = "0123456789abcdef"

func testConfig(t *testing.T) Config {
	return Config{
		JournalDir: filepath.Join(t.TempDir(), "errands"), Environment: []string{"PATH=" + os.Getenv("PATH"), "WORK=" + t.TempDir()},
		Clock: clock.WallClock, Logger: slog.New(slog.DiscardHandler),
	}
}

func want(t *testing.T, got *musterv1.ExecResult, text string) {
	t.Helper()
	if summary := fmt.Sprintf("%v %d %s%s", got.GetOutcome(), got.GetExitCode(), got.GetStdout().GetData(), got.GetMessage()); !strings.Contains(summary, text) {
		t.Errorf("got %q; want %q", summary, text)
	}
}

func TestAnIDRunsOnceEvenAcrossARestart(t *testing.T) {
	config := testConfig(t)
	count := &musterv1.ShellCommand{Id: anID, Script: `echo >> $WORK/runs; wc -l < $WORK/runs`}
	first := newCommands(config)
	var callers sync.WaitGroup
	for range 5 {
		callers.Go(func() { want(t, first.do(t.Context(), count), "EXITED 0 1\n") })
	}
	callers.Wait()
	restarted := newCommands(config)
	want(t, restarted.do(t.Context(), count), "UNKNOWN")
	want(t, restarted.do(t.Context(), &musterv1.ShellCommand{Id: anID + "2", Script: count.GetScript()}), "EXITED 0 2\n")
}

func TestAnInterruptThatOvertakesItsCommandStopsIt(t *testing.T) {
	c := newCommands(testConfig(t))
	want(t, c.do(t.Context(), &musterv1.ShellCommand{Id: anID, Script: "echo ran", Interrupt: true}), "NOT_RUN")
	want(t, c.do(t.Context(), &musterv1.ShellCommand{Id: anID, Script: "echo ran"}), "NOT_RUN")
}

func TestWhatCannotBeRecordedIsNotRun(t *testing.T) {
	config := testConfig(t)
	want(t, newCommands(config).do(t.Context(), &musterv1.ShellCommand{Id: "../" + anID, Script: "true"}), "NOT_RUN 0 a command's id")
	config.JournalDir = filepath.Join(config.JournalDir, "no", "parent")
	want(t, newCommands(config).do(t.Context(), &musterv1.ShellCommand{Id: anID, Script: "true"}), "NOT_RUN 0 the agent cannot record")
}

func TestASignalIsAnExitCode(t *testing.T) {
	want(t, newCommands(testConfig(t)).do(t.Context(), &musterv1.ShellCommand{Id: anID, Script: "kill -TERM $$"}), "EXITED 143")
}

func TestOldResultsMakeRoom(t *testing.T) {
	c := newCommands(testConfig(t))
	flood := func(n int) *musterv1.ShellCommand {
		return &musterv1.ShellCommand{Id: fmt.Sprint(anID, n), Script: "head -c 300000 /dev/zero"}
	}
	for n := range 9 {
		c.do(t.Context(), flood(n))
	}
	if c.keptSize > maxKeptSize || c.running() != 0 || c.do(t.Context(), flood(8)).GetOutcome() != musterv1.ExecOutcome_EXEC_OUTCOME_EXITED {
		t.Errorf("%d bytes are kept, of %v", c.keptSize, c.finished)
	}
	want(t, c.do(t.Context(), flood(0)), "UNKNOWN")
}

func TestTheJournalForgetsOnlyOldIDs(t *testing.T) {
	j, now := journal{dir: testConfig(t).JournalDir}, time.Now()
	for _, step := range []struct {
		id    string
		after time.Duration
		isNew bool
	}{{"a", 0, true}, {"b", journalKeep - time.Hour, true}, {"a", journalKeep, false}, {"c", journalKeep + time.Hour, true}, {"a", 0, true}} {
		if isNew, err := j.enter(step.id, now.Add(step.after)); err != nil || isNew != step.isNew {
			t.Fatalf("%+v: got %t, %v", step, isNew, err)
		}
	}
}

func TestAUnitsCommandGoesToItsWorkerOnce(t *testing.T) {
	config := testConfig(t)
	config.Units = &unitexec.Router{}
	requests, stop := config.Units.Serve("web/0")
	defer stop()
	go func() {
		request := <-requests
		fmt.Fprint(request.Stdout, request.Script)
		request.Result <- unitexec.Result{Outcome: unitexec.Exited, ExitCode: 3}
	}()
	c := newCommands(config)
	for range 2 {
		want(t, c.do(t.Context(), &musterv1.ShellCommand{Id: anID, Script: "is-leader", Unit: "web/0"}), "EXITED 3 is-leader")
	}
	busy := &musterv1.ShellCommand{Id: anID + "2", Script: "true", Unit: "web/0", Timeout: durationpb.New(time.Millisecond)}
	want(t, c.do(t.Context(), busy), "NOT_RUN 0 web/0 was not free")
	want(t, c.do(t.Context(), &musterv1.ShellCommand{Id: anID + "3", Script: "true", Unit: "web/1"}), "NOT_RUN 0 the agent is not running web/1")
}
