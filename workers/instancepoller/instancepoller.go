// Package instancepoller reads the state and addresses of instances, with one
// listing for each cloud, and records what has changed. It releases nothing.
package instancepoller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/loop"
	"github.com/muster-ha/muster/internal/store"
	"github.com/muster-ha/muster/plugins"
)

const (
	listTimeout = 2 * time.Minute
	// restFactor keeps a slow cloud from being listed most of the time.
	restFactor = 3
	// sightingsPerCommand keeps one log entry small.
	sightingsPerCommand = 200
)

// Leader is one term of leading.
type Leader interface {
	store.Proposer
	Store() *store.Store
}

// Lister lists the cluster's instances in a cloud.
type Lister func(ctx context.Context, cloud domain.CloudName) ([]plugins.Instance, error)

// Config is what the worker needs.
type Config struct {
	Leader Leader
	List   Lister
	Clock  clock.Clock
	Logger *slog.Logger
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
	return w, w.Start("instance-poller", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	watch := w.config.Leader.Store().Watch(store.AnyProvisioning())
	defer watch.Close()
	// A claim made during a listing looks unknown once; two listings tell.
	sightedUnknown := map[plugins.InstanceID]int{}
	for {
		began := w.config.Clock.Now()
		result, err := Pass(ctx, w.config.Leader, w.config.List)
		if err != nil && ctx.Err() == nil {
			w.config.Logger.WarnContext(ctx, "could not poll instances", "error", err)
		}
		before := sightedUnknown
		sightedUnknown = map[plugins.InstanceID]int{}
		for _, instance := range result.Unknown {
			if sightedUnknown[instance.ID] = before[instance.ID] + 1; sightedUnknown[instance.ID] == 2 {
				w.config.Logger.WarnContext(ctx, "an instance bears this cluster's mark but has no record; leaving it running",
					"instance", instance.ID, "name", instance.Name)
			}
		}
		if err := loop.Pause(ctx, w.config.Clock, min(restFactor*w.config.Clock.Now().Sub(began), idleInterval), nil); err != nil {
			return err
		}
		if err := w.awaitNext(ctx, watch, began, result.Interval); err != nil {
			return err
		}
	}
}

// awaitNext waits out the interval, which a machine that changes may shorten.
func (w *Worker) awaitNext(ctx context.Context, watch *store.Watch, began time.Time, interval time.Duration) error {
	for {
		changed, _ := watch.Take()
		err := w.config.Leader.Store().View(ctx, func(r store.Reader) error {
			for _, key := range changed {
				provisioning, err := r.Provisioning(key)
				if err != nil {
					return err
				}
				attempt, _ := provisioning.Current()
				interval = min(interval, Interval(attempt))
				if attempt.Phase == domain.Joined && Interval(attempt) < idleInterval {
					// Its agent has just joined, so its addresses are there to be read.
					interval = 0
				}
			}
			return nil
		})
		left := interval - w.config.Clock.Now().Sub(began)
		if err != nil || left <= 0 {
			return err
		}
		if err := loop.Pause(ctx, w.config.Clock, left, watch.Changed()); err != nil {
			return err
		}
	}
}

// Result is what a pass found.
type Result struct {
	Unknown []plugins.Instance
	// Interval is how soon the next pass is needed.
	Interval time.Duration
}

// Pass lists each cloud that has attempts, and records the news. One cloud's
// failure does not stop the rest.
func Pass(ctx context.Context, leader Leader, list Lister) (Result, error) {
	result := Result{Interval: idleInterval}
	attempts, err := store.Read(ctx, leader.Store(), store.Reader.Attempts)
	byCloud := map[domain.CloudName][]domain.Attempt{}
	for _, attempt := range attempts {
		if attempt.Machine.ID.IsContainer() {
			continue
		}
		byCloud[attempt.Cloud] = append(byCloud[attempt.Cloud], attempt)
		result.Interval = min(result.Interval, Interval(attempt))
	}
	for cloud, attempts := range byCloud {
		listing, cancel := context.WithTimeout(ctx, listTimeout)
		listed, listErr := list(listing, cloud)
		cancel()
		if listErr != nil {
			err = errors.Join(err, fmt.Errorf("cloud %s: %w", cloud, listErr))
			continue
		}
		news, unknown := Compare(attempts, listed)
		result.Unknown = append(result.Unknown, unknown...)
		for sightings := range slices.Chunk(news, sightingsPerCommand) {
			_, recordErr := store.Do(ctx, leader, store.Sight{Sightings: sightings})
			err = errors.Join(err, recordErr)
		}
	}
	return result, err
}
