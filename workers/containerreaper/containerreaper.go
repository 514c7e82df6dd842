// Package containerreaper keeps removals from waiting for ever on a host that
// cannot release its containers: one that is down, or whose LXD is broken.
package containerreaper

import (
	"context"
	stderrors "errors"
	"log/slog"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// resync notices an agent going down, which raises no event.
	resync      = time.Second
	passTimeout = time.Minute
	// forcedTimeout is how long a forced removal waits for a host that is up.
	forcedTimeout = time.Minute
)

// Config is what the worker needs.
type Config struct {
	// Leader reads and changes the state, for as long as this controller leads.
	Leader store.Leader
	// Presence says which hosts have an agent that is down.
	Presence presence.Reader
	// Clock times the passes, and how long a forced removal has waited.
	Clock clock.Clock
	// Logger records each host that is given up on.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Leader == nil:
		return errors.NotValidf("nil Leader")
	case c.Presence == nil:
		return errors.NotValidf("nil Presence")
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
	sweeper Sweeper
}

// Sweeper makes the worker's passes.
type Sweeper struct {
	Config
	// since is when this leader first saw that each host had containers to release.
	since map[store.PendingRelease]time.Time
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{sweeper: Sweeper{Config: config}}
	return w, w.Start("container-reaper", w.run)
}

// givesUp decides whether to stop waiting for a host's agent.
func givesUp(release store.PendingRelease, hostDown bool, waited time.Duration) bool {
	return hostDown || release.Forced && waited >= forcedTimeout
}

func (w *Worker) run(ctx context.Context) error {
	for {
		if err := w.sweeper.Pass(ctx); err != nil && ctx.Err() == nil {
			w.sweeper.Logger.InfoContext(ctx, "could not check the hosts of dying containers; trying again", "error", err)
		}
		if err := loop.Pause(ctx, w.sweeper.Clock, resync, nil); err != nil {
			return err
		}
	}
}

// Pass gives up on each host that is down, or has kept a forced removal waiting too long.
func (s *Sweeper) Pass(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	pending, err := store.Read(ctx, s.Leader.Store(), store.Reader.PendingReleases)
	if err != nil {
		return err
	}
	now, before := s.Clock.Now(), s.since
	s.since = map[store.PendingRelease]time.Time{}
	for _, release := range pending {
		since, seen := before[release]
		if !seen {
			since = now
		}
		s.since[release] = since
		err = stderrors.Join(err, s.sweep(ctx, release, now.Sub(since)))
	}
	return err
}

func (s *Sweeper) sweep(ctx context.Context, release store.PendingRelease, waited time.Duration) error {
	host := release.Host
	snapshot, err := s.Presence.Snapshot(ctx, host.Model, []domain.MachineID{host.ID})
	if err != nil || !givesUp(release, snapshot.Of(host.ID) == presence.Absent, waited) {
		return err
	}
	s.Logger.WarnContext(ctx, "no longer waiting for a host to release its containers", "machine", host.ID)
	_, err = store.Do(ctx, s.Leader, store.GiveUpContainers{Host: host})
	return err
}
