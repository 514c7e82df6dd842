package fence

import (
	"cmp"
	"context"
	stderrors "errors"
	"slices"
	"sync"
	"time"

	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

const (
	// cloudTimeout is the longest that a change waits for the cloud after a gap.
	cloudTimeout   = 10 * time.Second
	witnessTimeout = 2*time.Minute + pluginhost.ListTimeout
	// These multiply the time that a listing of every instance took, to give the least pause after it.
	listingFactor, failedListingFactor = 60, 4
)

// witnessPauses come before each question whether a restore has released its instance.
var witnessPauses = backoff.Policy{First: 5 * time.Second, Limit: 2 * time.Minute}

// Saw records any newer generation in a listing of the cluster's instances.
// Only a generation that has started marks the instances that are on record.
func (f *Fence) Saw(ctx context.Context, cloud domain.CloudName, listed []plugins.Instance) {
	for _, instance := range listed {
		known, _ := f.Known()
		alreadyCertain := known.Final() && instance.Mark.Generation <= known.Generation
		if instance.Mark.Generation <= f.own || alreadyCertain {
			continue
		}
		evidence := domain.Supersession{Generation: instance.Mark.Generation}
		_, err := store.Read(ctx, f.config.Replica.Store(), func(r store.Reader) (domain.Attempt, error) { return r.Attempt(instance.Mark.Claim) })
		if err != nil {
			evidence.Witness = domain.Witness{Cloud: cloud, Instance: instance.ID, Name: cmp.Or(instance.Name, string(instance.ID)), Claim: instance.Mark.Claim}
		}
		f.learn(evidence)
	}
}

func (f *Fence) newPool() *clouds.Pool {
	return &clouds.Pool{Store: f.config.Replica.Store(), Blobs: f.config.Agent.Dir().Blobs(), Clock: f.config.Clock, Logger: f.config.Logger}
}

// askClouds reads the sentinels in the clouds that the controllers are in, where a
// new generation leaves its first mark.
func (f *Fence) askClouds(ctx context.Context) {
	controllers, err := store.Read(ctx, f.config.Replica.Store(), store.Reader.Controllers)
	if err != nil {
		return
	}
	clouds := map[domain.CloudName]bool{}
	for _, machine := range controllers.Machines {
		clouds[machine.Cloud] = true
	}
	ctx, cancel := context.WithTimeout(ctx, cloudTimeout)
	defer cancel()
	pool := f.newPool()
	defer pool.Close()
	var listings sync.WaitGroup
	for cloud := range clouds {
		listings.Go(func() {
			listed, err := f.listSentinels(ctx, pool, cloud)
			if err == nil && len(listed) == 0 {
				err = f.inspectControllers(ctx, pool, cloud, controllers)
			}
			if err != nil {
				f.config.Logger.InfoContext(ctx, "could not ask the cloud whether the cluster has been restored elsewhere", "cloud", cloud, "error", err)
			}
		})
	}
	listings.Wait()
}

// inspectControllers stands in for a listing that lacks even the controllers.
func (f *Fence) inspectControllers(ctx context.Context, pool *clouds.Pool, cloud domain.CloudName, controllers domain.Controllers) error {
	host, err := pool.Get(ctx, cloud)
	if err != nil {
		return err
	}
	for _, machine := range controllers.Machines {
		if of := machine.Attempt; of.Cloud == cloud && of.Instance.ID != "" {
			instance, inspectErr := host.Inspect(ctx, of.Instance.ID, of.Claim)
			f.Saw(ctx, cloud, []plugins.Instance{instance})
			err = stderrors.Join(err, inspectErr)
		}
	}
	return err
}

// listSentinels lists every instance of a cloud that does not list partly.
func (f *Fence) listSentinels(ctx context.Context, pool *clouds.Pool, cloud domain.CloudName) ([]plugins.Instance, error) {
	records, err := store.Read(ctx, f.config.Replica.Store(), clouds.ReadRecords)
	if err != nil {
		return nil, err
	}
	host, err := pool.Get(ctx, cloud)
	if err != nil {
		return nil, err
	}
	listed, err := host.ListOnly(ctx, f.config.Agent.Get().Cluster, clouds.InstanceIDs(records.Sentinels(cloud)))
	f.Saw(ctx, cloud, listed)
	return listed, err
}

// keepCheckingWitness lets the cluster carry on after a restore that has failed.
func (f *Fence) keepCheckingWitness(ctx context.Context) error {
	for ctx.Err() == nil {
		known, changed := f.Known()
		if known.Generation > 0 && !known.Final() {
			f.awaitWitnessGone(ctx, known)
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// awaitWitnessGone returns once the evidence is no longer what is known, or ctx ends.
func (f *Fence) awaitWitnessGone(ctx context.Context, evidence domain.Supersession) {
	pool := f.newPool()
	defer pool.Close()
	check := witnessCheck{Fence: f, pool: pool, witness: evidence.Witness}
	for loop.Pause(ctx, f.config.Clock, max(witnessPauses.Delay(check.setbacks), check.listAfter.Sub(f.config.Clock.Now())), nil) == nil {
		if known, _ := f.Known(); known != evidence {
			return
		}
		if err := check.withdrawIfGone(ctx, evidence); err != nil {
			check.absentSince = time.Time{}
			check.setbacks++
			f.config.Logger.DebugContext(ctx, "could not ask about the instance that a restore took", "error", err)
		}
	}
}

// witnessCheck watches a witness: an instance with no record, whose mark is the only
// evidence of a newer generation.
type witnessCheck struct {
	*Fence
	pool    *clouds.Pool
	witness domain.Witness
	// setbacks counts the checks that failed, or found a newer generation on another instance.
	setbacks int
	// absentSince is when lookups began to be empty.
	absentSince time.Time
	// listAfter is when the cloud may next be asked for every instance.
	listAfter time.Time
}

func (c *witnessCheck) withdrawIfGone(ctx context.Context, evidence domain.Supersession) error {
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	if gone, err := c.gone(ctx); !gone || err != nil {
		return err
	}
	if clean, err := c.clean(ctx); err != nil {
		return err
	} else if !clean {
		c.setbacks++
		return nil
	}
	c.mu.Lock()
	c.disproved[c.witness] = true
	c.mu.Unlock()
	c.config.Logger.InfoContext(ctx, "the restore has released its instance, so this cluster carries on", "instance", c.witness.Name)
	return c.config.Agent.WithdrawSuperseded(evidence)
}

// clean reports whether no instance bears a newer generation: the restored cluster may
// have moved on to others. An empty listing shows nothing, not even this controller.
func (c *witnessCheck) clean(ctx context.Context) (bool, error) {
	showsNone := func(listed []plugins.Instance) bool {
		return len(listed) > 0 && !slices.ContainsFunc(listed, func(i plugins.Instance) bool { return i.Mark.Generation > c.own })
	}
	listed, err := c.listSentinels(ctx, c.pool, c.witness.Cloud)
	if err != nil || len(listed) > 0 && !showsNone(listed) {
		return false, err
	}
	host, err := c.pool.Get(ctx, c.witness.Cloud)
	if err != nil {
		return false, err
	}
	if info, err := host.Info(ctx); err != nil || !info.Abilities.ListOnly {
		return showsNone(listed), err
	}
	began := c.config.Clock.Now()
	listed, err = host.List(ctx, c.config.Agent.Get().Cluster)
	c.Saw(ctx, c.witness.Cloud, listed)
	now, factor := c.config.Clock.Now(), time.Duration(listingFactor)
	if err != nil {
		// The cluster may be waiting for nothing but this answer.
		factor = failedListingFactor
	}
	c.listAfter = now.Add(factor * now.Sub(began))
	return showsNone(listed), err
}

// gone reports whether the cloud has proved that the witness's claim no longer has it.
func (c *witnessCheck) gone(ctx context.Context) (bool, error) {
	host, err := c.pool.Get(ctx, c.witness.Cloud)
	if err != nil {
		return false, err
	}
	info, err := host.Info(ctx)
	if err != nil {
		return false, err
	}
	if info.Abilities.Inspect {
		if _, err = host.Inspect(ctx, c.witness.Instance, c.witness.Claim); plugins.KindOf(err) == plugins.NotFound {
			return true, nil
		}
		return false, err
	}
	found, err := host.Lookup(ctx, plugins.LookupRequest{Claim: c.witness.Claim, Candidate: plugins.Candidate{ID: string(c.witness.Instance)}})
	now := c.config.Clock.Now()
	if len(found) > 0 || c.absentSince.IsZero() {
		c.absentSince = now
	}
	return now.Sub(c.absentSince) >= info.Site.AbsenceTime(), err
}
