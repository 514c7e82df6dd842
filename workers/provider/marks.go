package provider

import (
	"context"
	stderrors "errors"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

const (
	// retryInterval follows a pass that failed.
	retryInterval = 5 * time.Second
	// recheckInterval catches a mark that was unreadable, or that landed late.
	recheckInterval = time.Minute
	// These multiply the time that a pass's listings took, to give the least pause after it.
	retryFactor, recheckFactor = 4, 200
	// newGenerationTime is how long all the marks are urgent. After that a leader waits before
	// it lists the whole of a cloud that lists partly, as the last leader's listing may still be running.
	newGenerationTime = 10 * time.Minute
)

// pauseAfter returns how long to wait after a pass, given how many in a row have failed.
func pauseAfter(listing time.Duration, failures int) time.Duration {
	idle := max(recheckInterval, recheckFactor*listing)
	if failures == 0 {
		return idle
	}
	return backoff.Policy{First: max(retryInterval, retryFactor*listing), Limit: idle}.Delay(failures - 1)
}

// keepMarks runs passes until ctx ends. A first generation has nothing to supersede.
func (w *Worker) keepMarks(ctx context.Context, config Config) error {
	var delay time.Duration
	if config.Clock.Now().Sub(w.Gate.Cluster.Regenerated) > newGenerationTime {
		delay = recheckInterval
	}
	for failures := 0; w.Gate.Cluster.Generation > 1 && w.Gate.Fenced() == nil; delay = 0 {
		pass := marksPass{leader: config.Leader, gate: w.Gate, delay: delay}
		err := pass.run(ctx)
		if err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			failures++
			config.Logger.WarnContext(ctx, "could not mark every instance with the new generation", "error", err)
		}
		if err := loop.Pause(ctx, config.Clock, pauseAfter(pass.listing, failures), nil); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}

// marksPass brings the marks of all recorded instances up to the gate's generation,
// and records what a restore has left the records without: the instances of machines
// that have only their claim, and orders to keep an instance.
type marksPass struct {
	leader Leader
	gate   *clouds.Gate
	// delay comes before the whole listing of a cloud that lists partly.
	delay time.Duration

	clouds.Records
	// listing is how long the whole listings took.
	listing time.Duration
}

func (p *marksPass) run(ctx context.Context) (err error) {
	if p.Records, err = p.gate.Records(ctx); err != nil {
		return err
	}
	clouds, err := store.Read(ctx, p.leader.Store(), store.Reader.Clouds)
	for _, cloud := range clouds {
		if passErr := p.mark(ctx, cloud.Name); passErr != nil {
			err = stderrors.Join(err, errors.Annotatef(passErr, "cloud %s", cloud.Name))
		}
	}
	return err
}

func (p *marksPass) mark(ctx context.Context, cloud domain.CloudName) error {
	partly, err := p.markSentinels(ctx, cloud)
	if err == nil && partly {
		err = loop.Pause(ctx, p.gate.Clock, p.delay, nil)
	}
	if err != nil {
		return err
	}
	listing, cancel := context.WithTimeout(ctx, pluginhost.ListTimeout)
	began := p.gate.Clock.Now()
	listed, err := p.gate.List(listing, cloud)
	p.listing += p.gate.Clock.Now().Sub(began)
	cancel()
	if err != nil {
		return err
	}
	if self, _ := p.Controllers.ByMember(p.leader.Member()); partly && self.Attempt.Cloud == cloud && self.Attempt.Instance.ID != "" {
		err = p.gate.Announce(ctx, cloud, p.Attempts, listed, self.Attempt.Instance.ID)
	}
	return stderrors.Join(err, noteKept(ctx, p.leader, listed), p.gate.Remark(ctx, cloud, p.Attempts, listed), identify(ctx, p.leader, p.Attempts, listed))
}

// markSentinels does not let the marks that old controllers look for wait for a long
// listing. It reports whether the cloud lists partly, without which it does nothing.
func (p *marksPass) markSentinels(ctx context.Context, cloud domain.CloudName) (partly bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, pluginhost.ListTimeout)
	defer cancel()
	if partly, err = p.gate.ListsPartly(ctx, cloud); err != nil || !partly {
		return false, err
	}
	listed, err := p.gate.ListOnly(ctx, cloud, nil)
	if err == nil {
		// One that cannot be marked is tried again, and reported, with the rest.
		_ = p.gate.Remark(ctx, cloud, p.Attempts, listed)
	}
	return true, err
}

// identify records the instances of started machines that have only their claim.
func identify(ctx context.Context, leader Leader, attempts []domain.Attempt, listed []plugins.Instance) (err error) {
	nameless := map[plugins.Claim]bool{}
	for _, attempt := range attempts {
		nameless[attempt.Claim] = attempt.Phase == domain.Joined && attempt.Instance.ID == ""
	}
	for _, instance := range listed {
		if nameless[instance.Mark.Claim] {
			_, recordErr := store.Do(ctx, leader, store.Identify{Claim: instance.Mark.Claim, Instance: instance})
			err = stderrors.Join(err, recordErr)
		}
	}
	return err
}

// noteKept records the keep marks that the records know nothing of. A release
// would spare those instances anyway, but until then muster would promise to wipe them.
func noteKept(ctx context.Context, leader Leader, listed []plugins.Instance) error {
	var unrecorded []plugins.Claim
	err := leader.Store().View(ctx, func(r store.Reader) error {
		if recordable, err := r.HasFormat(2); err != nil || !recordable {
			return err
		}
		for _, instance := range listed {
			mark := instance.Mark
			if !mark.Keep {
				continue
			}
			p, err := r.Provisioning(domain.MarkedMachine(mark))
			if err != nil {
				return err
			}
			if current, found := p.Current(); found && current.KeptBy(mark) && current.Phase.Open() && !p.Machine.KeepInstance {
				unrecorded = append(unrecorded, mark.Claim)
			}
		}
		return nil
	})
	for _, claim := range unrecorded {
		_, recordErr := store.Do(ctx, leader, store.NoteKept{Claim: claim})
		err = stderrors.Join(err, recordErr)
	}
	return err
}
