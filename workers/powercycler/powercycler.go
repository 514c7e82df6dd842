// Package powercycler power-cycles the machines that stay down, in the models that
// have opted in. It only records an operation for each, as an operator would, and
// package autopower decides which. It never asks a cloud to change anything.
package powercycler

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/powerwatch"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/autopower"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

const (
	// A pass reads every machine, so the pause after it is a share of the shortest wait that a model has set.
	passesPerWait               = 10
	shortestPause, longestPause = time.Second, 30 * time.Second
	passTimeout                 = time.Minute
	// resync is the pause while no model has opted in.
	resync = time.Hour
)

// Config is what the worker needs.
type Config struct {
	// Leader reads and changes the state, for as long as this controller leads.
	Leader store.Leader
	// Presence says which agents are down.
	Presence presence.Reader
	// Cloud returns a cloud, to ask about an instance before it is power-cycled.
	Cloud func(ctx context.Context, name domain.CloudName) (attempt.Cloud, error)
	// Clock times how long each machine has been down.
	Clock clock.Clock
	// Logger records each order, and why one was not given.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Leader == nil:
		return errors.NotValidf("nil Leader")
	case c.Presence == nil:
		return errors.NotValidf("nil Presence")
	case c.Cloud == nil:
		return errors.NotValidf("nil Cloud")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker runs on the leader.
type Worker struct {
	loop.Worker
	config Config
	timers autopower.Timers
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{config: config}
	return w, w.Start("power-cycler", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	watch := w.config.Leader.Store().Watch(store.Settings())
	defer watch.Close()
	for {
		pause, err := w.pass(ctx)
		if err != nil && ctx.Err() == nil {
			w.config.Logger.WarnContext(ctx, "could not see to the machines that stay down; trying again", "error", err)
		}
		if err := loop.Pause(ctx, w.config.Clock, pause, watch.Changed()); err != nil {
			return err
		}
	}
}

// pass orders at most one power cycle, so that each is decided from a fresh look. It returns the pause before the next.
func (w *Worker) pass(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	now := w.config.Clock.Now()
	report, err := powerwatch.Judge(ctx, w.config.Leader.Store(), w.config.Presence, now)
	var due []autopower.Machine
	// After a failure there are no verdicts, so every wait starts again.
	switch w.timers, due = w.timers.Advance(report.Verdicts, now); {
	case err != nil:
		return longestPause, err
	case len(report.Waits) == 0:
		return resync, nil
	}
	pause := min(max(slices.Min(report.Waits)/passesPerWait, shortestPause), longestPause)
	if len(due) == 0 {
		return pause, nil
	}
	if running, err := store.Read(ctx, w.config.Leader.Store(), store.Reader.AutoPowerCycles); err != nil || running >= store.MaxAutoPowerCycles {
		return pause, err
	}
	// Whatever comes of it, this machine goes to the back of the queue.
	delete(w.timers, due[0].Key)
	return pause, errors.Annotatef(w.order(ctx, due[0]), "machine %s of model %s", due[0].Key.ID, due[0].Key.Model)
}

func (w *Worker) order(ctx context.Context, m autopower.Machine) error {
	logger := w.config.Logger.With("model", m.Key.Model, "machine", m.Key.ID)
	if hold, err := w.askCloud(ctx, m); err != nil {
		return err
	} else if hold != "" {
		logger.DebugContext(ctx, "not power-cycling a machine that stays down", "reason", hold)
		return nil
	}
	started, err := store.DoFor(ctx, w.config.Leader, store.Origin{User: domain.AutomaticUser}, store.AutoPowerCycle{
		Machine: m.Key, Claim: m.Claim, Boot: m.Boot(), Pace: domain.Pace{Batch: 1, Timeout: domain.DefaultMachineTimeout}, Seed: domain.Stamp(rand.Text()),
	})
	if err == nil {
		logger.WarnContext(ctx, "power-cycling a machine that has stayed down", "operation", started.Operation, "after", m.Policy.After)
	}
	return err
}

// askCloud returns any reason that the cloud gives to hold back. The instance's record may be older than someone's switching it off.
func (w *Worker) askCloud(ctx context.Context, m autopower.Machine) (hold string, _ error) {
	cloud, err := w.config.Cloud(ctx, m.Attempt.Cloud)
	if err != nil {
		return "", err
	}
	if info, err := cloud.Info(ctx); err != nil || !info.Abilities.Power {
		return "its cloud cannot switch its power", err
	}
	held, err := cloud.Lookup(ctx, plugins.LookupRequest{Claim: m.Claim, Candidate: m.Attempt.Candidate})
	for _, instance := range held {
		if instance.ID == m.Attempt.Instance.ID {
			return autopower.InstanceHold(instance.State, m.Policy), err
		}
	}
	return "the cloud does not show its instance", err
}
