package remotecmd

import (
	"context"
	"io"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/shellcommand"
)

const (
	// silentPipeGrace is how long a pipe may say nothing before the command starts without waiting for it.
	silentPipeGrace = time.Second
	// busyPipeGrace is the same for one that has begun, but not ended.
	busyPipeGrace = 5 * time.Second
	// sharedPipeGrace is short, as a script may pay it for every command. It spares a second call if the pipe has already ended.
	sharedPipeGrace = 50 * time.Millisecond
	// inputNoticeDelay is how long muster waits for the end of its input before it says so.
	inputNoticeDelay = 5 * time.Second

	// unreadableInput, before a script, makes a read of its input fail, where an end would pass for empty input.
	unreadableInput = "exec 0>/dev/null; "

	errInputEnded = errors.ConstError("standard input has ended")
	errBadInput   = errors.ConstError("the command was killed")
)

// input is standard input as it is being read.
type input struct {
	// shared means that it is a copy of what may be meant for muster's caller, and not for the command.
	shared bool
	// begun is closed at the first byte, and ended once data and err are set.
	begun, ended chan struct{}
	data         []byte
	err          error
}

// takeInput gives a command its input, and returns that, or nil if there is none. If it is a pipe that
// stays open, its writer may be slow or may never finish. So the command is told that its input follows:
// a command that reads then waits for it, and one that does not is not held up.
// With final, the command cannot be given input later, so a pipe has longer to prove empty.
func takeInput(ctx context.Context, env *command.Env, asked, final bool, shell *musterv1.ShellCommand) (*input, error) {
	source, shared := env.Stdin, false
	if !asked {
		source, shared = offeredInput(env)
	}
	if source == nil {
		return nil, nil //nolint:nilnil // As its comment says.
	}
	var grace <-chan time.Time
	switch _, isFile := source.(*io.SectionReader); {
	case asked || isFile:
	case shared && !final:
		grace = time.After(sharedPipeGrace)
	default:
		grace = time.After(silentPipeGrace)
	}
	in := readInput(source, shared)
	notice := time.After(inputNoticeDelay)
	for begun := in.begun; ; {
		select {
		case <-in.ended:
			return in, in.give(env, shell)
		case <-begun:
			if begun = nil; grace != nil {
				grace, notice = time.After(busyPipeGrace), nil
			}
		case <-grace:
			shell.InputFollows = true
			return in, nil
		case <-notice:
			env.Infof("waiting for standard input to end; --stdin=false runs a command without it")
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func readInput(source io.Reader, shared bool) *input {
	in := &input{shared: shared, begun: make(chan struct{}), ended: make(chan struct{})}
	// Nothing can interrupt a read of standard input, so this may end only with the process.
	go func() {
		defer close(in.ended)
		first, err := io.ReadAll(io.LimitReader(source, 1))
		var rest []byte
		if len(first) > 0 {
			close(in.begun)
			rest, err = io.ReadAll(io.LimitReader(source, shellcommand.MaxInput))
		}
		in.data, in.err = append(first, rest...), errors.Annotate(err, "reading standard input")
		if len(in.data) > shellcommand.MaxInput {
			in.data, in.err = nil, shellcommand.ErrInputTooLong
		}
	}()
	return in
}

// give puts input that has ended into a command. What is wrong with shared input must not stop a
// command that has no use for it, and must not pass for its end: a command that reads is left waiting.
func (in *input) give(env *command.Env, shell *musterv1.ShellCommand) error {
	if in.shared && in.err != nil {
		env.Warnf("a command that reads its input will wait in vain, and </dev/null gives it none: %v", in.err)
		in.ended, shell.InputFollows = nil, true
		return nil
	}
	shell.Input, shell.InputFollows = in.data, false
	return in.err
}

// isOptional reports whether the input may well be nothing, or nothing to do with the command.
func (in *input) isOptional() bool {
	select {
	case <-in.begun:
		return in.shared
	default:
		return true
	}
}

// announceEnd ends a call with errInputEnded once the input is whole.
func (in *input) announceEnd(ctx context.Context, env *command.Env, endCall context.CancelCauseFunc) {
	notice := time.After(inputNoticeDelay)
	for {
		select {
		case <-in.ended:
			endCall(errInputEnded)
			return
		case <-notice:
			advice := "--stdin=false gives it none"
			if in.shared {
				advice = "a pipe that muster shares with its caller cannot end if it is full, so give --stdin to drain it, or </dev/null for no input"
			}
			env.Infof("standard input is still open, and a command that reads it waits for its end; %s", advice)
		case <-ctx.Done():
			return
		}
	}
}
