package trial

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/juju/clock/testclock"

	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

// stage makes a folder whose candidate is a script. $1 is the notes, and $2 a
// FIFO that it may write to.
func stage(t *testing.T, script string) (Supervisor, *testclock.Clock) {
	dir, clock := agentconfig.Dir(t.TempDir()), testclock.NewClock(time.Now())
	record := Record{Version: "2.0.0", SHA256: "candidate", HealthTimeout: time.Minute, Tries: 1}
	check(t, os.Mkdir(string(Staging(dir)), 0o700))
	check(t, os.WriteFile(Staging(dir).Path(record.SHA256), []byte(script), 0o700))
	check(t, os.WriteFile(dir.Binary(), []byte("old"), 0o700))
	check(t, syscall.Mkfifo(dir.Path("running"), 0o600))
	check(t, record.Save(dir))
	return Supervisor{Dir: dir, Args: []string{dir.Path(notesFile), dir.Path("running")}, Clock: clock, Logger: slog.New(slog.DiscardHandler)}, clock
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantOutcome(t *testing.T, dir agentconfig.Dir, installed, failure string) {
	t.Helper()
	record, err := Last(dir)
	check(t, err)
	binary, err := os.ReadFile(dir.Binary())
	check(t, err)
	if string(binary) != installed || !strings.Contains(record.Failure, failure) || (failure == "") != (record.Failure == "") {
		t.Errorf("musterd is %q after failure %q; want %q after %q", binary, record.Failure, installed, failure)
	}
}

func TestOnlyAHealthyCandidateIsInstalled(t *testing.T) {
	const healthy = "#!/bin/sh\necho 'healthy as 2.0.0' >>\"$1\"\n"
	s, _ := stage(t, healthy)
	check(t, s.Run(t.Context()))
	wantOutcome(t, s.Dir, healthy, "")

	for script, failure := range map[string]string{
		"no program":  "it does not run: exec format error",
		"#!/bin/sh\n": "it ended (exit status 0) before it was healthy",
		"#!/bin/sh\necho why >>\"$1\"; kill -9 $$":  "it ended (signal: killed) before it was healthy: why",
		healthy + "exit 3":                          "exit status 3",
		strings.Replace(healthy, "2.0.0", "1.5", 1): "it turned out to be release 1.5",
	} {
		s, _ := stage(t, script)
		check(t, s.Run(t.Context()))
		wantOutcome(t, s.Dir, "old", failure)
	}
}

// hang starts a trial, and returns once its candidate is stuck.
func hang(ctx context.Context, t *testing.T) (Supervisor, *testclock.Clock, <-chan error) {
	s, clock := stage(t, "#!/bin/sh\necho 'no leader' >>\"$1\"; : >\"$2\"; exec sleep 3600")
	ended := make(chan error, 1)
	go func() { ended <- s.Run(ctx) }()
	_, err := os.ReadFile(s.Args[1])
	check(t, err)
	return s, clock, ended
}

func TestACandidateThatHangsIsKilled(t *testing.T) {
	s, clock, ended := hang(t.Context(), t)
	check(t, clock.WaitAdvance(time.Minute, time.Minute, 1))
	check(t, <-ended)
	wantOutcome(t, s.Dir, "old", "it was not healthy within 1m0s: no leader")
}

func TestStoppingTheAgentIsNoVerdict(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	s, _, ended := hang(ctx, t)
	stop()
	check(t, <-ended)
	wantOutcome(t, s.Dir, "old", "")
}
