package attempt

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// prepareInterval is how often a driver's Prepare is asked again. It calls no cloud.
const prepareInterval = 3 * time.Second

// makeClaim chooses a candidate and commits to it, once the driver's Prepare allows
// that. Otherwise it says why there is none.
func (p pass) makeClaim(ctx context.Context) error {
	if p.Prepare != nil {
		if err := p.Prepare(ctx, p.job); plugins.KindOf(err) == plugins.Invalid {
			return p.halt(ctx, err)
		} else if err != nil {
			p.memory.look.next = p.Clock.Now().Add(prepareInterval)
			return p.block(ctx, &domain.Failure{Kind: domain.PreparingHost, Message: err.Error()})
		}
	}
	paced := p.memory.look
	p.again(&p.memory.look)
	p.memory.awaitedReleases = 0
	machine := *p.job.Machine
	prefer := p.memory.preference(p.Clock.Now())
	prefer.Reprovisioning = machine.Reprovisioning
	var lastFailure *domain.Failure
	for _, attempt := range p.job.Attempts {
		if attempt.Failure != nil {
			prefer.Failed[failureKey(attempt.Candidate)]++
			lastFailure = attempt.Failure
		}
	}
	if machine.Failures > 0 && lastFailure != nil {
		if pause := p.breaker.pause(lastFailure, p.Clock.Now()); pause != nil {
			return p.block(ctx, pause)
		}
	}

	shared, err := p.offer(ctx)
	p.ended(&p.memory.look, err)
	switch foreground := p.job.Foreground; {
	case plugins.KindOf(err) == plugins.Invalid:
		return p.halt(ctx, err)
	case err != nil:
		return p.block(ctx, domain.FailureOf(err))
	case shared.Pending:
		// To ask again costs the cloud nothing, and meanwhile this worker serves other machines.
		p.memory.look = pace{tries: paced.tries, next: p.Clock.Now().Add(offerLifetime)}
		return p.block(ctx, &domain.Failure{Kind: domain.FailureKind(plugins.NoCapacity), Message: shared.Shortfall})
	case foreground != nil && p.Clock.Now().Before(foreground.NoNodeBefore) && slices.ContainsFunc(shared.Candidates, exists):
		p.memory.look.next, p.step.Awaited = foreground.NoNodeBefore, LateReleaseWait(foreground.NoNodeBefore)
		return nil
	}

	candidate, shortfall, err := p.round.choose(ctx, forOwner{p.Ledger, p.job}, machine, shared, prefer)
	switch {
	case err != nil:
		return err
	case shortfall != nil:
		if p.job.Foreground != nil {
			p.memory.awaitedReleases = len(p.job.Releases())
		}
		return p.block(ctx, shortfall)
	}
	defer p.round.committed()
	claim := p.NewClaim()
	p.memory.own(claim)
	return p.record(ctx, domain.Event{Kind: domain.EventClaimed, Claim: claim, Candidate: candidate})
}

const allTaken = "other machines have taken every node that matches"

// take chooses the best candidate that no attempt reserves, and strikes it from the
// offer. If there is none, it says why. Dry runs and real ones both choose with it.
func take(ctx context.Context, ledger Ledger, cloud domain.CloudName, offer *plugins.Offer, prefer Preference) (plugins.Candidate, *domain.Failure, error) {
	for {
		candidate, found := Choose(offer.Candidates, prefer)
		switch {
		case !found && len(offer.Candidates) > 0:
			return candidate, prefer.awaited(offer.Candidates), nil
		case !found:
			return candidate, &domain.Failure{Kind: domain.FailureKind(plugins.NoCapacity), Message: offer.Shortfall}, nil
		case candidate.Create:
			return candidate, nil, nil
		}
		reserved, err := ledger.Reserved(ctx, cloud, plugins.InstanceID(candidate.ID))
		if err != nil {
			return candidate, nil, err
		}
		offer.Candidates = slices.DeleteFunc(slices.Clone(offer.Candidates), func(c plugins.Candidate) bool { return exists(c) && c.ID == candidate.ID })
		if !reserved {
			offer.Shortfall = allTaken
			return candidate, nil, nil
		}
		offer.Shortfall = fmt.Sprintf("%s matches, but another attempt holds it, or an unanswered release may yet land on it", candidate.Name)
	}
}

// offerLifetime is how long machines that want the same share one listing.
const offerLifetime = time.Second

type offerCache struct {
	mu      sync.Mutex
	entries map[string]*cachedOffer
}

type cachedOffer struct {
	asked time.Time
	// ready closes once the rest is set. The offer is then guarded by the
	// lock of the driver's round.
	ready    chan struct{}
	answered time.Time
	offer    plugins.Offer
	err      error
}

func (e *cachedOffer) expired(now time.Time) bool {
	select {
	case <-e.ready:
		return now.Sub(e.answered) >= offerLifetime
	default:
		return false
	}
}

// offer returns the candidates for the pass's machine, shared with others
// that want the same.
func (p pass) offer(ctx context.Context) (*plugins.Offer, error) {
	if p.job.Foreground != nil {
		offer, err := p.askForOffer(ctx)
		offer.Candidates = slices.DeleteFunc(offer.Candidates, func(c plugins.Candidate) bool { return p.memory.misses[failureKey(c)].failure != nil })
		return &offer, err
	}
	if order := p.job.Machine.Reprovisioning; order != nil {
		offer, err := p.askForOffer(ctx)
		return new(permitted(offer, order)), err
	}
	spec, err := json.Marshal(p.job.Spec)
	if err != nil {
		return nil, err
	}
	key, now := string(p.job.Machine.Cloud)+string(spec), p.Clock.Now()
	p.offers.mu.Lock()
	maps.DeleteFunc(p.offers.entries, func(_ string, e *cachedOffer) bool { return e.expired(now) })
	entry := p.offers.entries[key]
	mustAsk := entry == nil || entry.asked.Before(p.memory.freshAfter)
	if mustAsk {
		entry = &cachedOffer{asked: now, ready: make(chan struct{})}
		if p.offers.entries == nil {
			p.offers.entries = map[string]*cachedOffer{}
		}
		p.offers.entries[key] = entry
	}
	p.offers.mu.Unlock()

	if mustAsk {
		entry.offer, entry.err = p.askForOffer(ctx)
		entry.answered = p.Clock.Now()
		close(entry.ready)
	}
	<-entry.ready
	return &entry.offer, entry.err
}

func (p pass) askForOffer(ctx context.Context) (plugins.Offer, error) {
	cloud, err := p.open(ctx, p.job.Machine.Cloud, p.job.CallTimeout)
	if err != nil {
		// A cloud that cannot be configured is no fault of this machine's request.
		if plugins.KindOf(err) == plugins.Invalid {
			err = plugins.Errorf(plugins.Transient, "%w", err)
		}
		return plugins.Offer{}, err
	}
	defer cloud.end()
	spec := p.job.Spec
	spec.Polling = p.job.Foreground == nil
	ask := func(spec plugins.Spec) (plugins.Offer, error) {
		return Offer(cloud.ctx, cloud, cloud.info.Abilities, spec)
	}
	offer, _, err := offerOutsideQuarantine(p.job, spec, ask)
	if err == nil && p.Census != nil {
		err = p.countNodes(ctx, offer, spec, ask)
	}
	offer.Pending = offer.Pending && len(offer.Candidates) == 0
	return withhold(offer, p.job, cloud.info.Site.RequestLifetime, p.Clock.Now()), err
}

// fencingTime is how long old controllers can take to see that they are superseded.
const fencingTime = time.Minute

// withhold keeps a new generation off existing nodes while a release by the old
// one, of which it has no record, could still land on any of them. It goes by the
// wall clock, as a cloud's signatures do.
func withhold(offer plugins.Offer, job Job, requestLifetime time.Duration, now time.Time) plugins.Offer {
	wait := fencingTime + job.CallTimeout + requestLifetime
	if requestLifetime == 0 || now.Sub(job.Cluster.Regenerated).Abs() >= wait || !slices.ContainsFunc(offer.Candidates, exists) {
		return offer
	}
	return plugins.Offer{Shortfall: fmt.Sprintf(
		"no free node is taken for %s after a restore or recovery, since a release by the old controllers could still land on it", wait)}
}
