package roller

import (
	"context"
	stderrors "errors"
	"maps"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/controller/execrelay"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Job is a call that may take longer than a pass, and is safe to make again. An error means that it has no result yet.
type Job func(context.Context) (domain.CommandOutput, error)

// Jobs makes such calls between passes.
type Jobs interface {
	// Start begins a job, unless it is running or has a result.
	Start(JobID, Job)
	// Results returns those of the jobs that have ended.
	Results() map[JobID]domain.CommandOutput
	// Keep ends and forgets all other jobs.
	Keep(map[JobID]bool)
}

// Relay carries a request to a machine's agent, as [execrelay.Exchange] does.
type Relay interface {
	Run(ctx context.Context, machine domain.MachineKey, on execrelay.System, request *musterv1.TakeErrandResponse, limit time.Duration) (*musterv1.AnswerErrandRequest, error)
}

// send returns the job that has an agent run a command.
func send(relay Relay, command Command) Job {
	return func(ctx context.Context) (domain.CommandOutput, error) {
		answer, err := relay.Run(ctx, command.Machine, command.On, &musterv1.TakeErrandResponse{Errand: &musterv1.TakeErrandResponse_Command{Command: &musterv1.ShellCommand{
			Id: command.ID, Script: command.Script, Unit: string(command.Unit), Timeout: durationpb.New(command.Timeout), Interrupt: command.Interrupt,
		}}}, command.Timeout)
		if unanswered, gaveUp := stderrors.AsType[*execrelay.Unanswered](err); gaveUp {
			// Even if the agent did not take it now, an earlier leader may have sent it.
			return domain.CommandOutput{Message: unknownOutcome + unanswered.Reason}, nil
		}
		return outputOf(answer), err
	}
}

const unknownOutcome = "may or may not have run: "

func outputOf(answer *musterv1.AnswerErrandRequest) (output domain.CommandOutput) {
	result := answer.GetResult()
	keep := func(stream *musterv1.ExecOutput) string {
		data := stream.GetData()
		kept := min(len(data), domain.MaxCommandOutput)
		output.Dropped += stream.GetDropped() + uint64(len(data[kept:]))
		return strings.ToValidUTF8(string(data[:kept]), "\uFFFD")
	}
	stdout, stderr := keep(result.GetStdout()), keep(result.GetStderr())
	output.Stdout, output.Stderr = stdout, stderr
	message := result.GetMessage() + answer.GetFailure()
	message = strings.ToValidUTF8(message[:min(len(message), domain.MaxTaskMessage)], "")
	switch result.GetOutcome() {
	case musterv1.ExecOutcome_EXEC_OUTCOME_EXITED:
		output.ExitCode = new(int(result.GetExitCode()))
	case musterv1.ExecOutcome_EXEC_OUTCOME_TIMED_OUT:
		output.Ending, output.Message = domain.CommandTimedOut, "was "+message
	case musterv1.ExecOutcome_EXEC_OUTCOME_INTERRUPTED:
		output.Ending, output.Message = domain.CommandInterrupted, "was "+message
	case musterv1.ExecOutcome_EXEC_OUTCOME_NOT_RUN:
		output.Ending, output.Message = domain.CommandNotRun, "did not run: "+message
	default:
		output.Message = unknownOutcome + message
	}
	return output
}

// background runs each job in a goroutine, until its context ends.
type background struct {
	ctx context.Context //nolint:containedctx // Jobs outlast the pass that starts them.
	// ended is signalled for each result.
	ended   notify.Signal
	running sync.WaitGroup

	mu      sync.Mutex
	cancels map[JobID]context.CancelFunc
	results map[JobID]domain.CommandOutput
}

func newBackground(ctx context.Context) *background {
	return &background{ctx: ctx, ended: notify.NewSignal(), cancels: map[JobID]context.CancelFunc{}, results: map[JobID]domain.CommandOutput{}}
}

func (b *background) Start(id JobID, job Job) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cancels[id] != nil {
		return
	}
	ctx, cancel := context.WithCancel(b.ctx)
	b.cancels[id] = cancel
	b.running.Go(func() {
		defer cancel()
		result, err := job(ctx)
		b.mu.Lock()
		defer b.mu.Unlock()
		switch {
		case ctx.Err() != nil:
		case err != nil:
			delete(b.cancels, id)
		default:
			b.results[id] = result
			b.ended.Notify()
		}
	})
}

func (b *background) Results() map[JobID]domain.CommandOutput {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.results)
}

func (b *background) Keep(wanted map[JobID]bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, cancel := range b.cancels {
		if !wanted[id] {
			cancel()
			delete(b.cancels, id)
			delete(b.results, id)
		}
	}
}
