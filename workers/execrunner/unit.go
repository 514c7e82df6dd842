package execrunner

import (
	"context"
	"fmt"
	"os"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/unitexec"
)

// runForUnit runs a command in a unit's hook context. Its timeout includes the wait for the machine lock.
func runForUnit(ctx context.Context, units *unitexec.Router, unit domain.UnitName, request *musterv1.ShellCommand, stdin *os.File) *musterv1.ExecResult {
	result := &musterv1.ExecResult{Stdout: &musterv1.ExecOutput{}, Stderr: &musterv1.ExecOutput{}}
	ended := units.Run(ctx, unit, unitexec.Command{Script: request.GetScript(), Stdin: stdin, Stdout: capture{result.Stdout}, Stderr: capture{result.Stderr}})
	timeout, timedOut := request.GetTimeout().AsDuration(), errors.Is(context.Cause(ctx), errTimedOut)
	switch {
	case ended.Outcome == unitexec.NotRun && timedOut:
		return notRun(fmt.Sprintf("%s was not free to run it within %s; to see what it is doing: muster show-unit %[1]s", unit, timeout))
	case ended.Outcome == unitexec.NotRun:
		return notRun(ended.Err.Error())
	case ended.Outcome == unitexec.Killed && timedOut:
		result.Outcome, result.Message = musterv1.ExecOutcome_EXEC_OUTCOME_TIMED_OUT, fmt.Sprintf("killed after %s", timeout)
	case ended.Outcome == unitexec.Killed:
		result.Outcome, result.Message = musterv1.ExecOutcome_EXEC_OUTCOME_INTERRUPTED, "killed"
	default:
		result.Outcome, result.ExitCode = musterv1.ExecOutcome_EXEC_OUTCOME_EXITED, int32(ended.ExitCode) //nolint:gosec // It is one byte.
	}
	return result
}
