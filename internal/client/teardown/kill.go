package teardown

import (
	"cmp"
	"context"
	stderrors "errors"
	"fmt"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

const (
	// rereads is how often to list again for the sake of an unreadable mark.
	rereads = 5
	// listingPatience is how long a listing may lack an instance that is known to be there.
	listingPatience = 30 * time.Second
)

// incompleteListing is a listing that is shown to be wrong, or cannot be checked.
type incompleteListing struct{ error }

func (e incompleteListing) Unwrap() error { return e.error }

func isIncomplete(err error) bool {
	_, incomplete := stderrors.AsType[incompleteListing](err)
	return incomplete
}

// mayPass is for work that has begun, which is worth more patience than a wrong endpoint.
func mayPass(err error) bool { return isIncomplete(err) || plugins.KindOf(err) == plugins.Transient }

// Plan returns what Kill would work on now: the marked instances, and the
// saved claims that may hold others. It fails with Fenced if the
// cluster has been recovered or restored since the resources were saved.
func (r Releaser) Plan(ctx context.Context) (Survey, error) {
	plan, err := r.replan(ctx, nil, isIncomplete)
	if err != nil || r.Resources.Stage != Running {
		return plan, err
	}
	// The saved claims do not name all that a running cluster holds, so where a cloud
	// has listed nothing, only time can confirm it.
	late, err := r.survey(func(cloud domain.CloudName) ([]plugins.Instance, error) {
		if slices.ContainsFunc(plan.Claims, func(c Claim) bool { return c.Cloud == cloud && c.listed }) {
			return nil, nil
		}
		return List(ctx, r.Providers[cloud], r.Resources.Cluster, func(state string) { r.Progress.Set(fmt.Sprintf("cloud %q", cloud), state) })
	})
	if err != nil || len(late.Claims) == 0 {
		return plan, err
	}
	return r.replan(ctx, append(plan.Claims, late.Claims...), isIncomplete)
}

// replan lists the clouds until the listings account for the saved claims, and
// for those of an earlier plan. It waits only for the errors that it is told to.
func (r Releaser) replan(ctx context.Context, earlier []Claim, waitsFor func(error) bool) (Survey, error) {
	pauses := Polls(0)
	for began, waited := time.Now(), false; ; waited = true {
		asked := time.Now()
		plan, err := r.planOnce(ctx, earlier)
		// One listing of a large cloud can outlast the patience, and still deserves a second.
		if !waitsFor(err) || waited && time.Since(began) > listingPatience {
			if err == nil && waited {
				r.Progress.Done("cloud", "lists the instances again")
			}
			return plan, err
		}
		r.Progress.Set("cloud", "trying again: "+err.Error())
		// A listing that failed may still be running.
		_ = loop.Pause(ctx, clock.WallClock, time.Since(asked), nil)
		if ended := pauses.Wait(ctx); ended != nil {
			return Survey{}, fmt.Errorf("%w: %w", ended, err)
		}
	}
}

func (r Releaser) planOnce(ctx context.Context, earlier []Claim) (Survey, error) {
	survey, err := r.Survey(ctx)
	if err != nil {
		return Survey{}, err
	}
	planned := map[plugins.Claim]bool{}
	for _, found := range survey.Claims {
		planned[found.Claim] = true
		if found.generation > r.Resources.Generation {
			return Survey{}, plugins.Errorf(plugins.Fenced,
				"%s belongs to generation %d of the cluster, which was recovered or restored since this client knew it at generation %d",
				found.Node(), found.generation, r.Resources.Generation)
		}
	}
	for _, saved := range r.Resources.Claims {
		if i := slices.IndexFunc(survey.Claims, func(c Claim) bool { return c.Claim == saved.Claim }); i >= 0 {
			found := survey.Claims[i]
			saved = saved.Holding(plugins.Instance{ID: found.Instance, Name: found.Name})
			saved.Keep, saved.Adopted, saved.listed = saved.Keep || found.Keep, found.Adopted, true
			saved.locked = found.locked
			saved.Controller = saved.Controller || found.Controller
			survey.Claims[i] = saved
		}
	}
	for _, claim := range slices.Concat(r.Resources.Claims, earlier) {
		unreadable := slices.ContainsFunc(survey.Unreadable, func(i plugins.Instance) bool { return i.ID == claim.Instance })
		if planned[claim.Claim] || unreadable && claim.listed {
			continue
		}
		planned[claim.Claim] = true
		unlisted, err := r.unlisted(ctx, claim)
		if err != nil {
			return Survey{}, err
		}
		survey.Claims = append(survey.Claims, unlisted...)
	}
	return survey, nil
}

// unlisted returns a claim that no listing shows, if it holds or may hold an instance.
func (r Releaser) unlisted(ctx context.Context, claim Claim) ([]Claim, error) {
	provider, err := r.Providers.of(claim.Cloud)
	if err != nil {
		return nil, err
	}
	info, err := Ask(ctx, provider.Info)
	if err != nil {
		return nil, err
	}
	lookedAt := time.Now()
	answer, err := Ask(ctx, func(ctx context.Context) (attempt.Answer, error) { return claim.Question().Search(ctx, provider, info) })
	if err != nil {
		err = errors.Annotatef(err, "looking up %s", claim.Node())
		if plugins.KindOf(err) == plugins.Transient && !info.Site.ExactListings {
			err = incompleteListing{err}
		}
		return nil, err
	}
	claim.listed = false
	switch held := answer.Instances; {
	case len(held) > 0 && held[0].Mark.Cluster == r.Resources.Cluster && !info.Site.ExactListings:
		return nil, incompleteListing{errors.Errorf("cloud %q does not list %s, which is still held", claim.Cloud, claim.Holding(held[0]).Node())}
	case len(held) > 0:
		claim.Keep, claim.locked = claim.Keep || held[0].Mark.Keep, domain.BearsLock(held[0].Mark)
		return []Claim{claim.Holding(held[0])}, nil
	case claim.InDoubt(lookedAt), claim.needsAbsence(info, answer):
		return []Claim{claim}, nil
	default:
		return nil, nil
	}
}

// Kill releases every instance of the cluster through the clouds alone, except
// those to be kept or that were adopted. It succeeds only once the clouds have
// confirmed that all in the plan are gone, and show nothing else.
func (r Releaser) Kill(ctx context.Context, plan Survey) error {
	type tenancy struct {
		claim    plugins.Claim
		instance plugins.InstanceID
	}
	// A cloud may go on showing a mark that Release has found to be stale.
	settled := map[tenancy]bool{}
	pending := func() []Claim {
		return slices.DeleteFunc(slices.Clone(plan.Claims), func(c Claim) bool { return c.Keep || settled[tenancy{c.Claim, c.Instance}] })
	}
	pauses := Polls(0)
	for unreadable := 0; ; {
		var err error
		if plan, err = r.replan(ctx, pending(), mayPass); err != nil {
			return err
		}
		// A machine may have been locked while the question was open.
		if err := r.CheckLocks(pending()); err != nil {
			return err
		}
		batch := nextBatch(r.Resources.ControllerModel, pending())
		switch {
		case len(batch) > 0:
			if err := Failure(r.Release(ctx, batch)); err != nil {
				return err
			}
			for _, claim := range batch {
				settled[tenancy{claim.Claim, claim.Instance}] = true
				r.Resources.Drop(claim.Claim)
			}
		case len(plan.Unreadable) == 0:
			return nil
		case unreadable == rereads:
			first := plan.Unreadable[0]
			return errors.Errorf("cannot tell whose %s is, so it is left alone: %s", cmp.Or(first.Name, string(first.ID)), first.Message)
		default:
			unreadable++
			if err := pauses.Wait(ctx); err != nil {
				return err
			}
		}
	}
}

// nextBatch puts the controllers' model first: while a controller runs, it
// replaces what is taken from it.
func nextBatch(controllerModel domain.ModelUUID, claims []Claim) []Claim {
	first := lists.Filter(claims, func(c Claim) bool { return c.Machine.Model == controllerModel })
	if len(first) > 0 {
		return first
	}
	return claims
}
