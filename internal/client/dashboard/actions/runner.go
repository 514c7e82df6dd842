package actions

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

const (
	// keptRuns is how many runs are remembered.
	keptRuns = 200
	// stepTimeout bounds a plan with its commands. None of them waits for a machine.
	stepTimeout = 10 * time.Minute
)

// CLI runs one command line in this process, as cli.Run does, and returns its exit status.
type CLI func(ctx context.Context, env *command.Env, args []string) int

// Request is a form that was sent.
type Request struct {
	Action Name
	Model  string
	// Form has a value that is new each time its page is shown. So it is the same only if it is sent again.
	Form url.Values
}

// RunID is the digest of a Request.
type RunID string

// Stage is how far a run has come.
type Stage string

// The stages.
const (
	// Queued means that an earlier run has yet to end.
	Queued  Stage = "queued"
	Working Stage = "working"
	// Asking means that Output is a dry run, which the user has yet to agree to.
	Asking Stage = "asking"
	Done   Stage = "done"
	Failed Stage = "failed"
)

// Run is a request, and what has come of it.
type Run struct {
	ID RunID
	Request
	Stage   Stage
	Command Command
	// Args are those of the command that was run, or that will be if the user agrees.
	Args   []string
	Output string
	// Changed means that the user agreed to another dry run than Output.
	Changed bool
}

// Offer stands for the dry run that is being shown.
func (r Run) Offer() string { return digest(r.Output) }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// Runner runs one command at a time, in the order of asking, so that each is planned from the result of the last.
// A run goes on if its page is closed.
type Runner struct {
	env  *command.Env
	conn *command.Conn
	cli  CLI

	lifetime context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	// mu guards last, and changes to runs, which has the oldest first.
	mu   sync.Mutex
	runs notify.Value[[]Run]
	// last closes when the newest step has ended.
	last chan struct{}
}

// NewRunner returns a runner for a connection's controller, which the caller must close.
func NewRunner(ctx context.Context, env *command.Env, conn *command.Conn, cli CLI) *Runner {
	r := &Runner{env: env, conn: conn, cli: cli, last: make(chan struct{})}
	close(r.last)
	r.lifetime, r.stop = context.WithCancel(ctx)
	return r
}

// Close interrupts the runs, and waits for them to end.
func (r *Runner) Close() {
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	r.running.Wait()
}

// Changed returns a channel that closes when any run next changes.
func (r *Runner) Changed() <-chan struct{} {
	_, changed := r.runs.Get()
	return changed
}

// Find returns a run, unless it has been forgotten.
func (r *Runner) Find(id RunID) (Run, bool) {
	runs, _ := r.runs.Get()
	return lists.Find(runs, func(run Run) bool { return run.ID == id })
}

// Start begins a run. If the same form has been sent already, it returns that run instead.
func (r *Runner) Start(request Request) (RunID, error) {
	action, known := Find(request.Action)
	if !known {
		return "", errors.NotFoundf("action %.64q", request.Action)
	}
	run := Run{ID: RunID(digest(fmt.Sprintf("%q %q %q", request.Action, request.Model, request.Form.Encode()))), Request: request}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, repeated := r.Find(run.ID); !repeated {
		r.enqueue(run, func(ctx context.Context, run Run) Run { return r.plan(ctx, action, run) })
	}
	return run.ID, nil
}

// Agree lets a run go ahead, if it is asking about the dry run that offer stands for.
func (r *Runner) Agree(id RunID, offer string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if run, _ := r.Find(id); run.Stage == Asking && run.Offer() == offer {
		r.enqueue(run, r.goAhead)
	}
}

// enqueue has step take a run to its next stage. The caller holds the lock.
func (r *Runner) enqueue(run Run, step func(context.Context, Run) Run) {
	if r.lifetime.Err() != nil {
		return
	}
	run.Stage = Queued
	r.put(run)
	previous, ended := r.last, make(chan struct{})
	r.last = ended
	r.running.Go(func() {
		defer close(ended)
		if <-previous; r.lifetime.Err() != nil {
			return
		}
		run.Stage = Working
		r.record(run)
		ctx, cancel := context.WithTimeout(r.lifetime, stepTimeout)
		defer cancel()
		if err := r.checkController(); err != nil {
			r.record(run.failed(err))
		} else {
			r.record(step(ctx, run))
		}
	})
}

func (r *Runner) record(run Run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.put(run)
}

func (r *Runner) put(run Run) {
	runs, _ := r.runs.Get()
	runs = append(slices.DeleteFunc(slices.Clone(runs), func(other Run) bool { return other.ID == run.ID }), run)
	r.runs.Set(runs[max(len(runs)-keptRuns, 0):])
}

func (r Run) failed(err error) Run {
	r.Stage, r.Output = Failed, "ERROR "+command.Message(err)+"\n"
	return r
}

// checkController makes sure that commands, which find the controller by its name, reach the one that the pages show.
func (r *Runner) checkController() error {
	stored, err := r.env.Store.Controller(r.conn.Record.Name)
	if err == nil && (stored.UUID != r.conn.Record.UUID || stored.User != r.conn.Record.User) {
		return errors.Errorf(`the name %q now stands for another cluster or user, so nothing was changed; run "muster dashboard" again`, stored.Name)
	}
	return err
}

func (r *Runner) plan(ctx context.Context, action Action, run Run) Run {
	inModel := *r.conn
	inModel.Model = run.Model
	err := form{run.Form}.check()
	if err != nil {
		return run.failed(err)
	}
	if run.Command, err = action.plan(ctx, &inModel, form{run.Form}); err != nil {
		return run.failed(err)
	}
	if run.Command.Unneeded != "" {
		run.Stage, run.Output = Done, run.Command.Unneeded+"\n"
		return run
	}
	return r.execute(ctx, run, run.Command.Destructive || run.Form.Has(previewField))
}

// goAhead asks again if the command would now do something other than what was agreed to.
func (r *Runner) goAhead(ctx context.Context, run Run) Run {
	if run.Command.Destructive {
		if again := r.execute(ctx, run, true); again.Stage != Asking || again.Output != run.Output {
			again.Changed = true
			return again
		}
	}
	run.Changed = false
	return r.execute(ctx, run, false)
}

func (r *Runner) execute(ctx context.Context, run Run, dryRun bool) Run {
	model := r.conn.Record.Name + ":" + run.Model
	run.Args = run.Command.args(model, dryRun)
	var output transcript
	env := &command.Env{Stdin: strings.NewReader(run.Command.Input), Stdout: &output, Stderr: &output}
	status := r.cli(ctx, env, run.Args)
	switch run.Output = output.String(); {
	case status != 0:
		run.Stage = Failed
	case dryRun:
		run.Stage, run.Args = Asking, run.Command.args(model, false)
	default:
		run.Stage = Done
	}
	return run
}

// transcript is both of a command's streams. A warning may come from another goroutine than the results.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
