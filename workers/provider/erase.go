package provider

import (
	"context"
	stderrors "errors"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

const eraseOrderTimeout = time.Minute

// keepEraseOrders tells the clouds, once in each term, to erase each controller's
// disks on release. The order is kept in the cloud because kill-controller has
// nothing else to go by.
func (w *Worker) keepEraseOrders(ctx context.Context, config Config) {
	watch := config.Leader.Store().Watch(store.Controllers())
	defer watch.Close()
	ordered := map[plugins.Claim]bool{}
	var logged string
	retries := backoff.Policy{First: retryInterval, Limit: recheckInterval}.Start(config.Clock)
	for w.Gate.Fenced() == nil {
		interval, wake := recheckInterval, watch.Changed()
		if err := w.orderErases(ctx, config.Leader, ordered); err == nil {
			retries.Reset()
		} else if ctx.Err() == nil {
			// A node that is locked in MAAS refuses for as long as it is locked.
			if err.Error() != logged {
				logged = err.Error()
				config.Logger.WarnContext(ctx, "could not ask the cloud to erase every controller's disks on release", "error", err)
			}
			interval, wake = retries.Next(), nil
		}
		if loop.Pause(ctx, config.Clock, interval, wake) != nil {
			return
		}
	}
}

func (w *Worker) orderErases(ctx context.Context, leader Leader, ordered map[plugins.Claim]bool) error {
	controllers, err := store.Read(ctx, leader.Store(), store.Reader.Controllers)
	for _, controller := range controllers.Machines {
		of := controller.Attempt
		if ordered[of.Claim] || !returnsToPool(of) {
			continue
		}
		if orderErr := w.orderErase(ctx, of); orderErr != nil {
			err = stderrors.Join(err, errors.Annotatef(orderErr, "%s", of.NodeName()))
			continue
		}
		ordered[of.Claim] = true
	}
	return err
}

// returnsToPool reports whether an attempt runs on an instance that a release would give back to its cloud.
func returnsToPool(of domain.Attempt) bool {
	return of.Phase == domain.Joined && of.Instance.ID != "" && !of.Lost && of.Tenure == plugins.Acquired && !of.Machine.ID.IsContainer()
}

func (w *Worker) orderErase(ctx context.Context, of domain.Attempt) error {
	ctx, cancel := context.WithTimeout(ctx, eraseOrderTimeout)
	defer cancel()
	cloud, err := w.Gate.Open(ctx, of.Cloud)
	if err != nil {
		return err
	}
	if info, err := cloud.Info(ctx); err != nil || !info.Abilities.Erase {
		return err
	}
	if err := cloud.EraseOnRelease(ctx, of.Instance.ID, w.Gate.Cluster.Mark(of)); plugins.KindOf(err) != plugins.NotFound {
		return err
	}
	return nil
}
