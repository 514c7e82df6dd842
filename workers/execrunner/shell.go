package execrunner

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/shellcommand"
)

const (
	// launcher undoes the agent's own umask, which is for its secrets.
	launcher = `umask 022; command -v bash >/dev/null && exec bash -c "$1"; exec sh -c "$1"`
	// outputGrace is how long a process that a command leaves behind may keep
	// its result waiting, by holding its output open.
	outputGrace = 2 * time.Second
	// signalled is what shells add to the number of a fatal signal.
	signalled = 128
)

// runShell runs a command until it exits, or kills its process group when ctx ends.
func runShell(ctx context.Context, request *musterv1.ShellCommand, stdin *os.File, environment []string) *musterv1.ExecResult {
	result := &musterv1.ExecResult{Stdout: &musterv1.ExecOutput{}, Stderr: &musterv1.ExecOutput{}}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", launcher, "sh", request.GetScript()) //nolint:gosec // Running it is the job.
	cmd.Env, cmd.Stdout, cmd.Stderr = environment, capture{result.Stdout}, capture{result.Stderr}
	if stdin != nil {
		cmd.Stdin = stdin
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = outputGrace
	// Pdeathsig is sent when the thread that forked ends, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); cmd.ProcessState == nil {
		return notRun(fmt.Sprintf("starting a shell: %v", err))
	}
	status, cause := cmd.ProcessState.Sys().(syscall.WaitStatus), context.Cause(ctx)
	switch {
	case status.Exited():
		result.Outcome, result.ExitCode = musterv1.ExecOutcome_EXEC_OUTCOME_EXITED, int32(status.ExitStatus()) //nolint:gosec // It is one byte.
	case cause == nil:
		result.Outcome, result.ExitCode = musterv1.ExecOutcome_EXEC_OUTCOME_EXITED, signalled+int32(status.Signal()) //nolint:gosec // So is this.
	case errors.Is(cause, errTimedOut):
		result.Outcome, result.Message = musterv1.ExecOutcome_EXEC_OUTCOME_TIMED_OUT, fmt.Sprintf("killed after %s", request.GetTimeout().AsDuration())
	default:
		result.Outcome, result.Message = musterv1.ExecOutcome_EXEC_OUTCOME_INTERRUPTED, "killed"
	}
	return result
}

// capture keeps the start of a stream and counts the rest, so that a command
// is never held up or ended by how much it writes.
type capture struct{ *musterv1.ExecOutput }

func (c capture) Write(data []byte) (int, error) {
	kept := min(len(data), shellcommand.MaxOutput-len(c.Data))
	c.Data = append(c.Data, data[:kept]...)
	c.Dropped += uint64(len(data[kept:]))
	return len(data), nil
}
