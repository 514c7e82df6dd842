// Package damagereporter makes it known that this controller's replica has been
// found damaged. It tells the cluster, for status and doctor. While the replica
// is stopped it also answers on the API port, since there may be no cluster to tell.
package damagereporter

import (
	"context"
	"log/slog"
	"time"

	"github.com/juju/clock"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

const (
	callTimeout = time.Minute
	// resync is how soon a note that was written or deleted is noticed.
	resync = 5 * time.Second
)

// Config is what the worker needs.
type Config struct {
	Agent      *agentconfig.Live
	Controller *agentconfig.Controller
	API        musterv1connect.DamageServiceClient
	Clock      clock.Clock
	Logger     *slog.Logger
}

// Worker runs on every controller.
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
	return w, w.Start("damage-reporter", func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return w.keepClusterTold(ctx) })
		group.Go(func() error { return w.answerWhileDamaged(ctx) })
		return group.Wait()
	})
}

func (w *Worker) keepClusterTold(ctx context.Context) error {
	var told *musterv1.ReportDamageRequest
	for {
		present, changed := w.config.Agent.Damaged(w.config.Controller.Member)
		past, err := w.config.Agent.Dir().PastDamage()
		if err != nil {
			return err
		}
		if report := reportOf(present, past, w.config.Clock.Now()); told == nil || !proto.Equal(report, told) {
			if err := w.tell(ctx, report); err == nil {
				told = report
			} else {
				// There may be no quorum, or the cluster may be at format 1.
				w.config.Logger.DebugContext(ctx, "could not report on the replica", "error", err)
			}
		}
		if err := loop.Pause(ctx, w.config.Clock, resync, changed); err != nil {
			return err
		}
	}
}

func (w *Worker) tell(ctx context.Context, report *musterv1.ReportDamageRequest) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := w.config.API.ReportDamage(ctx, report)
	return err
}

// reportOf returns the latest damage. One that the machine is about to rejoin
// from is reported once it has, with the folder.
func reportOf(present *domain.Damage, past []domain.Damage, now time.Time) *musterv1.ReportDamageRequest {
	if len(past) == 0 {
		return &musterv1.ReportDamageRequest{}
	}
	latest := past[len(past)-1]
	if present != nil && present.At.After(latest.At) && !domain.MayRejoin(past, now) {
		latest = *present
	}
	return &musterv1.ReportDamageRequest{Damage: &musterv1.Damage{
		Reason: latest.Reason, At: timestamppb.New(latest.At), Outcome: string(latest.Outcome), Folder: latest.Folder,
	}}
}
