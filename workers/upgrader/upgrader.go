// Package upgrader moves its own machine's agent to the release that its
// assignment orders. In the old release it fetches the binary, and has the agent
// put that on trial. In the new one it judges whether the agent is healthy.
package upgrader

import (
	"context"
	stderrors "errors"
	"log/slog"
	"os"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/trial"
)

const (
	callTimeout     = time.Minute
	downloadTimeout = 10 * time.Minute
	// maxFetches is how often a download may fail before an operator is told.
	maxFetches = 5
)

var fetchBackoff = backoff.Policy{First: 500 * time.Millisecond, Limit: 30 * time.Second}

// Config is what the worker needs.
type Config struct {
	// Agent has the data folder, and says whether this release is on trial.
	Agent *agentconfig.Live
	// Client downloads the new release, and reports a failure.
	Client *api.Client
	// Assignment returns the latest assignment, or nil, and a channel that closes at the next.
	Assignment func() (*musterv1.AttachResponse, <-chan struct{})
	// Clock times retries and health checks.
	Clock clock.Clock
	// Logger records each download that fails.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Agent == nil:
		return errors.NotValidf("nil Agent")
	case c.Client == nil:
		return errors.NotValidf("nil Client")
	case c.Assignment == nil:
		return errors.NotValidf("nil Assignment")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker runs on every machine. It ends with agentconfig.ErrUpgrade when a
// binary is ready for its trial, and on trial with agentconfig.ErrTrialPassed.
type Worker struct {
	loop.Worker
	config Config
	dir    agentconfig.Dir
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{config: config, dir: config.Agent.Dir()}
	if config.Agent.OnTrial() {
		return w, w.Start("upgrader", w.awaitHealthy)
	}
	return w, w.Start("upgrader", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	for ctx.Err() == nil {
		assignment, changed := w.config.Assignment()
		if err := w.follow(ctx, assignment.GetUpgrade(), changed); err != nil {
			return errors.Trace(err)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil
}

// follow returns nil when the order needs nothing more, or may be out of date.
func (w *Worker) follow(ctx context.Context, order *musterv1.AgentUpgrade, changed <-chan struct{}) error {
	last, err := trial.Last(w.dir)
	if err != nil {
		return errors.Annotate(err, "reading the last trial")
	}
	wanted, failure := next(order, version.Number, version.Arch(), last)
	if failure != "" {
		return w.report(ctx, order, failure)
	}
	if wanted.Version == "" {
		return nil
	}
	for failures, pauses := 0, fetchBackoff.Start(w.config.Clock); ; {
		err := w.fetch(ctx, wanted.SHA256)
		select {
		case <-changed:
			// A controller may have lost its turn to restart.
			return nil
		default:
		}
		if err == nil {
			if err = wanted.Save(w.dir); err == nil {
				return agentconfig.ErrUpgrade
			}
		}
		if !errors.Is(err, blobs.ErrBusy) && ctx.Err() == nil {
			w.config.Logger.WarnContext(ctx, "cannot fetch the new agent", "version", wanted.Version, "error", err)
			if failures++; failures == maxFetches {
				return w.report(ctx, order, "fetching it: "+err.Error())
			}
		}
		// A whole model gets its order at the same instant.
		if err := loop.Pause(ctx, w.config.Clock, backoff.Jitter(pauses.Next()), changed); err != nil {
			return err
		}
	}
}

// fetch stages a binary, from this machine's own binaries if it is a controller.
func (w *Worker) fetch(ctx context.Context, digest domain.Digest) error {
	staging := trial.Staging(w.dir)
	if staging.Has(digest) {
		return nil
	}
	if own, err := os.Open(w.dir.Blobs().Path(digest)); err == nil {
		if stderrors.Join(staging.Put(digest, own), own.Close()) == nil {
			return nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	return staging.Download(ctx, w.config.Client, digest)
}

func (w *Worker) report(ctx context.Context, order *musterv1.AgentUpgrade, reason string) error {
	_, err := loop.Call(ctx, callTimeout, w.config.Client.Upgrades().ReportUpgradeFailure, &musterv1.ReportUpgradeFailureRequest{
		Version: order.GetVersion(), Round: order.GetRound(), Reason: reason,
	})
	return errors.Annotate(err, "reporting that the upgrade failed")
}
