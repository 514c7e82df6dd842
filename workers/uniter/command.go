package uniter

import (
	"context"
	"fmt"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/unitstate"
	"github.com/muster-ha/muster/internal/machine/hookrun"
	"github.com/muster-ha/muster/internal/machine/unitexec"
)

// acceptedCommands returns the channel of exec requests, or nil if they must wait.
func (w *Worker) acceptedCommands(p pass) <-chan unitexec.Request {
	if w.runner == nil || !w.loaded || w.unsaved || !w.record.CanRunCommand(w.now(p)) {
		return nil
	}
	return w.commands
}

// runCommand runs an exec request, and answers it once its changes have been offered to the controllers.
func (w *Worker) runCommand(ctx context.Context, request unitexec.Request) {
	// The script is killed when its caller or this worker gives up.
	scriptCtx, cancel := context.WithCancel(request.Context)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()

	p, result, mustCommit := w.runScript(scriptCtx, request.Command)
	if mustCommit {
		// A commit that gets no answer is the loop's to send again.
		if refusal, _ := w.commit(ctx, p); refusal != nil {
			fmt.Fprintf(request.Stderr, "ERROR the command's changes were refused: %s\n", messageOf(refusal))
			result.ExitCode = 1
		}
	}
	request.Result <- result
	if w.record.RebootFrom == w.now(p).Boot {
		// The result is only in memory, so the reboot that the command asked for would lose it.
		w.doing.Set("reboot: waiting for the command's result to be sent")
		<-scriptCtx.Done()
	}
}

func (w *Worker) runScript(ctx context.Context, command unitexec.Command) (_ pass, _ unitexec.Result, mustCommit bool) {
	notRun := func(err error) (pass, unitexec.Result, bool) { return pass{}, unitexec.Result{Err: err}, false }
	w.doing.Set("run a command: waiting for the machine lock")
	select {
	case w.config.Host.Lock <- struct{}{}:
		defer w.config.Host.Lock.Release()
	case <-ctx.Done():
		return notRun(errCommandDropped)
	}
	w.doing.Set("run a command")
	p, known := w.look()
	if !known || !w.record.CanRunCommand(w.now(p)) {
		return notRun(errCommandOvertaken)
	}
	if err := w.save(w.record.BeginCommand(w.now(p))); err != nil {
		return notRun(err)
	}
	ran, outcome, err := w.execute(ctx, p, hookrun.Request{Script: command.Script, Stdin: command.Stdin, Stdout: command.Stdout, Stderr: command.Stderr})
	result := unitexec.Result{Outcome: unitexec.Exited, ExitCode: ran.ExitCode}
	if err != nil && ctx.Err() != nil || outcome.Ending == unitstate.Interrupted {
		result.Outcome = unitexec.Killed
	} else if err != nil {
		result = unitexec.Result{Err: err}
	}
	// If the disk will not take the outcome, the loop tries again and says so.
	saved := w.saveOutcome(w.record.End(w.now(p), outcome)) == nil
	return p, result, saved && w.record.Commit != nil
}

var (
	errCommandDropped   = errors.New("interrupted before it began")
	errCommandOvertaken = errors.New("the unit changed, or its agent lost its controller, while the command waited; run it again")
)
