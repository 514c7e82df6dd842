// Package containerreaper keeps removals from waiting for ever on a host that
// cannot release its containers: one that is down, or whose LXD is broken.
package containerreaper

import (
	"context"
	stderrors "errors"
	"log/slog"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// resync notices an agent going down, which raises no event.
	resync      = time.Second
	passTimeout = time.Minute
	// patience is how long a forced removal waits for a host that is up.
	patience = time.Minute
)

// Leader is one term of leading.
type Leader interface {
	store.Proposer
	Store() *store.Store
}

// Presence tells which agents are down.
type Presence interface {
	Roll(ctx context.Context, model domain.ModelUUID, ids []domain.MachineID) (presence.Roll, error)
}

// Config is what the worker needs.
type Config struct {
	Leader   Leader
	Presence Presence
	Clock    clock.Clock
	Logger   *slog.Logger
}

// Worker runs on the leader.
type Worker struct {
	loop.Worker
	sweeper Sweeper
}

// Sweeper makes the worker's passes.
type Sweeper struct {
	Config
	// since is when this term first saw each clearance.
	since map[store.Clearance]time.Time
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
	}
	w := &Worker{sweeper: Sweeper{Config: config}}
	return w, w.Start("container-reaper", w.run)
}

// givesUp decides whether to stop waiting for a host's agent.
func givesUp(clearance store.Clearance, hostDown bool, waited time.Duration) bool {
	return hostDown || clearance.Forced && waited >= patience
}

func (w *Worker) run(ctx context.Context) error {
	for {
		if err := w.sweeper.Pass(ctx); err != nil && ctx.Err() == nil {
			w.sweeper.Logger.InfoContext(ctx, "will sweep again", "error", err)
		}
		if err := loop.Pause(ctx, w.sweeper.Clock, resync, nil); err != nil {
			return err
		}
	}
}

// Pass gives up on each host that is not to be waited for any longer.
func (s *Sweeper) Pass(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	clearances, err := store.Read(ctx, s.Leader.Store(), store.Reader.Clearances)
	if err != nil {
		return err
	}
	now, before := s.Clock.Now(), s.since
	s.since = map[store.Clearance]time.Time{}
	for _, clearance := range clearances {
		since, seen := before[clearance]
		if !seen {
			since = now
		}
		s.since[clearance] = since
		err = stderrors.Join(err, s.sweep(ctx, clearance, now.Sub(since)))
	}
	return err
}

func (s *Sweeper) sweep(ctx context.Context, clearance store.Clearance, waited time.Duration) error {
	host := clearance.Host
	roll, err := s.Presence.Roll(ctx, host.Model, []domain.MachineID{host.ID})
	if err != nil || !givesUp(clearance, roll.Of(host.ID) == presence.Absent, waited) {
		return err
	}
	s.Logger.WarnContext(ctx, "no longer waiting for a host to release its containers", "machine", host.ID)
	_, err = store.Do(ctx, s.Leader, store.GiveUpContainers{Host: host})
	return err
}
