package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const (
	pidFile = "musterd.pid"
	logFile = "musterd.log"
)

// Node is the hardware under a machine: an instance of the local cloud, or a
// node of the MAAS simulator. Its methods need no controller.
type Node struct {
	// Dir is the agent's data folder.
	Dir string

	sandbox *Sandbox
}

// Instance returns the local cloud's instance with this id.
func (s *Sandbox) Instance(id string) Node {
	return Node{Dir: filepath.Join(s.localDir(), id), sandbox: s}
}

// MAASNode returns the simulator's node with this hostname.
func (s *Sandbox) MAASNode(hostname string) Node {
	return Node{Dir: s.path(maasDir, "nodes", hostname), sandbox: s}
}

func (s *Sandbox) nodes() []Node {
	var nodes []Node
	for _, dir := range slices.Concat(folders(s.localDir()), folders(s.path(maasDir, "nodes"))) {
		nodes = append(nodes, Node{Dir: dir, sandbox: s})
	}
	return nodes
}

// Exists reports whether the node's folder is there.
func (n Node) Exists() bool {
	_, err := os.Stat(n.Dir)
	return err == nil
}

// Running reports whether the node has power: it is booting, running or frozen.
func (n Node) Running() bool {
	_, err := n.pid()
	return err == nil
}

// Log returns the agent's output so far.
func (n Node) Log() string {
	log, _ := os.ReadFile(filepath.Join(n.Dir, logFile))
	return string(log)
}

// pid trusts the pid file only while it names one of the sandbox's processes,
// since the file outlives a power cut.
func (n Node) pid() (int, error) {
	text, err := os.ReadFile(filepath.Join(n.Dir, pidFile))
	if err != nil {
		return 0, err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return 0, fmt.Errorf("reading the pid in %s: %w", n.Dir, err)
	}
	cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if !strings.Contains(string(cmdline), n.Dir) {
		return 0, fmt.Errorf("nothing is running in %s", n.Dir)
	}
	return pid, nil
}

func (n Node) signal(t testing.TB, signal syscall.Signal) (pid int) {
	t.Helper()
	n.sandbox.mu.Lock()
	n.sandbox.disturbed[n.Dir] = true
	n.sandbox.mu.Unlock()
	pid, err := n.pid()
	if err == nil {
		err = syscall.Kill(pid, signal)
	}
	if err != nil {
		t.Fatalf("sending signal %d to the agent: %v", signal, err)
	}
	return pid
}

// PowerCut kills the agent without warning, and waits until it has gone.
func (n Node) PowerCut(t testing.TB) {
	t.Helper()
	pid := n.signal(t, syscall.SIGKILL)
	Eventually(t, "the agent to die", func() error {
		// Its ports and locks are held until its last thread has ended.
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if err == nil && (!strings.Contains(string(status), "State:\tZ") || !strings.Contains(string(status), "Threads:\t1\n")) {
			return fmt.Errorf("process %d is still there", pid)
		}
		return nil
	})
}

// Freeze stops the agent while its connections stay open, as a hung machine does.
func (n Node) Freeze(t testing.TB) {
	t.Helper()
	n.signal(t, syscall.SIGSTOP)
}

// Thaw lets a frozen agent carry on.
func (n Node) Thaw(t testing.TB) {
	t.Helper()
	n.signal(t, syscall.SIGCONT)
}

// PowerOn starts the agent again. It does not wait for it to rejoin.
func (n Node) PowerOn(t testing.TB) {
	t.Helper()
	log, err := os.OpenFile(filepath.Join(n.Dir, logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	cmd := n.sandbox.command(context.Background(), Binary(t, "musterd"), "--data-dir", n.Dir)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // Being killed is how an agent usually ends.
	}()
	Eventually(t, "the agent to record its pid", func() error {
		select {
		case <-exited:
			// The agent of a removed machine stops by itself.
			return nil
		default:
			_, err := n.pid()
			return err
		}
	})
}

// Scrap disposes of an instance that muster was told to leave alone, which
// would otherwise fail the test as a leak.
func (n Node) Scrap(t testing.TB) {
	t.Helper()
	if pid, err := n.pid(); err == nil {
		// The agent leads a group, and may be ending by itself.
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	}
	Eventually(t, "the instance to go", func() error {
		if n.Running() {
			return errors.New("its agent is running")
		}
		return os.RemoveAll(n.Dir)
	})
}

// EndBootDelay wakes a local instance that is sleeping through its boot-delay.
func (n Node) EndBootDelay() {
	for _, p := range processesUnder(n.sandbox.root) {
		if p.workDir == n.Dir && p.args[0] == "sleep" {
			_ = syscall.Kill(p.pid, syscall.SIGTERM)
		}
	}
}
