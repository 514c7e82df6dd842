// Package login keeps a machine ready for "muster ssh": it reports the SSH
// server's host keys, and keeps the model's keys in the login user's
// authorized_keys.
package login

import (
	"context"
	stderrors "errors"
	"log/slog"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
)

const (
	// checkInterval is how often the machine's own files are read. The
	// controllers are called only when something has changed.
	checkInterval = 5 * time.Second
	callTimeout   = time.Minute
)

// API is the call that the worker makes.
type API interface {
	SyncLogin(context.Context, *musterv1.SyncLoginRequest) (*musterv1.SyncLoginResponse, error)
}

// Config is what the worker needs.
type Config struct {
	// API reports the host keys, and returns the keys to authorise.
	API API
	// Assignment returns the latest assignment, or nil, and a channel that closes at the next.
	Assignment func() (*musterv1.AttachResponse, <-chan struct{})
	// EtcDir holds passwd and ssh/. The worker has no other way to find a home.
	EtcDir string
	// Clock times the checks of the machine's files.
	Clock clock.Clock
	// Logger records changes to authorized_keys, and failures.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.API == nil:
		return errors.NotValidf("nil API")
	case c.Assignment == nil:
		return errors.NotValidf("nil Assignment")
	case c.EtcDir == "":
		return errors.NotValidf("empty EtcDir")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker runs on every machine that has an SSH server of its own.
type Worker struct {
	loop.Worker
	config Config
	// wanted is the controllers' last answer, and asked the state that it was for.
	wanted *musterv1.SyncLoginResponse
	asked  keyState
	report notify.Value[map[string]any]
}

// keyState is everything whose change calls for asking the controllers again.
type keyState struct {
	hostKeys []string
	digest   string
	// generation changes with a restore, which may bring back older host keys.
	generation uint64
}

func (s keyState) equal(other keyState) bool {
	return s.digest == other.digest && s.generation == other.generation && slices.Equal(s.hostKeys, other.hostKeys)
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{config: config}
	return w, w.Start("login", w.run)
}

// Report implements dependency.Reporter.
func (w *Worker) Report() map[string]any {
	report, _ := w.report.Get()
	return report
}

func (w *Worker) run(ctx context.Context) error {
	lastProblem := ""
	for {
		assignment, changed := w.config.Assignment()
		// Removing a machine may delete its keys, so do not put them back.
		if assignment.GetLife() == musterv1.Life_LIFE_ALIVE {
			err := stderrors.Join(w.ask(ctx, assignment), w.install(ctx))
			report := map[string]any{"user": w.wanted.GetUser(), "authorized-keys": len(w.wanted.GetAuthorizedKeys()), "host-keys": len(w.asked.hostKeys)}
			problem := ""
			if err != nil {
				problem = err.Error()
				report["problem"] = problem
			}
			if problem != "" && problem != lastProblem && ctx.Err() == nil {
				w.config.Logger.WarnContext(ctx, "the machine's SSH keys are not up to date; trying again", "error", err)
			}
			lastProblem = problem
			w.report.Set(report)
		}
		if err := loop.Pause(ctx, w.config.Clock, checkInterval, changed); err != nil {
			return err
		}
	}
}

func (w *Worker) ask(ctx context.Context, assignment *musterv1.AttachResponse) error {
	now := keyState{hostKeys: readHostKeys(w.config.EtcDir), digest: assignment.GetAuthorizedKeysDigest(), generation: assignment.GetGeneration()}
	if w.wanted != nil && now.equal(w.asked) {
		return nil
	}
	wanted, err := loop.Call(ctx, callTimeout, w.config.API.SyncLogin, &musterv1.SyncLoginRequest{HostKeys: now.hostKeys, AuthorizedKeysDigest: now.digest})
	if err != nil {
		return errors.Annotate(err, "asking the controllers")
	}
	// The keys may have changed since the assignment. If they change back, the
	// agent may never see another one.
	now.digest = wanted.GetAuthorizedKeysDigest()
	w.wanted, w.asked = wanted, now
	return nil
}

func (w *Worker) install(ctx context.Context) error {
	if w.wanted == nil {
		return nil
	}
	user, err := findAccount(w.config.EtcDir, w.wanted.GetUser())
	if err != nil {
		return err
	}
	changed, err := user.authorize(w.wanted.GetAuthorizedKeys())
	if changed {
		w.config.Logger.InfoContext(ctx, "updated authorized_keys", "user", w.wanted.GetUser(), "keys", len(w.wanted.GetAuthorizedKeys()))
	}
	return err
}
