package hookrun

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/machine/hooktool/wire"
)

// signalled is what shells add to the number of a fatal signal.
const signalled = 128

// process is a hook as the system sees it.
type process struct {
	command        command
	dir            string
	environment    []string
	stdin          *os.File
	stdout, stderr io.Writer
}

// execute runs a process in a session of its own until it exits, or kills its group when ctx ends.
//
// It starts as the tools' program, which becomes the hook only when told to. So no hook runs without a note.
func (r *Runner) execute(ctx context.Context, p process) (exitCode int, err error) {
	output, err := r.openOutput(p.stdout, p.stderr)
	if err != nil {
		return 0, errors.Annotate(err, "preparing for the hook's output")
	}
	defer output.close()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, errors.Annotate(err, "starting the hook")
	}
	launcher, launchersEnd := os.NewFile(uintptr(ends[0]), "launcher"), os.NewFile(uintptr(ends[1]), "agent")
	defer func() { _ = launcher.Close() }()

	cmd := exec.CommandContext(ctx, r.tools.program(), append([]string{wire.Launch}, p.command.args...)...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = p.dir, append(p.environment, wire.OneCore), []*os.File{launchersEnd}
	cmd.Stdout, cmd.Stderr = output.stdout.writeEnd, output.stderr.writeEnd
	if p.stdin != nil {
		cmd.Stdin = p.stdin
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	killed := false
	cmd.Cancel = func() error {
		killed = true
		return killGroup(cmd.Process.Pid)
	}
	err = cmd.Start()
	_ = launchersEnd.Close()
	if err != nil {
		return 0, errors.Annotate(err, "starting the hook")
	}
	removeNote, err := r.notes.add(cmd.Process.Pid, r.tools.program())
	defer removeNote()
	if err != nil {
		_ = launcher.Close()
		_ = cmd.Wait()
		return 0, errors.Annotate(err, "noting the hook's process")
	}
	// Writing and reading fail only if the launcher has been killed, which its exit code shows.
	_, _ = launcher.Write([]byte{0})
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, errors.Annotate(err, "waiting for the hook")
	}
	refusal, _ := io.ReadAll(launcher)
	if number, err := strconv.Atoi(string(refusal)); err == nil {
		return 0, p.command.explain(syscall.Errno(number))
	}
	status := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Exited() {
		exitCode = status.ExitStatus()
	} else {
		exitCode = signalled + int(status.Signal())
	}
	if !killed {
		return exitCode, nil
	}
	// Even a hook that exited just in time has lost what it started.
	if err := r.notes.awaitDeath(cmd.Process.Pid); err != nil {
		return exitCode, err
	}
	return exitCode, errors.Annotate(context.Cause(ctx), "the hook was killed")
}
