package instancepoller

import (
	"context"
	stderrors "errors"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// askTimeout bounds the reading of some instances, and the questions about those that are missing.
const askTimeout = 2 * time.Minute

// Result is what a pass found.
type Result struct {
	// Unknown are only ever from a cloud that is listed whole.
	Unknown []plugins.Instance
	// Unread counts the instances that were left for a later pass.
	Unread int

	// attempts counts those in the clouds that are listed whole.
	attempts int
	// eager holds the attempts that cannot wait for the idle interval.
	eager map[domain.MachineKey]domain.Attempt
}

// Poller makes the passes of one term. It does not use the Config's Logger.
type Poller struct {
	Config
	clouds map[domain.CloudName]*cloudPoll
}

// cloudPoll is what is remembered of one cloud between passes.
type cloudPoll struct {
	*Config
	name       domain.CloudName
	missing    attempt.Missing
	roundRobin roundRobin
	backoff    clouds.ListingBackoff
}

// Pass reads each cloud that has attempts, and records what has changed. One cloud's
// failure does not stop the rest.
func (p *Poller) Pass(ctx context.Context) (Result, error) {
	result := Result{eager: map[domain.MachineKey]domain.Attempt{}}
	records, err := store.Read(ctx, p.Leader.Store(), result.readRecords)
	byCloud := map[domain.CloudName][]domain.Attempt{}
	for _, of := range records.Attempts {
		if of.Machine.ID.IsContainer() {
			continue
		}
		if len(byCloud) == 0 {
			// Nearly all are in one cloud.
			byCloud[of.Cloud] = make([]domain.Attempt, 0, len(records.Attempts))
		}
		byCloud[of.Cloud] = append(byCloud[of.Cloud], of)
	}
	if p.clouds == nil {
		p.clouds = map[domain.CloudName]*cloudPoll{}
	}
	for name, attempts := range byCloud {
		if p.clouds[name] == nil {
			p.clouds[name] = &cloudPoll{Config: &p.Config, name: name}
		}
		updates, cloudErr := p.clouds[name].poll(ctx, attempts, records.Sentinels(name), &result)
		if cloudErr != nil {
			err = stderrors.Join(err, errors.Annotatef(cloudErr, "cloud %s", name))
		}
		err = stderrors.Join(err, record(ctx, p.Leader, updates))
	}
	return result, err
}

// readRecords also notes the eager attempts.
func (result *Result) readRecords(r store.Reader) (clouds.Records, error) {
	records, err := clouds.ReadRecords(r)
	if err != nil {
		return records, err
	}
	for _, of := range records.Attempts {
		if Interval(of) >= idleInterval {
			continue
		}
		provisioning, err := r.Provisioning(of.Machine)
		if err != nil {
			return records, err
		}
		if isEager(of, provisioning.Machine) {
			result.eager[of.Machine] = of
		}
	}
	return records, nil
}

// poll returns what it has learnt of the cloud, even with an error.
func (c *cloudPoll) poll(ctx context.Context, attempts, sentinels []domain.Attempt, result *Result) ([]domain.ObservedInstance, error) {
	began := c.Clock.Now()
	if err := c.backoff.Err(began); err != nil {
		return nil, err
	}
	updates, err := c.list(ctx, attempts, sentinels, result)
	if c.backoff.Observe(err, began, c.Clock.Now()); err != nil {
		c.missing.ListingFailed()
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	open := func() (attempt.Cloud, error) { return c.Cloud(ctx, c.name) }
	return c.missing.Confirm(ctx, open, c.Clock, attempts, updates)
}

// list returns how a listing differs from the records.
func (c *cloudPoll) list(ctx context.Context, attempts, sentinels []domain.Attempt, result *Result) ([]domain.ObservedInstance, error) {
	briefly, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if partly, err := c.Lister.ListsPartly(briefly, c.name); err != nil {
		return nil, err
	} else if partly {
		return c.listBatch(briefly, attempts, sentinels, result)
	}
	result.attempts += len(attempts)
	ctx, cancel = context.WithTimeout(ctx, pluginhost.ListTimeout)
	defer cancel()
	listed, err := c.Lister.List(ctx, c.name)
	if err != nil {
		return nil, err
	}
	updates, unknown := attempt.Compare(attempts, listed)
	result.Unknown = append(result.Unknown, unknown...)
	return updates, nil
}

func (c *cloudPoll) listBatch(ctx context.Context, attempts, sentinels []domain.Attempt, result *Result) ([]domain.ObservedInstance, error) {
	c.roundRobin.keepOnly(attempts)
	chosen := c.roundRobin.next(attempts, sentinels, result.eager, c.agentsDown(ctx), c.Clock.Now())
	began := c.Clock.Now()
	listed, err := c.Lister.ListOnly(ctx, c.name, clouds.InstanceIDs(chosen.attempts()))
	if err != nil {
		return nil, err
	}
	c.roundRobin.done(chosen, len(listed), began, c.Clock.Now().Sub(began))
	result.Unread += chosen.unread
	updates, _ := attempt.Compare(chosen.attempts(), listed)
	return updates, nil
}

// agentsDown returns a test that takes each model's presence snapshot at most once. One
// that cannot be taken only costs its machines their place at the front.
func (c *cloudPoll) agentsDown(ctx context.Context) func(domain.MachineKey) bool {
	snapshots := map[domain.ModelUUID]presence.Snapshot{}
	return func(machine domain.MachineKey) bool {
		snapshot, taken := snapshots[machine.Model]
		if !taken {
			snapshot, _ = c.Presence.Snapshot(ctx, machine.Model, nil)
			snapshots[machine.Model] = snapshot
		}
		return snapshot.Of(machine.ID).Down()
	}
}
