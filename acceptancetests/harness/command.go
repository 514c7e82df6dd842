package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// commandTimeout ends a command that hangs.
const commandTimeout = 2 * patience

// Result is how a command ended.
type Result struct {
	Args           []string
	Stdout, Stderr string
	// Code is the exit code, or -1 if a signal ended the command.
	Code int
}

// Output returns both streams, for text that may be on either.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// String returns a transcript.
func (r Result) String() string {
	return fmt.Sprintf("$ %s\n%s[exit code %d]", strings.Join(r.Args, " "), r.Output(), r.Code)
}

// Command is a program that has been started.
type Command struct {
	process *os.Process
	stdout  *growingText
	done    chan struct{}
	result  Result
}

// growingText can be read while it is written.
type growingText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (g *growingText) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.text.Write(p)
}

func (g *growingText) String() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.text.String()
}

// FirstLine waits for the first line of standard output, while the command goes on.
func (c *Command) FirstLine(t testing.TB) (line string) {
	t.Helper()
	Eventually(t, "a line of output", func() error {
		ended, whole := false, false
		select {
		case <-c.done:
			ended = true
		default:
		}
		if line, _, whole = strings.Cut(c.stdout.String(), "\n"); whole {
			return nil
		} else if ended {
			t.Fatalf("the command ended without a line of output:\n%s", c.result)
		}
		return fmt.Errorf("so far there is %q", line)
	})
	return line
}

// Wait returns when the command has ended.
func (c *Command) Wait() Result {
	<-c.done
	return c.result
}

// PID is that of the command's process.
func (c *Command) PID() int { return c.process.Pid }

// Signal sends a signal to the command.
func (c *Command) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	if err := c.process.Signal(signal); err != nil {
		t.Fatalf("sending %v: %v\n%s", signal, err, c.Wait())
	}
}

// Start starts muster, with nothing on its standard input.
func (s *Sandbox) Start(t testing.TB, args ...string) *Command {
	t.Helper()
	return s.startMuster(t, "", args)
}

// StartWithin is Start for a command that may rightly take longer than a test's would.
func (s *Sandbox) StartWithin(t testing.TB, limit time.Duration, args ...string) *Command {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	return capture(t, s.command(ctx, Binary(t, "muster"), args...), cancel)
}

// Run runs muster, whatever its exit code.
func (s *Sandbox) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return s.Start(t, args...).Wait()
}

// RunWithInput is Run with text on standard input.
func (s *Sandbox) RunWithInput(t testing.TB, input string, args ...string) Result {
	t.Helper()
	return s.startMuster(t, input, args).Wait()
}

// MustRun runs muster, and ends the test unless it succeeds.
func (s *Sandbox) MustRun(t testing.TB, args ...string) Result {
	t.Helper()
	result := s.Run(t, args...)
	if result.Code != 0 {
		t.Fatalf("the command failed:\n%s", result)
	}
	return result
}

// MustFail runs muster, and ends the test unless it exits with an error.
func (s *Sandbox) MustFail(t testing.TB, args ...string) Result {
	t.Helper()
	result := s.Run(t, args...)
	if result.Code <= 0 {
		t.Fatalf("the command should have exited with an error:\n%s", result)
	}
	return result
}

func (s *Sandbox) decode(t testing.TB, into any, args ...string) error {
	t.Helper()
	result := s.Run(t, append(args, "--format", "json")...)
	if result.Code != 0 {
		return fmt.Errorf("the command failed:\n%s", result)
	}
	if err := json.Unmarshal([]byte(result.Stdout), into); err != nil {
		t.Fatalf("decoding the output: %v\n%s", err, result)
	}
	return nil
}

func (s *Sandbox) startMuster(t testing.TB, input string, args []string) *Command {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	cmd := s.command(ctx, Binary(t, "muster"), args...)
	cmd.Stdin = strings.NewReader(input)
	return capture(t, cmd, cancel)
}

func (s *Sandbox) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	s.mu.Lock()
	defer s.mu.Unlock()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = s.Home, slices.Clone(s.env)
	return cmd
}

// capture starts a command and collects its output. It calls ended afterwards.
func capture(t testing.TB, cmd *exec.Cmd, ended func()) *Command {
	t.Helper()
	var stdout, stderr growingText
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	// A child that outlives the command may keep its output open.
	cmd.WaitDelay = 10 * time.Second
	if err := cmd.Start(); err != nil {
		ended()
		t.Fatal(err)
	}
	c := &Command{process: cmd.Process, stdout: &stdout, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		defer ended()
		_ = cmd.Wait() // The exit code says how it ended.
		c.result = Result{
			Args:   append([]string{filepath.Base(cmd.Path)}, cmd.Args[1:]...),
			Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode(),
		}
	}()
	return c
}
