package process

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// drainTimeout is how long a dead plugin's output is read for, if one of its
// children keeps the pipe open.
const drainTimeout = time.Second

// child is the plugin's process. It implements go-plugin's runner.Runner.
type child struct {
	path, name string
	env        []string
	apiVersion uint
	log        *output

	// life ends, killing the process, when kill is called.
	life context.Context
	kill context.CancelFunc

	pid            int
	pipes          []*os.File
	stdout, stderr io.Reader
	exited         chan struct{}
	state          *os.ProcessState
}

func newChild(ctx context.Context, path string, config Config) *child {
	c := &child{path: path, name: config.Name, apiVersion: config.APIVersion, log: &output{logger: config.Logger}, exited: make(chan struct{})}
	c.life, c.kill = context.WithCancel(context.WithoutCancel(ctx))
	return c
}

// Start runs the process and checks its first line, so that a program that is
// no plugin of ours gets a one-line explanation.
func (c *child) Start(context.Context) error {
	started := make(chan error)
	go c.run(started)
	if err := <-started; err != nil {
		return err
	}
	stdout := bufio.NewReader(c.stdout)
	line, err := stdout.ReadSlice('\n')
	if len(line) == 0 && err != nil {
		_, _ = io.Copy(c.log, c.stderr)
		c.wait()
		return fmt.Errorf("it ended before its handshake: %s", c.ending())
	}
	greeting := string(line)
	c.stdout = io.MultiReader(strings.NewReader(greeting), stdout)
	fields := strings.Split(greeting, "|")
	if len(fields) < 5 {
		return unfit("not a muster plugin: it printed %.60q in place of a handshake", strings.TrimSpace(greeting))
	}
	if version := fields[1]; version != strconv.FormatUint(uint64(c.apiVersion), 10) {
		return unfit("it speaks plugin API version %.10s, and this muster speaks version %d", version, c.apiVersion)
	}
	return nil
}

// run owns the process from start to end.
func (c *child) run(started chan<- error) {
	// The parent-death signal fires when the thread that forked ends, so keep
	// this one from any goroutine that might take it down.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd, err := c.spawn()
	started <- err
	if err != nil {
		return
	}
	_ = cmd.Wait()
	c.state = cmd.ProcessState
	for _, pipe := range c.pipes {
		_ = pipe.SetReadDeadline(time.Now().Add(drainTimeout))
	}
	close(c.exited)
}

func (c *child) spawn() (*exec.Cmd, error) {
	var theirs [3]*os.File
	for fd := range theirs {
		reader, writer, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		ours := reader
		theirs[fd] = writer
		if fd == syscall.Stdin {
			ours, theirs[fd] = writer, reader
		}
		c.pipes = append(c.pipes, ours)
		defer func() { _ = theirs[fd].Close() }()
	}
	c.stdout, c.stderr = c.pipes[syscall.Stdout], c.pipes[syscall.Stderr]

	for {
		cmd := exec.CommandContext(c.life, c.path)
		cmd.Args[0], cmd.Env = cmp.Or(c.name, c.path), c.env
		cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs[0], theirs[1], theirs[2]
		cmd.SysProcAttr = attributes()
		switch err := cmd.Start(); {
		case err == nil:
			c.pid = cmd.Process.Pid
			return cmd, nil
		case errors.Is(err, syscall.ETXTBSY):
			// The file was just written, and another thread's fork still has it open.
			time.Sleep(10 * time.Millisecond)
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOEXEC):
			return nil, unfit("cannot run it: %w", errors.Unwrap(err))
		default:
			return nil, err
		}
	}
}

// wait returns once the process has ended, or at once if it never began.
func (c *child) wait() {
	if c.pid != 0 {
		<-c.exited
	}
}

func (c *child) closePipes() {
	for _, pipe := range c.pipes {
		_ = pipe.Close()
	}
}

func (c *child) ending() string {
	if line := c.log.lastLine(); line != "" && c.state.Exited() {
		return fmt.Sprintf("%s, after printing %.200q", c.state, line)
	}
	return c.state.String()
}

func (c *child) Wait(context.Context) error {
	c.wait()
	return nil
}

func (c *child) Kill(context.Context) error {
	c.kill()
	return nil
}

func (c *child) Stdout() io.ReadCloser           { return io.NopCloser(c.stdout) }
func (c *child) Stderr() io.ReadCloser           { return io.NopCloser(c.stderr) }
func (c *child) Name() string                    { return c.path }
func (c *child) ID() string                      { return strconv.Itoa(c.pid) }
func (c *child) Diagnose(context.Context) string { return "" }

func (c *child) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (c *child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
