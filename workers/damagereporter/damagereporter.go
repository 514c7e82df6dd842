// Package damagereporter makes it known that this controller's replica has been
// found damaged. It tells the cluster, for status and doctor. While the replica
// is stopped it also answers on the API port, since there may be no cluster to tell.
package damagereporter

import (
	"context"
	"log/slog"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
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
	// resync is how soon a change to the data folder's records of damage is noticed.
	resync = 5 * time.Second
)

// Config is what the worker needs.
type Config struct {
	// Agent knows of present and past damage, and has the certificate to answer with.
	Agent *agentconfig.Live
	// Controller is this machine's member id and API addresses.
	Controller *agentconfig.Controller
	// API takes the reports, at any controller.
	API musterv1connect.DamageServiceClient
	// Clock times the reports.
	Clock clock.Clock
	// Logger records the reports that fail.
	Logger *slog.Logger
}

// Validate returns an error if the config cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Agent == nil:
		return errors.NotValidf("nil Agent")
	case c.Controller == nil:
		return errors.NotValidf("nil Controller")
	case c.API == nil:
		return errors.NotValidf("nil API")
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
	config Config
}

// New starts the worker.
func New(config Config) (*Worker, error) {
	if err := config.Validate(); err != nil {
		return nil, errors.Trace(err)
	}
	w := &Worker{config: config}
	return w, w.Start("damage-reporter", func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return w.keepReporting(ctx) })
		group.Go(func() error { return w.answerWhileDamaged(ctx) })
		return group.Wait()
	})
}

func (w *Worker) keepReporting(ctx context.Context) error {
	var reported *musterv1.ReportDamageRequest
	for {
		present, changed := w.config.Agent.Damaged(w.config.Controller.Member)
		past, err := w.config.Agent.Dir().PastDamage()
		if err != nil {
			return errors.Annotate(err, "reading the records of past damage")
		}
		if report := reportOf(present, past, w.config.Clock.Now()); reported == nil || !proto.Equal(report, reported) {
			if _, err := loop.Call(ctx, callTimeout, w.config.API.ReportDamage, report); err == nil {
				reported = report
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
