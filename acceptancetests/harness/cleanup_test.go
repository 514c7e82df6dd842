package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const victimVariable = "MUSTER_HARNESS_VICTIM"

func TestJanitorSweepsAfterATestThatDies(t *testing.T) {
	if root := os.Getenv(victimVariable); root != "" {
		startJanitor(t, root)
		startSleeper(t, root)
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	root, neighbour := t.TempDir(), t.TempDir()
	bystander := startSleeper(t, neighbour)
	defer func() { _, _ = bystander.Process.Kill(), bystander.Wait() }()

	victim := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
	victim.Env = []string{"PATH=" + os.Getenv("PATH"), victimVariable + "=" + root}
	if output, err := victim.CombinedOutput(); victim.ProcessState.ExitCode() != -1 {
		t.Fatalf("the test was to kill itself, but ended with %v:\n%s", err, output)
	}

	Eventually(t, "the sandbox to go", func() error {
		if _, err := os.Stat(root); err == nil {
			return errors.New("it is still there")
		}
		return nil
	})
	if left := processesUnder(root); len(left) > 0 {
		t.Errorf("still running: %v", left)
	}
	if left := processesUnder(neighbour); len(left) != 1 {
		t.Errorf("another sandbox has %v; want its one process", left)
	}
}

func startSleeper(t *testing.T, root string) *exec.Cmd {
	s := &Sandbox{Home: root, env: []string{"HOME=" + filepath.Join(root, "home")}}
	cmd := s.command(context.Background(), "sleep", "600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return cmd
}

// errorRecorder collects the errors that would have failed a test.
type errorRecorder struct {
	testing.TB
	errors []string
}

func (r *errorRecorder) Errorf(format string, args ...any) {
	r.errors = append(r.errors, fmt.Sprintf(format, args...))
}

func TestDataRacesFailTheTest(t *testing.T) {
	for _, file := range []string{"race.123", "data/local/local-1/" + logFile, "maas/nodes/node-1/" + logFile} {
		root := t.TempDir()
		s := &Sandbox{root: root, Data: filepath.Join(root, "data")}
		err := errors.Join(
			os.MkdirAll(filepath.Dir(s.path(file)), 0o700),
			os.WriteFile(s.path(file), []byte("WARNING: DATA RACE\nWrite at 0x1\n"), 0o600))
		if err != nil {
			t.Fatal(err)
		}
		recorder := &errorRecorder{TB: t}
		s.checkRaces(recorder)
		if len(recorder.errors) != 1 || !strings.Contains(recorder.errors[0], "Write at 0x1") {
			t.Errorf("a race in %s gave %q; want its report", file, recorder.errors)
		}
	}
}
