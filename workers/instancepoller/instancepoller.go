// Package instancepoller reads the state and addresses of instances, and records
// what has changed. A cloud that lists partly has its instances read in turn. Any
// other is listed whole, and between listings the few that are booting in a large
// fleet are looked up. An instance that a listing lacks is lost only once the cloud
// confirms that. The worker releases nothing.
package instancepoller

import (
	"context"
	stderrors "errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

const (
	lookupTimeout = 30 * time.Second
	// restFactor keeps a slow cloud or a large fleet from being listed much of the time.
	restFactor = 9
	// sightingsPerCommand keeps one log entry small.
	sightingsPerCommand = 200
)

// Config is what the worker needs.
type Config struct {
	// Leader reads and changes the state, for as long as this controller leads.
	Leader store.Leader
	// Lister lists the cluster's instances.
	Lister *clouds.Gate
	// Presence says which agents are down, so that their instances are read first.
	Presence presence.Reader
	// Cloud returns a cloud, to ask about single instances.
	Cloud func(ctx context.Context, name domain.CloudName) (attempt.Cloud, error)
	// Clock times the pauses between passes.
	Clock clock.Clock
	// Logger records failures, and instances that have no record.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Leader == nil:
		return errors.NotValidf("nil Leader")
	case c.Lister == nil:
		return errors.NotValidf("nil Lister")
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
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{config: config}
	return w, w.Start("instance-poller", w.run)
}

func (w *Worker) run(ctx context.Context) error {
	watch := w.config.Leader.Store().Watch(store.AnyProvisioning())
	defer watch.Close()
	// A claim made during a listing looks unknown once; two listings tell.
	sightedUnknown := map[plugins.InstanceID]int{}
	poller := Poller{Config: w.config}
	var logged string
	for {
		began := w.config.Clock.Now()
		result, err := poller.Pass(ctx)
		if err == nil {
			logged = ""
		} else if ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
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
		took, err := w.rest(ctx, began)
		if err != nil {
			return err
		}
		if err := w.awaitNext(ctx, watch, began, took, result); err != nil {
			return err
		}
	}
}

// rest follows a look at the cloud, and returns how long that took.
func (w *Worker) rest(ctx context.Context, began time.Time) (time.Duration, error) {
	took := w.config.Clock.Now().Sub(began)
	return took, loop.Pause(ctx, w.config.Clock, min(restFactor*took, idleInterval), nil)
}

// awaitNext returns when the next listing is due, which a machine that changes
// may bring forward.
func (w *Worker) awaitNext(ctx context.Context, watch *store.Watch, listed time.Time, listingTook time.Duration, last Result) error {
	eager, looked, joined := last.eager, listed, false
	for {
		changed, _ := watch.Take()
		err := w.config.Leader.Store().View(ctx, func(r store.Reader) error {
			for _, key := range changed {
				provisioning, err := r.Provisioning(key)
				if err != nil {
					return err
				}
				current, _ := provisioning.Current()
				delete(eager, key)
				if isEager(current, provisioning.Machine) {
					eager[key] = current
					// Its agent has just joined, so its addresses are there to be read.
					joined = joined || current.Phase == domain.Joined
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		now := w.config.Clock.Now()
		switch look, left := nextLook(eager, last.attempts, joined, now.Sub(listed), now.Sub(looked)); {
		case left > 0:
			err = loop.Pause(ctx, w.config.Clock, left, watch.Changed())
		case look == listAll || !w.lookUp(ctx, slices.Collect(maps.Values(eager))):
			return nil
		default:
			looked, joined = now, false
			var took time.Duration
			if took, err = w.rest(ctx, looked); took > listingTook {
				// On this cloud a listing is the cheaper.
				last.attempts = 0
			}
		}
		if err != nil {
			return err
		}
	}
}

// lookUp records what has changed of some attempts, and reports whether it found them
// all. One that is missing is left to the next pass.
func (w *Worker) lookUp(ctx context.Context, attempts []domain.Attempt) bool {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var found []plugins.Instance
	for _, of := range attempts {
		cloud, err := w.config.Cloud(ctx, of.Cloud)
		if err != nil {
			return false
		}
		held, err := cloud.Lookup(ctx, plugins.LookupRequest{Claim: of.Claim, Candidate: of.Candidate})
		if err != nil || len(held) != 1 || held[0].ID != of.Instance.ID || held[0].Mark.Claim != of.Claim {
			return false
		}
		found = append(found, held...)
	}
	updates, _ := attempt.Compare(attempts, found)
	return record(ctx, w.config.Leader, updates) == nil
}

func record(ctx context.Context, leader store.Leader, updates []domain.ObservedInstance) (err error) {
	for sightings := range slices.Chunk(updates, sightingsPerCommand) {
		_, recordErr := store.Do(ctx, leader, store.RecordInstanceStates{Sightings: sightings})
		err = stderrors.Join(err, recordErr)
	}
	return err
}
