package execrunner

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/juju/errors"
	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/shellcommand"
)

// Results are kept for callers who lost their controller, within these bounds.
const maxKept, maxKeptSize = 256, 2 << 20

var (
	errInterrupted = errors.New("interrupted")
	errTimedOut    = errors.New("timed out")
)

// commands runs each id at most once, however many ask for it.
type commands struct {
	config Config

	mu      sync.Mutex
	journal journal
	byID    map[string]*command
	// finished holds ids, oldest first, and keptSize is that of their results.
	finished []string
	keptSize int
}

type command struct {
	stop  context.CancelCauseFunc
	input *input
	// result is set once done is closed.
	done   chan struct{}
	result *musterv1.ExecResult
}

func newCommands(config Config) *commands {
	return &commands{config: config, journal: journal{dir: config.JournalDir}, byID: map[string]*command{}}
}

func (c *commands) running() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.byID) - len(c.finished)
}

// do returns a command's result, running it if nobody has asked before.
// The caller must end ctx once it has sent the result: a unit holds back a reboot until then.
func (c *commands) do(ctx context.Context, given *musterv1.ShellCommand) *musterv1.ExecResult {
	request, err := shellcommand.Complete(given, "")
	if err != nil {
		return notRun(err.Error())
	}
	ctx, stop := context.WithCancelCause(ctx)
	entry, first, refusal := c.admit(request.GetId(), stop)
	if refusal != nil {
		return refusal
	}
	// A command that is being killed must not take that for the end of its input.
	if !request.GetInputFollows() && !request.GetInterrupt() {
		entry.input.supply(request.GetInput())
	}
	switch {
	case first && request.GetInterrupt():
		c.finish(request.GetId(), notRun("interrupted before it began"))
	case first:
		timer := c.config.Clock.AfterFunc(request.GetTimeout().AsDuration(), func() { stop(errTimedOut) })
		defer timer.Stop()
		// The text stays out of the log, since it may hold a secret.
		c.config.Logger.InfoContext(ctx, "running a command", "id", request.GetId())
		c.finish(request.GetId(), c.run(ctx, domain.UnitName(given.GetUnit()), request, entry.input))
	case request.GetInterrupt():
		entry.stop(errInterrupted)
	}
	<-entry.done
	return entry.result
}

// run runs a command for a unit or, if that is "", on the machine.
func (c *commands) run(ctx context.Context, unit domain.UnitName, request *musterv1.ShellCommand, in *input) *musterv1.ExecResult {
	var stdin *os.File
	if len(request.GetInput()) > 0 || request.GetInputFollows() {
		pipe, closePipe, err := in.open()
		if err != nil {
			return notRun(fmt.Sprintf("preparing the command's input: %v", err))
		}
		defer closePipe()
		stdin = pipe
	}
	if unit != "" {
		return runForUnit(ctx, c.config.Units, unit, request, stdin)
	}
	return runShell(ctx, request, stdin, c.config.Environment)
}

// admit finds a command or, for the first to ask, records it.
func (c *commands) admit(id string, stop context.CancelCauseFunc) (entry *command, first bool, refusal *musterv1.ExecResult) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.byID[id]; known != nil {
		return known, false, nil
	}
	switch isNew, err := c.journal.enter(id, c.config.Clock.Now()); {
	case err != nil:
		return nil, false, notRun(fmt.Sprintf("the agent cannot record the command, so as to run it only once: %v", err))
	case !isNew:
		return nil, false, &musterv1.ExecResult{
			Outcome: musterv1.ExecOutcome_EXEC_OUTCOME_UNKNOWN,
			Message: "the agent began the command and has lost its result, as it does on a restart",
		}
	}
	c.byID[id] = &command{stop: stop, input: newInput(), done: make(chan struct{})}
	return c.byID[id], true, nil
}

func (c *commands) finish(id string, result *musterv1.ExecResult) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byID[id].result = result
	c.byID[id].input.discard()
	close(c.byID[id].done)
	c.finished, c.keptSize = append(c.finished, id), c.keptSize+proto.Size(result)
	for len(c.finished) > maxKept || c.keptSize > maxKeptSize {
		c.keptSize -= proto.Size(c.byID[c.finished[0]].result)
		delete(c.byID, c.finished[0])
		c.finished = c.finished[1:]
	}
}

func notRun(why string) *musterv1.ExecResult {
	return &musterv1.ExecResult{Outcome: musterv1.ExecOutcome_EXEC_OUTCOME_NOT_RUN, Message: why}
}
