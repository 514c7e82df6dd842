// Package recall runs on the leader of a recovered or restored cluster. It
// tells the machines that are not attached where the controllers are now, so
// that one which was off at the time finds its way back by itself.
package recall

import (
	"context"
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/recovery/redirect"
)

const presenceTimeout = 10 * time.Second

var passBackoff = backoff.Policy{First: time.Second, Limit: 30 * time.Second, Factor: 1.25}

// Config is what the worker needs.
type Config struct {
	// Store has the machines' and the controllers' addresses.
	Store *store.Store
	// Presence says which machines are attached, and so need no redirect.
	Presence presence.Reader
	// CACert verifies the agents.
	CACert func() string
	// Certificate returns this controller's certificate, which authorises a redirect.
	Certificate func() (*tls.Certificate, error)
	// Clock times the passes.
	Clock clock.Clock
	// Logger records each machine that is redirected.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Store == nil:
		return errors.NotValidf("nil Store")
	case c.Presence == nil:
		return errors.NotValidf("nil Presence")
	case c.CACert == nil:
		return errors.NotValidf("nil CACert")
	case c.Certificate == nil:
		return errors.NotValidf("nil Certificate")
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
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{config: config}
	return w, w.Start("recall", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	cluster, err := store.Read(ctx, w.config.Store, store.Reader.Cluster)
	if err != nil {
		return errors.Annotate(err, "reading the cluster's generation")
	}
	if cluster.Generation == 1 {
		<-ctx.Done()
		return nil
	}
	for pauses := passBackoff.Start(w.config.Clock); pauses.Wait(ctx) == nil; {
		if err := w.pass(ctx); err != nil && ctx.Err() == nil {
			w.config.Logger.WarnContext(ctx, "could not look for machines that are not attached", "error", err)
		}
	}
	return nil
}

func (w *Worker) pass(ctx context.Context) error {
	controllers, err := store.Read(ctx, w.config.Store, store.Reader.Controllers)
	if err != nil {
		return err
	}
	missing, err := w.missing(ctx)
	if err != nil {
		return err
	}
	targets := redirectTargets(controllers.Cluster, missing)
	party := redirect.Party{CACert: w.config.CACert(), Certificate: w.config.Certificate}
	for i, err := range party.SendAll(ctx, targets, controllers.AgentAddresses()) {
		if err == nil {
			w.config.Logger.InfoContext(ctx, "told a machine where the controllers are", "machine", targets[i].Machine.ID)
		}
	}
	return nil
}

// missing reads the records of only those machines that are not attached,
// since this goes on for as long as the cluster does.
func (w *Worker) missing(ctx context.Context) (missing []domain.Provisioning, err error) {
	keys, err := store.Read(ctx, w.config.Store, store.Reader.MachineKeys)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, presenceTimeout)
	defer cancel()
	snapshots := map[domain.ModelUUID]presence.Snapshot{}
	for _, key := range keys {
		if _, asked := snapshots[key.Model]; !asked {
			if snapshots[key.Model], err = w.config.Presence.Snapshot(ctx, key.Model, nil); err != nil {
				return nil, err
			}
		}
	}
	err = w.config.Store.View(ctx, func(r store.Reader) error {
		for _, key := range keys {
			if snapshots[key.Model].Of(key.ID) == presence.Attached {
				continue
			}
			record, err := r.Provisioning(key)
			if err != nil {
				return err
			}
			missing = append(missing, record)
		}
		return nil
	})
	return missing, err
}

// redirectTargets returns those of the machines that may be running an agent.
func redirectTargets(cluster domain.Cluster, machines []domain.Provisioning) []redirect.Target {
	var targets []redirect.Target
	for _, p := range machines {
		attempt, found := p.Current()
		if !found || p.Machine.Life == domain.Dead || attempt.Lost {
			continue
		}
		if p.Machine.Started() || p.Machine.Held {
			targets = append(targets, redirect.Target{
				Machine: p.Key, Claim: attempt.Claim, Endpoints: redirect.Endpoints(cluster, domain.Addresses(attempt.Instance, "")),
			})
		}
	}
	return targets
}
