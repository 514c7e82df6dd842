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

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/recovery/redirect"
)

const (
	firstPause   = time.Second
	longestPause = 30 * time.Second
	rollTimeout  = 10 * time.Second
)

// Presence tells which agents are attached.
type Presence interface {
	Roll(ctx context.Context, model domain.ModelUUID, ids []domain.MachineID) (presence.Roll, error)
}

// Config is what the worker needs.
type Config struct {
	Store       *store.Store
	Presence    Presence
	CACert      string
	Certificate func() (*tls.Certificate, error)
	Clock       clock.Clock
	Logger      *slog.Logger
}

// Worker runs on the leader.
type Worker struct {
	loop.Worker
	config Config
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
	}
	w := &Worker{config: config}
	return w, w.Start("recall", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	cluster, err := store.Read(ctx, w.config.Store, store.Reader.Cluster)
	if err != nil {
		return err
	}
	if cluster.Generation == 1 {
		<-ctx.Done()
		return nil
	}
	for pause := firstPause; ; pause = min(pause+pause/4, longestPause) {
		if err := loop.Pause(ctx, w.config.Clock, pause, nil); err != nil {
			return err
		}
		if err := w.pass(ctx); err != nil && ctx.Err() == nil {
			w.config.Logger.WarnContext(ctx, "could not look for machines that are not attached", "error", err)
		}
	}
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
	targets := strays(controllers.Cluster, missing)
	party := redirect.Party{CACert: w.config.CACert, Certificate: w.config.Certificate}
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
	ctx, cancel := context.WithTimeout(ctx, rollTimeout)
	defer cancel()
	rolls := map[domain.ModelUUID]presence.Roll{}
	for _, key := range keys {
		if _, called := rolls[key.Model]; !called {
			if rolls[key.Model], err = w.config.Presence.Roll(ctx, key.Model, nil); err != nil {
				return nil, err
			}
		}
	}
	err = w.config.Store.View(ctx, func(r store.Reader) error {
		for _, key := range keys {
			if rolls[key.Model].Of(key.ID) == presence.Attached {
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

// strays returns those of the machines that may run an agent.
func strays(cluster domain.Cluster, machines []domain.Provisioning) []redirect.Target {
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
