package harness

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

type process struct {
	pid     int
	args    []string
	workDir string
}

func (p process) String() string { return fmt.Sprintf("%d %q", p.pid, p.args) }

// processesUnder returns the live processes whose program is, or whose
// environment names, something under a sandbox's root. The root's name is random,
// so only that sandbox can have started them.
func processesUnder(root string) []process {
	entries, _ := os.ReadDir("/proc")
	var found []process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		// These are empty for a process that has ended or is another user's.
		dir := filepath.Join("/proc", entry.Name())
		environ, _ := os.ReadFile(filepath.Join(dir, "environ"))
		program, _ := os.Readlink(filepath.Join(dir, "exe"))
		if strings.Contains(string(environ), root+"/") || strings.HasPrefix(program, root+"/") {
			cmdline, _ := os.ReadFile(filepath.Join(dir, "cmdline"))
			workDir, _ := os.Readlink(filepath.Join(dir, "cwd"))
			found = append(found, process{pid: pid, args: strings.Split(strings.TrimSuffix(string(cmdline), "\x00"), "\x00"), workDir: workDir})
		}
	}
	return found
}

// WaitForNoProcesses waits until nothing that the sandbox started is running:
// no agent, plugin, command, hook or workload. The last two have the charm's folder in their environment.
func (s *Sandbox) WaitForNoProcesses(t testing.TB) {
	t.Helper()
	Eventually(t, "every process to end", func() error {
		if left := processesUnder(s.root); len(left) > 0 {
			return fmt.Errorf("still running: %v", left)
		}
		return nil
	})
}

// janitorVariable turns a copy of the test binary into the janitor of the
// sandbox whose root it holds.
const janitorVariable = "MUSTER_HARNESS_JANITOR"

// init runs the janitor, in the copy of the test binary that startJanitor starts.
// It registers nothing. It cannot be an ordinary function, since each test package
// that uses the harness would then need a TestMain to call it.
func init() {
	root := os.Getenv(janitorVariable)
	if root == "" {
		return
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	if err := sweep(root); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(0)
}

// startJanitor has the sandbox swept when the test ends. Agents outlive whoever
// started them, and go test runs no clean-up after a timeout, a signal or another
// test's panic, so the janitor is a process that waits for its input to close.
func startJanitor(t testing.TB, root string) {
	t.Helper()
	var output strings.Builder
	cmd := exec.Command("/proc/self/exe")
	cmd.Env = []string{janitorVariable + "=" + root, "GORACE=atexit_sleep_ms=0"}
	cmd.Stdout = &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatalf("starting the janitor: %v", err)
	}
	t.Cleanup(func() {
		_ = input.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("sweeping %s: %v: %s", root, err, &output)
		}
	})
}

func sweep(root string) error {
	deadline := time.Now().Add(patience)
	// One empty look is not enough: a process shows nothing while it calls exec.
	for emptyLooks := 0; emptyLooks < 2; time.Sleep(20 * time.Millisecond) {
		left := processesUnder(root)
		switch {
		case len(left) == 0:
			emptyLooks++
		case time.Now().After(deadline):
			return fmt.Errorf("cannot end %v", left)
		default:
			emptyLooks = 0
		}
		for _, p := range left {
			_ = syscall.Kill(p.pid, syscall.SIGKILL)
		}
	}
	return os.RemoveAll(root)
}
