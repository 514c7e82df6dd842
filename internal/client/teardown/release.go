package teardown

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// parallelCalls keeps a large cluster from flooding its cloud.
const parallelCalls = 16

// Progress is told what is happening to a subject, such as a machine. It is
// called from several goroutines, and often with nothing new.
type Progress interface {
	Set(subject, state string)
	Done(subject, state string)
}

// Releaser gives back what claims hold.
type Releaser struct {
	// Ledger says whose the claims are, and at which generation.
	Ledger    Ledger
	Providers Providers
	Progress  Progress
	// APIAddresses, as host:port, tell which of the listed instances are controllers.
	APIAddresses []string
}

// Outcome is what became of one claim.
type Outcome struct {
	Claim Claim
	// Kept means that the instance was left running, as an operator had asked.
	Kept bool
	// Unanswered means that a release got no answer, and may yet land.
	Unanswered bool
	// Err says why the claim may still hold an instance.
	Err error
}

// Release gives back all that the claims hold, in parallel. One claim's
// failure does not stop the others.
func (r Releaser) Release(ctx context.Context, claims []Claim) []Outcome {
	outcomes := make([]Outcome, len(claims))
	slots := make(chan struct{}, parallelCalls)
	var releases sync.WaitGroup
	for i, claim := range claims {
		releases.Go(func() {
			job := release{Releaser: r, slots: slots, Outcome: Outcome{Claim: claim}}
			job.Err = job.run(ctx)
			outcomes[i] = job.Outcome
		})
	}
	releases.Wait()
	return outcomes
}

// Failure returns one line on the claims that may still hold an instance, or nil.
func Failure(outcomes []Outcome) error {
	const shown = 3
	var faults []string
	for _, outcome := range outcomes {
		if outcome.Err != nil {
			faults = append(faults, fmt.Sprintf("%s: %v", outcome.Claim.Node(), outcome.Err))
		}
	}
	if len(faults) == 0 {
		return nil
	}
	if more := len(faults) - shown; more > 0 {
		faults = append(faults[:shown], fmt.Sprintf("and %d more", more))
	}
	return errors.Errorf("cannot release %s", strings.Join(faults, "; "))
}

// release is the work on one claim.
type release struct {
	Releaser
	Outcome
	slots   chan struct{}
	info    pluginhost.Info
	absence attempt.Absence
}

func (r *release) run(ctx context.Context) error {
	if r.Claim.Keep {
		r.Kept = true
		return nil
	}
	provider, err := r.Providers.of(r.Claim)
	if err != nil {
		return err
	}
	if r.Claim.Adopted {
		return r.disown(ctx, provider)
	}
	if r.info, err = Persist(ctx, r.retrying, provider.Info); err != nil {
		return err
	}
	var backoff Backoff
	var released []plugins.InstanceID
	for {
		// Judged before the look-up, or a request could land between the two.
		lookedAt := time.Now()
		answer, err := r.search(ctx, provider)
		if err != nil {
			return err
		}
		held := answer.Held
		if slices.ContainsFunc(held, func(i plugins.Instance) bool { return i.Mark.Keep }) {
			r.Kept = true
			return nil
		}
		var ids []plugins.InstanceID
		for _, instance := range held {
			r.Claim = r.Claim.Holding(instance)
			ids = append(ids, instance.ID)
		}
		// Release checks the claim for itself, and a cloud that cannot be
		// searched may hold what Lookup does not show.
		if known := r.Claim.Instance; known != "" && !slices.Contains(ids, known) && !slices.Contains(released, known) {
			ids = append(ids, known)
		}
		for _, id := range ids {
			if err := r.orderErase(ctx, provider, id); err != nil {
				return err
			}
			if err := r.untilDone(ctx, provider, id); err != nil || r.Kept {
				return err
			}
			released = append(released, id)
		}
		waiting := r.awaited(answer, lookedAt)
		if waiting == "" {
			if len(released) > 0 {
				r.Progress.Done(r.subject(), r.Claim.Node()+": released")
			}
			return nil
		}
		r.tell(waiting)
		if err := backoff.Wait(ctx); err != nil {
			return fmt.Errorf("%w: %s", err, waiting)
		}
	}
}

// awaited says why the claim may hold something though all that an answer showed
// has been released. It returns "" once the claim is known to hold nothing.
func (r *release) awaited(answer attempt.Answer, lookedAt time.Time) string {
	if len(answer.Held) > 0 {
		r.absence = attempt.Absence{}
	}
	lasting := len(answer.Held) == 0 && r.absence.Observe(r.info.Site, lookedAt, time.Now())
	switch {
	case r.Claim.InDoubt(lookedAt):
		return "a request that got no answer may still take a node until " + clockTime(r.Claim.DoubtUntil)
	case len(answer.Held) > 0 && !attempt.Conclusive(r.info):
		// Such a provider reports Done for whatever its cloud fails to list.
		return "checking that it is gone"
	case !r.Claim.needsAbsence(r.info, answer):
		return ""
	case !lasting:
		return "the cloud lists nothing for it; that is believed if it lasts until " + clockTime(r.absence.ProvenAt(r.info.Site))
	case r.Claim.InDoubt(lookedAt.Add(-attempt.LandingTime)):
		return "checking that no request took a node at its last moment"
	default:
		return ""
	}
}

// orderErase has a controller's disks erased by the release: they hold the cluster's keys.
func (r *release) orderErase(ctx context.Context, provider *pluginhost.Host, id plugins.InstanceID) error {
	if !r.info.Abilities.Erase || !r.Claim.Controller && !r.Claim.Seeded {
		return nil
	}
	_, err := Persist(ctx, r.retrying, func(ctx context.Context) (struct{}, error) {
		defer r.takeSlot()()
		return struct{}{}, provider.EraseOnRelease(ctx, id, r.Ledger.Mark(r.Claim))
	})
	if plugins.KindOf(err) == plugins.NotFound {
		return nil
	}
	return err
}

// disown takes the mark off an adopted instance, which is all that a release does to one.
func (r *release) disown(ctx context.Context, provider *pluginhost.Host) error {
	err := r.untilDone(ctx, provider, r.Claim.Instance)
	if err == nil {
		r.Progress.Done(r.subject(), r.Claim.Node()+": left running")
	}
	return err
}

func (r *release) search(ctx context.Context, provider *pluginhost.Host) (attempt.Answer, error) {
	return Persist(ctx, r.retrying, func(ctx context.Context) (attempt.Answer, error) {
		defer r.takeSlot()()
		answer, err := r.Claim.Question().Search(ctx, provider, r.info)
		if err != nil {
			r.absence = attempt.Absence{}
		}
		return answer, err
	})
}

func (r *release) untilDone(ctx context.Context, provider *pluginhost.Host, id plugins.InstanceID) error {
	mark := r.Ledger.Mark(r.Claim)
	mark.Unused = r.Claim.Unused && r.info.Abilities.Erase
	var backoff Backoff
	for {
		progress, err := Persist(ctx, r.retrying, func(ctx context.Context) (plugins.ReleaseProgress, error) {
			defer r.takeSlot()()
			progress, err := provider.Release(ctx, id, mark)
			r.Unanswered = r.Unanswered || plugins.InDoubt(err)
			return progress, err
		})
		if err != nil || progress.Done {
			r.Kept = progress.Kept
			return err
		}
		state := strings.TrimSuffix("releasing: "+progress.Message, ": ")
		r.tell(state)
		if err := backoff.Wait(ctx); err != nil {
			return fmt.Errorf("%w while %s", err, state)
		}
	}
}

// takeSlot needs no context: whoever holds a slot gives it up when theirs ends.
func (r *release) takeSlot() (giveBack func()) {
	r.slots <- struct{}{}
	return func() { <-r.slots }
}

func (r *release) retrying(err error) { r.tell("trying again: " + err.Error()) }

func (r *release) tell(state string) {
	r.Progress.Set(r.subject(), r.Claim.Node()+": "+state)
}

// subject leaves the model out during a bootstrap, whose other lines do.
func (r *release) subject() string {
	if r.Ledger.Stage == Bootstrapping {
		return r.Ledger.Subject(r.Claim.Machine)
	}
	return r.Ledger.FullName(r.Claim.Machine)
}
