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
	// lookInterval is how often the machine's own files are read. The
	// controllers are called only when something has changed.
	lookInterval = 5 * time.Second
	callTimeout  = time.Minute
)

// API is the call that the worker makes.
type API interface {
	SyncLogin(context.Context, *musterv1.SyncLoginRequest) (*musterv1.SyncLoginResponse, error)
}

// Config is what the worker needs.
type Config struct {
	API        API
	Assignment func() (*musterv1.AttachResponse, <-chan struct{})
	// EtcDir holds passwd and ssh/. The worker has no other way to find a home.
	EtcDir string
	Clock  clock.Clock
	Logger *slog.Logger
}

// Worker runs on every machine that has an SSH server of its own.
type Worker struct {
	loop.Worker
	config Config
	// wanted is the controllers' answer when things stood as in asked.
	wanted *musterv1.SyncLoginResponse
	asked  standing
	report notify.Value[map[string]any]
}

// standing is all that could make the controllers need, or give, other keys.
type standing struct {
	hostKeys []string
	digest   string
	// generation changes with a restore, which may bring back older host keys.
	generation uint64
}

func (s standing) equal(other standing) bool {
	return s.digest == other.digest && s.generation == other.generation && slices.Equal(s.hostKeys, other.hostKeys)
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
	}
	if config.EtcDir == "" {
		return nil, errors.New("login.Config has no EtcDir")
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
	lastComplaint := ""
	for {
		assignment, changed := w.config.Assignment()
		// A machine on its way out may be having its keys taken off.
		if assignment.GetLife() == musterv1.Life_LIFE_ALIVE {
			err := stderrors.Join(w.ask(ctx, assignment), w.install(ctx))
			report := map[string]any{"user": w.wanted.GetUser(), "authorized-keys": len(w.wanted.GetAuthorizedKeys()), "host-keys": len(w.asked.hostKeys)}
			complaint := ""
			if err != nil {
				complaint = err.Error()
				report["problem"] = complaint
			}
			if complaint != "" && complaint != lastComplaint && ctx.Err() == nil {
				w.config.Logger.WarnContext(ctx, "the machine's SSH keys are not up to date; trying again", "error", err)
			}
			lastComplaint = complaint
			w.report.Set(report)
		}
		if err := loop.Pause(ctx, w.config.Clock, lookInterval, changed); err != nil {
			return err
		}
	}
}

func (w *Worker) ask(ctx context.Context, assignment *musterv1.AttachResponse) error {
	now := standing{hostKeys: readHostKeys(w.config.EtcDir), digest: assignment.GetAuthorizedKeysDigest(), generation: assignment.GetGeneration()}
	if w.wanted != nil && now.equal(w.asked) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	wanted, err := w.config.API.SyncLogin(ctx, &musterv1.SyncLoginRequest{HostKeys: now.hostKeys, AuthorizedKeysDigest: now.digest})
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
