// Package presence relays to the leader which agents are attached to this
// controller, and keeps the table of all of them while it leads. None of this
// goes through the log.
package presence

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/loop"
	"github.com/muster-ha/muster/internal/notify"
	"github.com/muster-ha/muster/internal/presence"
	"github.com/muster-ha/muster/internal/replica"
)

const (
	reportMethod replica.Method[presence.Report, bool]      = "/muster.peer/ReportPresence"
	rollMethod   replica.Method[rollRequest, presence.Roll] = "/muster.peer/Presence"

	relayTimeout = 5 * time.Second
)

type rollRequest struct {
	Model domain.ModelUUID   `json:"model"`
	IDs   []domain.MachineID `json:"ids,omitempty"`
}

// Config is what the worker needs.
type Config struct {
	Replica *replica.Replica
	Clock   clock.Clock
	Logger  *slog.Logger
}

// Worker runs on every controller.
type Worker struct {
	loop.Worker
	config Config
	news   notify.Bell

	mu sync.Mutex
	// streams counts each agent's open streams, which overlap when it reconnects.
	streams map[domain.MachineKey]int
	unsent  map[domain.MachineKey]struct{}
	// relayed closes once what is now unsent has been tried.
	relayed chan struct{}

	tableMu sync.Mutex
	term    *replica.Leadership
	table   *presence.Table
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := loop.Validate(config); err != nil {
		return nil, err
	}
	w := &Worker{
		config: config, news: notify.NewBell(), relayed: make(chan struct{}),
		streams: map[domain.MachineKey]int{}, unsent: map[domain.MachineKey]struct{}{},
	}
	return w, w.Start("presence", w.run)
}

// Attach counts an agent as present until detach is called. It waits for the
// leader to be told, so that a machine never starts and is at once shown down.
func (w *Worker) Attach(ctx context.Context, agent domain.MachineKey) (detach func()) {
	select {
	case <-w.count(agent, 1):
	case <-ctx.Done():
	}
	return func() { w.count(agent, -1) }
}

func (w *Worker) count(agent domain.MachineKey, delta int) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.streams[agent] += delta; w.streams[agent] == 0 {
		delete(w.streams, agent)
	}
	w.unsent[agent] = struct{}{}
	w.news.Ring()
	return w.relayed
}

// Roll asks the leader about some of a model's agents, or all if none is named.
func (w *Worker) Roll(ctx context.Context, model domain.ModelUUID, ids []domain.MachineID) (presence.Roll, error) {
	return replica.CallLeader(ctx, w.config.Replica, rollMethod, rollRequest{Model: model, IDs: ids})
}

// Attached counts the agents whose streams are on this controller.
func (w *Worker) Attached() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.streams)
}

// Report implements dependency.Reporter.
func (w *Worker) Report() map[string]any { return map[string]any{"attached": w.Attached()} }

func (w *Worker) run(ctx context.Context) error {
	defer replica.Serve(w.config.Replica, reportMethod, func(_ context.Context, from domain.MemberID, report presence.Report) (taken bool, err error) {
		err = w.withTable(func(table *presence.Table, now time.Time) { taken = table.Take(from, report, now) })
		return taken, err
	})()
	defer replica.Serve(w.config.Replica, rollMethod, func(_ context.Context, _ domain.MemberID, request rollRequest) (roll presence.Roll, err error) {
		err = w.withTable(func(table *presence.Table, now time.Time) { roll = table.Roll(request.Model, request.IDs, now) })
		return roll, err
	})()

	next := presence.Report{Run: rand.Text(), Whole: true}
	for {
		next.Sequence++
		report, relayed := w.gather(next)
		taken, err := w.relay(ctx, report)
		next.Whole = !taken
		if err == nil && !taken {
			// Those who wait on this report wait on the whole one.
			next.Sequence++
			report, relayedToo := w.gather(next)
			taken, err = w.relay(ctx, report)
			next.Whole = !taken
			close(relayedToo)
		}
		close(relayed)
		if err != nil {
			w.config.Logger.DebugContext(ctx, "could not relay presence", "error", err)
		}
		_ = w.withTable((*presence.Table).Prune)
		if err := loop.Pause(ctx, w.config.Clock, presence.ReportInterval, w.news); err != nil {
			return err
		}
	}
}

func (w *Worker) relay(ctx context.Context, report presence.Report) (taken bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, relayTimeout)
	defer cancel()
	return replica.CallLeader(ctx, w.config.Replica, reportMethod, report)
}

// gather fills a report in, and returns the channel that its senders wait on.
func (w *Worker) gather(report presence.Report) (presence.Report, chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if report.Whole {
		report.Up = slices.Collect(maps.Keys(w.streams))
	} else {
		for agent := range w.unsent {
			if w.streams[agent] > 0 {
				report.Up = append(report.Up, agent)
			} else {
				report.Down = append(report.Down, agent)
			}
		}
	}
	relayed := w.relayed
	w.unsent, w.relayed = map[domain.MachineKey]struct{}{}, make(chan struct{})
	return report, relayed
}

// withTable uses this term's table, or fails if this controller does not lead.
func (w *Worker) withTable(use func(*presence.Table, time.Time)) error {
	w.tableMu.Lock()
	defer w.tableMu.Unlock()
	now := w.config.Clock.Now()
	if term, _ := w.config.Replica.Leadership(); term != w.term {
		w.term, w.table = term, presence.NewTable(now)
	}
	if w.term == nil {
		return errors.New("this controller does not lead")
	}
	use(w.table, now)
	return nil
}
