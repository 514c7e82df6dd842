// Package presence relays to the leader which agents are attached to this
// controller, and keeps the table of all of them while it leads. None of this
// goes through the log.
package presence

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/controller/logstore"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	reportMethod   peer.Method[presence.Report, presence.Reply] = "/muster.peer/ReportPresence"
	snapshotMethod peer.Method[snapshotRequest, snapshotReply]  = "/muster.peer/Presence"

	relayTimeout = 5 * time.Second
)

type snapshotRequest struct {
	Model domain.ModelUUID   `json:"model"`
	IDs   []domain.MachineID `json:"ids,omitempty"`
	// NewsAfter asks for news in place of a snapshot. A leader of release 0.1.0 answers
	// without any, whereas a method that it lacked would look like a passing failure.
	NewsAfter *presence.Cursor `json:"news-after,omitempty"`
}

type snapshotReply struct {
	presence.Snapshot
	News *presence.News `json:"news,omitempty"`
}

// Config is what the worker needs.
type Config struct {
	// Replica carries the reports to the leader, and says when this controller leads.
	Replica *replica.Replica
	// Clock times the reports, and how long each agent has been away.
	Clock clock.Clock
	// Logger records the reports that fail.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Replica == nil:
		return errors.NotValidf("nil Replica")
	case c.Clock == nil:
		return errors.NotValidf("nil Clock")
	case c.Logger == nil:
		return errors.NotValidf("nil Logger")
	}
	return nil
}

// Worker runs on every controller.
type Worker struct {
	loop.Worker
	config  Config
	streams *streams
	// term is nil unless this controller leads.
	term notify.Value[*term]
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{config: config, streams: newStreams(config.Clock)}
	return w, w.Start("presence", w.run)
}

// Attach asks the leader to let an agent attach, and counts it as present if
// so. A machine thus never starts and is at once shown down.
func (w *Worker) Attach(ctx context.Context, request presence.Claim) (presence.Admission, error) {
	return w.streams.open(ctx, request)
}

// Snapshot asks the leader about some of a model's agents, or all if none is named.
func (w *Worker) Snapshot(ctx context.Context, model domain.ModelUUID, ids []domain.MachineID) (presence.Snapshot, error) {
	reply, err := peer.CallLeader(ctx, w.config.Replica.Peers(), snapshotMethod, snapshotRequest{Model: model, IDs: ids})
	return reply.Snapshot, err
}

// News asks the leader what has changed since an earlier answer.
func (w *Worker) News(ctx context.Context, after presence.Cursor) (presence.News, error) {
	reply, err := peer.CallLeader(ctx, w.config.Replica.Peers(), snapshotMethod, snapshotRequest{NewsAfter: &after})
	switch {
	case err != nil:
		return presence.News{}, err
	case reply.News == nil:
		return presence.News{}, presence.ErrNoNews
	default:
		return *reply.News, nil
	}
}

// LastKnown is for when there is no leader to ask. It returns what this controller's
// log store holds, and nothing if that cannot be read.
func (w *Worker) LastKnown(ctx context.Context, model domain.ModelUUID) presence.Snapshot {
	ctx, cancel := context.WithTimeout(ctx, logStoreTimeout)
	defer cancel()
	latest, _ := peer.Call(ctx, w.config.Replica.Peers(), w.config.Replica.Member(), logstore.LatestMethod, struct{}{})
	return presence.SnapshotFrom(model, latest)
}

// Attached counts the agents whose streams are on this controller.
func (w *Worker) Attached() int { return w.streams.count() }

// Report implements dependency.Reporter.
func (w *Worker) Report() map[string]any { return map[string]any{"attached": w.Attached()} }

func (w *Worker) run(ctx context.Context) error {
	defer peer.Serve(w.config.Replica.Peers(), reportMethod, func(ctx context.Context, from domain.MemberID, report presence.Report) (presence.Reply, error) {
		term, err := w.currentTerm(ctx)
		if err != nil {
			return presence.Reply{}, err
		}
		return term.answer(from, report), nil
	})()
	defer peer.Serve(w.config.Replica.Peers(), snapshotMethod, func(ctx context.Context, _ domain.MemberID, request snapshotRequest) (reply snapshotReply, _ error) {
		term, err := w.currentTerm(ctx)
		switch {
		case err != nil:
		case request.NewsAfter != nil:
			reply.News, err = term.news(ctx, *request.NewsAfter)
		default:
			reply.Snapshot, err = term.snapshot(ctx, request)
		}
		return reply, err
	})()
	var leading sync.WaitGroup
	defer leading.Wait()
	leading.Go(func() { w.followTerms(ctx) })

	next := presence.Report{Run: rand.Text(), Whole: true, Detailed: true}
	for {
		next.Sequence++
		report, requesters := w.streams.gather(next)
		reply, err := w.relay(ctx, report)
		next.Whole = !reply.Taken
		if err == nil && !reply.Taken && !report.Whole {
			// The requests go again at once, with the whole report.
			continue
		}
		if err != nil {
			w.config.Logger.DebugContext(ctx, "could not relay presence", "error", err)
		}
		w.streams.settle(requesters, reply)
		if err := loop.Pause(ctx, w.config.Clock, presence.ReportInterval, w.streams.changed); err != nil {
			return err
		}
	}
}

func (w *Worker) relay(ctx context.Context, report presence.Report) (presence.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, relayTimeout)
	defer cancel()
	return peer.CallLeader(ctx, w.config.Replica.Peers(), reportMethod, report)
}
