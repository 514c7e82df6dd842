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
	// inputNoticeDelay is how long muster waits for the end of its input before it says so.
	inputNoticeDelay = 5 * time.Second

	errInputEnded = errors.ConstError("standard input has ended")
	errBadInput   = errors.ConstError("the command was killed")
)

// input is standard input as it is being read.
type input struct {
	// begun is closed at the first byte, and ended once data and err are set.
	begun, ended chan struct{}
	data         []byte
	err          error
}

// takeInput gives a command its input. If that is a pipe that stays open, its writer may be slow
// or may never finish. So the command is told that its input follows, and the input is returned:
// a command that reads then waits for it, and one that does not is not held up.
func takeInput(ctx context.Context, env *command.Env, asked bool, shell *musterv1.ShellCommand) (late *input, _ error) {
	source := env.Stdin
	if !asked {
		source = offeredInput(env)
	}
	if source == nil {
		return nil, nil
	}
	var grace <-chan time.Time
	if _, isFile := source.(*io.SectionReader); !asked && !isFile {
		grace = time.After(silentPipeGrace)
	}
	in := readInput(source)
	notice := time.After(inputNoticeDelay)
	for begun := in.begun; ; {
		select {
		case <-in.ended:
			shell.Input = in.data
			return nil, in.err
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

func readInput(source io.Reader) *input {
	in := &input{begun: make(chan struct{}), ended: make(chan struct{})}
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

func (in *input) hasBegun() bool {
	select {
	case <-in.begun:
		return true
	default:
		return false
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
			env.Infof("standard input is still open, and a command that reads it waits for its end; --stdin=false gives it none")
		case <-ctx.Done():
			return
		}
	}
}
