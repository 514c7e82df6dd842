package hookrun_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/hookrun"
	"github.com/muster-ha/muster/internal/machine/hookrun/hookruntest"
)

// fixture is a runner, and a request for the install hook of an empty charm.
type fixture struct {
	testing.TB
	config  hookrun.Config
	runner  *hookrun.Runner
	request hookrun.Request
	log     *lockedText
}

func newFixture(t testing.TB) *fixture {
	// The path is longer than a socket's may be.
	dir := filepath.Join(t.TempDir(), strings.Repeat("long ", 30))
	f := &fixture{TB: t, config: hookrun.Config{Dir: dir, Clock: clock.WallClock, Program: hookruntest.Program(t)}, log: &lockedText{}}
	f.request = hookrun.Request{
		Hook: domain.Hook{Kind: domain.Install}, CharmDir: t.TempDir(), Unit: leaderlessUnit{},
		Assignment: domain.UnitAssignment{
			Unit:       domain.Unit{Key: domain.UnitKey{Name: "web/0"}},
			Definition: charm.Definition{Options: charm.Options{"greeting": {Type: charm.String}}},
			Config:     charm.Config{"greeting": "hello"},
		},
		Logger: slog.New(slog.NewTextHandler(f.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	f.restart()
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// restart makes the runner of a new agent.
func (f *fixture) restart() {
	f.Helper()
	var err error
	f.runner, err = hookrun.New(f.config)
	f.check(err)
}

func (f *fixture) path(name string) string { return filepath.Join(f.request.CharmDir, name) }

func (f *fixture) write(name, content string, mode os.FileMode) {
	f.Helper()
	f.check(os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	f.check(os.WriteFile(f.path(name), []byte(content), mode))
}

func (f *fixture) read(name string) string {
	content, _ := os.ReadFile(f.path(name))
	return string(content)
}

func (f *fixture) setHook(script string) {
	f.write("dispatch", "#!/bin/bash\nset -e\n"+script+"\n", 0o755)
}

// run runs a script as the hook, and expects an exit code.
func (f *fixture) run(script string, exitCode int) hookrun.Result {
	f.Helper()
	f.setHook(script)
	result, err := f.runner.Run(f.Context(), f.request)
	if err != nil || result.ExitCode != exitCode {
		f.Fatalf("got %+v and error %v; want exit code %d", result, err, exitCode)
	}
	return result
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (f *fixture) await(name string) string {
	f.Helper()
	f.eventually("the file "+name, func() bool { return strings.HasSuffix(f.read(name), "\n") })
	return strings.TrimSpace(f.read(name))
}

// process waits for the hook to write a process's id to a file. The process ends with the test.
func (f *fixture) process(name string) int {
	f.Helper()
	pid, err := strconv.Atoi(f.await(name))
	f.check(err)
	process, err := os.FindProcess(pid)
	f.check(err)
	f.Cleanup(func() { _ = process.Signal(syscall.SIGKILL) })
	return pid
}

func alive(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(data)
}

func (l *lockedText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// leaderlessUnit has no state, and its controllers never say who leads.
type leaderlessUnit struct{ hookrun.Unit }

func (leaderlessUnit) SetWorkload(*domain.WorkloadStatus, *string)      {}
func (leaderlessUnit) State(context.Context) (map[string]string, error) { return nil, nil }
func (leaderlessUnit) StorageLocation(id domain.StorageID) string       { return "/srv/" + string(id) }

func (leaderlessUnit) Lead(ctx context.Context) (uint64, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}
