package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-ha/muster/internal/cloudgate"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/loop"
	"github.com/muster-ha/muster/internal/store"
	"github.com/muster-ha/muster/plugins"
)

const (
	listTimeout = 2 * time.Minute
	// retryInterval follows a pass that failed.
	retryInterval = 5 * time.Second
	// recheckInterval catches a mark that was unreadable, or that landed late.
	recheckInterval = time.Minute
)

// keepMarks runs passes until ctx ends. A first generation has nothing to supersede.
func (w *Worker) keepMarks(ctx context.Context, config Config) error {
	for w.Gate.Cluster.Generation > 1 && w.Gate.Fenced() == nil {
		interval := recheckInterval
		if err := Pass(ctx, config.Leader, w.Gate); err != nil && ctx.Err() == nil {
			config.Logger.WarnContext(ctx, "could not mark every instance with the new generation", "error", err)
			interval = retryInterval
		}
		if err := loop.Pause(ctx, config.Clock, interval, nil); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}

// Pass brings the marks of all recorded instances up to the gate's generation,
// and records what a restore has left the records without: the instances of machines
// that have only their claim, and orders to keep an instance.
func Pass(ctx context.Context, leader Leader, gate *cloudgate.Gate) error {
	attempts, err := store.Read(ctx, leader.Store(), store.Reader.Attempts)
	if err != nil {
		return err
	}
	clouds, err := store.Read(ctx, leader.Store(), store.Reader.Clouds)
	for _, cloud := range clouds {
		if passErr := passCloud(ctx, leader, gate, cloud.Name, attempts); passErr != nil {
			err = errors.Join(err, fmt.Errorf("cloud %s: %w", cloud.Name, passErr))
		}
	}
	return err
}

func passCloud(ctx context.Context, leader Leader, gate *cloudgate.Gate, cloud domain.CloudName, attempts []domain.Attempt) error {
	listing, cancel := context.WithTimeout(ctx, listTimeout)
	listed, err := gate.List(listing, cloud)
	cancel()
	if err != nil {
		return err
	}
	err = errors.Join(noteKept(ctx, leader, listed), gate.Remark(ctx, cloud, attempts, listed))
	nameless := map[plugins.Claim]bool{}
	for _, attempt := range attempts {
		nameless[attempt.Claim] = attempt.Phase == domain.Joined && attempt.Instance.ID == ""
	}
	for _, instance := range listed {
		if nameless[instance.Mark.Claim] {
			_, recordErr := store.Do(ctx, leader, store.Identify{Claim: instance.Mark.Claim, Instance: instance})
			err = errors.Join(err, recordErr)
		}
	}
	return err
}
