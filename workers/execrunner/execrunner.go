// Package execrunner does what operators ask of one machine: it runs their
// commands, and reports on the agent.
//
// The worker's name is "errand-runner", and its journal is the folder "errands", after
// the API's word for an exec request. Operators' logging-config and metrics use that name.
package execrunner

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/machine/unitexec"
)

const callTimeout = 30 * time.Second

// API is the calls that the worker makes.
type API interface {
	TakeErrand(context.Context, *musterv1.TakeErrandRequest) (*musterv1.TakeErrandResponse, error)
	AnswerErrand(context.Context, *musterv1.AnswerErrandRequest) (*musterv1.AnswerErrandResponse, error)
}

// Config is what the worker needs.
type Config struct {
	// API fetches the requests, and takes their answers.
	API API
	// Tickets yields the controllers' offers of requests.
	Tickets <-chan *musterv1.Ticket
	// Boot is the machine's present boot, or "" if that is unknown.
	Boot string
	// JournalDir is where the ids of commands outlast a restart.
	JournalDir string
	// Environment is what commands get, as in os.Environ.
	Environment []string
	// Units runs the commands that name a unit.
	Units *unitexec.Router
	// Engine gives the content of engine-report.
	Engine dependency.Reporter
	// Clock enforces each command's timeout.
	Clock clock.Clock
	// Logger records that a command ran, and never its text.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.API == nil:
		return errors.NotValidf("nil API")
	case c.Tickets == nil:
		return errors.NotValidf("nil Tickets")
	case c.JournalDir == "":
		return errors.NotValidf("empty JournalDir")
	case c.Units == nil:
		return errors.NotValidf("nil Units")
	case c.Engine == nil:
		return errors.NotValidf("nil Engine")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker runs on every machine. Stopping it kills the commands that it runs.
type Worker struct {
	loop.Worker
	config   Config
	commands *commands
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{config: config, commands: newCommands(config)}
	return w, w.Start("errand-runner", w.run)
}

// Report implements dependency.Reporter.
func (w *Worker) Report() map[string]any {
	return map[string]any{"commands-running": w.commands.running()}
}

func (w *Worker) run(ctx context.Context) error {
	var requests sync.WaitGroup
	defer requests.Wait()
	// A ticket is offered until it is answered, which also makes up for a failed call.
	var serving sync.Map
	for {
		select {
		case ticket := <-w.config.Tickets:
			if _, already := serving.LoadOrStore(ticket.GetId(), true); already {
				continue
			}
			requests.Go(func() {
				defer serving.Delete(ticket.GetId())
				if err := w.serve(ctx, ticket); err != nil {
					w.config.Logger.DebugContext(ctx, "could not answer an exec request", "error", err)
				}
			})
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *Worker) serve(ctx context.Context, ticket *musterv1.Ticket) error {
	ctx, answered := context.WithCancel(ctx)
	defer answered()
	taken, err := loop.Call(ctx, callTimeout, w.config.API.TakeErrand, &musterv1.TakeErrandRequest{Ticket: ticket, Boot: w.config.Boot})
	if err != nil {
		return err
	}
	answer := &musterv1.AnswerErrandRequest{Ticket: ticket}
	switch request := taken.GetErrand().(type) {
	case *musterv1.TakeErrandResponse_Command:
		answer.Answer = &musterv1.AnswerErrandRequest_Result{Result: w.commands.do(ctx, request.Command)}
	case *musterv1.TakeErrandResponse_Inspection:
		if content, err := w.inspect(ctx, request.Inspection); err != nil {
			answer.Answer = &musterv1.AnswerErrandRequest_Failure{Failure: err.Error()}
		} else {
			answer.Answer = &musterv1.AnswerErrandRequest_Content{Content: content}
		}
	default:
		answer.Answer = &musterv1.AnswerErrandRequest_Failure{Failure: errTooOld.Error()}
	}
	_, err = loop.Call(ctx, callTimeout, w.config.API.AnswerErrand, answer)
	return err
}
