package uniter

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

const (
	// A hook is reported as running after runningAfter. update-status gets longer, so that idle units write nothing.
	runningAfter, updateStatusRunningAfter = time.Second, 15 * time.Second
	// statusDelay lets a status be replaced, or its hook end, before it costs a write.
	statusDelay = 500 * time.Millisecond
	// obstacleRewrite is how long the text of an obstacle stands, as errors differ in details from one try to the next.
	obstacleRewrite = 5 * time.Minute
)

// nextSequence numbers a report from within a hook. Calls must not overlap. Counting from the time keeps
// reports ahead of those that were sent under the same hook number before a disk was rolled back.
func (w *Worker) nextSequence() uint64 {
	w.lastSequence = max(max(w.lastSequence, domain.ObstacleSequence)+1, uint64(max(w.config.Clock.Now().UnixMilli(), 0)))
	return w.lastSequence
}

func (w *Worker) sendReport(ctx context.Context, report domain.UnitReport) error {
	report.Unit = w.config.Unit
	encoded, err := storedjson.Marshal(report)
	if err == nil {
		_, err = loop.Call(ctx, callTimeout, w.config.API.ReportUnit, &musterv1.ReportUnitRequest{Report: encoded})
	}
	return err
}

// obstacle is what has been said of a run of failed steps.
type obstacle struct{ logged, reported time.Time }

// reportObstacle tells people why a step has failed. The unit's next commit clears it.
func (w *Worker) reportObstacle(ctx context.Context, p pass, cause error) {
	now, text := w.config.Clock.Now(), cause.Error()
	w.doing.Set("wait: " + text)
	if now.Sub(w.obstacle.logged) >= obstacleRewrite {
		w.obstacle.logged = now
		w.config.Logger.WarnContext(ctx, "the unit cannot go on; trying again", "error", cause)
		// Most failures pass by the next try, and are not worth a write.
		return
	}
	passing := apierror.Unanswered(cause) && p.Unit.Obstacle == "" && now.Sub(w.obstacle.logged) < callTimeout || errors.Is(cause, errLeadUnconfirmed)
	if passing || p.Unit.Obstacle == text || now.Sub(w.obstacle.reported) < obstacleRewrite {
		return
	}
	// The incarnation is the assignment's, since the record may be what cannot be read.
	number := domain.ReportNumber{Hook: w.record.NextNumber(p.View), Sequence: domain.ObstacleSequence}
	report := domain.UnitReport{Incarnation: p.Unit.Incarnation, Number: number, Obstacle: text}
	if w.sendReport(ctx, report) == nil {
		w.obstacle.reported = now
	}
}

// reporter tells the controllers what happens inside one hook or command.
type reporter struct {
	worker *Worker
	// base has what all the hook's reports share.
	base       domain.UnitReport
	wake       notify.Signal
	cancel     context.CancelFunc
	background sync.WaitGroup

	// sending keeps reports in order, and guards the next two fields.
	sending sync.Mutex
	// sent is set before the first report leaves, since one that gets no answer may still land.
	sent bool
	// shown is what the controllers have, or nil while that is in doubt.
	shown *news

	mu     sync.Mutex
	latest news
}

// news is what reports say. The workload's fields are nil until the hook sets them.
type news struct {
	running *domain.RunningHook
	status  *domain.WorkloadStatus
	version *string
}

// adds reports whether there is anything in n that shown lacks.
func (n news) adds(shown news) bool {
	return n.running != shown.running || n.status != nil && !n.status.Same(shown.status) || n.version != nil && *n.version != *shown.version
}

// startReporter begins to report on what the record has just begun.
func (w *Worker) startReporter(ctx context.Context, p pass) *reporter {
	r := &reporter{
		worker: w, wake: notify.NewSignal(), shown: &news{status: p.Unit.Workload, version: &p.Unit.WorkloadVersion},
		base: domain.UnitReport{Incarnation: w.record.Incarnation, Number: domain.ReportNumber{Hook: w.record.Number}},
	}
	var running *domain.RunningHook
	if attempt := w.record.Attempt; w.record.Running == unitstate.RunningHook {
		running = &attempt.RunningHook
	}
	ctx, r.cancel = context.WithCancel(ctx)
	r.background.Go(func() { r.run(ctx, running) })
	return r
}

func (r *reporter) run(ctx context.Context, running *domain.RunningHook) {
	clock := r.worker.config.Clock
	var slow <-chan time.Time
	if running != nil {
		after := runningAfter
		if running.Hook.Kind == domain.UpdateStatus {
			after = updateStatusRunningAfter
		}
		timer := clock.NewTimer(after)
		defer timer.Stop()
		slow = timer.Chan()
	}
	for {
		select {
		case <-slow:
			r.mu.Lock()
			r.latest.running = running
			r.mu.Unlock()
		case <-r.wake:
			if loop.Pause(ctx, clock, statusDelay, nil) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
		// What is refused here is in the commit too, which deals with it.
		_ = r.worker.untilAnswered(ctx, func() error { return r.send(ctx, domain.UnitChanges{}) })
	}
}

func (r *reporter) setWorkload(status *domain.WorkloadStatus, version *string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest.status, r.latest.version = cmp.Or(status, r.latest.status), cmp.Or(version, r.latest.version)
	r.wake.Notify()
}

func (r *reporter) current() news {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.latest
}

// send reports the latest news with a leader's changes, unless there is nothing in either.
func (r *reporter) send(ctx context.Context, leader domain.UnitChanges) error {
	r.sending.Lock()
	defer r.sending.Unlock()
	latest, before := r.current(), r.shown
	if leader.LeaderEpoch == 0 && before != nil && !latest.adds(*before) {
		return nil
	}
	report := r.base
	report.Number.Sequence, report.Running, report.Changes = r.worker.nextSequence(), latest.running, leader
	report.Changes.Workload, report.Changes.WorkloadVersion = latest.status, latest.version
	r.sent, r.shown = true, nil
	err := r.worker.sendReport(ctx, report)
	if err == nil && before != nil {
		r.shown = &news{running: latest.running, status: cmp.Or(latest.status, before.status), version: cmp.Or(latest.version, before.version)}
	}
	return err
}

// stop ends the reports, and tells the outcome what came of them.
func (r *reporter) stop(outcome *unitstate.Outcome) {
	r.cancel()
	r.background.Wait()
	r.sending.Lock()
	defer r.sending.Unlock()
	outcome.Reported = r.sent
	if !r.sent && !(news{status: outcome.Changes.Workload, version: outcome.Changes.WorkloadVersion}).adds(*r.shown) {
		// The hook has put its status back as it was, before any report could show another.
		outcome.Changes.Workload, outcome.Changes.WorkloadVersion = nil, nil
	}
}
