package teardown

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/plugins"
)

// rereads is how often to list again for the sake of an unreadable mark.
const rereads = 5

// Survey is what the clouds show of a cluster.
type Survey struct {
	// Claims are those that mark an instance, in order of machine.
	Claims []Claim
	// Unreadable instances may be the cluster's, but nothing proves it.
	Unreadable []plugins.Instance
}

// Survey lists the cluster's instances, in every model and cloud.
func (r Releaser) Survey(ctx context.Context) (Survey, error) {
	var survey Survey
	for _, cloud := range slices.Sorted(maps.Keys(r.Providers)) {
		instances, err := Ask(ctx, func(ctx context.Context) ([]plugins.Instance, error) {
			return r.Providers[cloud].List(ctx, r.Ledger.Cluster)
		})
		if err != nil {
			return Survey{}, fmt.Errorf("listing the instances of cloud %q: %w", cloud, err)
		}
		for _, instance := range instances {
			switch mark := instance.Mark; {
			case mark.Claim == "":
				survey.Unreadable = append(survey.Unreadable, instance)
			case mark.Cluster != r.Ledger.Cluster:
			default:
				survey.Claims = append(survey.Claims, Claim{
					Cloud: cloud, Claim: mark.Claim, Instance: instance.ID, Name: instance.Name, Keep: mark.Keep,
					Adopted:    mark.Tenure != plugins.Acquired,
					Machine:    domain.MachineKey{Model: domain.ModelUUID(mark.Model), ID: domain.MachineID(mark.Machine)},
					generation: mark.Generation,
				})
			}
		}
	}
	slices.SortFunc(survey.Claims, func(a, b Claim) int {
		return cmp.Or(cmp.Compare(a.Machine.Model, b.Machine.Model), a.Machine.ID.Compare(b.Machine.ID))
	})
	return survey, nil
}

// Plan returns what Kill would work on now: the marked instances, and the
// saved claims that may hold others. It fails with Fenced if the
// cluster has been recovered or restored since the ledger was written.
func (r Releaser) Plan(ctx context.Context) (Survey, error) {
	survey, err := r.Survey(ctx)
	if err != nil {
		return Survey{}, err
	}
	for _, found := range survey.Claims {
		if found.generation > r.Ledger.Generation {
			return Survey{}, plugins.Errorf(plugins.Fenced,
				"%s belongs to generation %d of the cluster, which was recovered or restored since this client knew it at generation %d",
				found.Node(), found.generation, r.Ledger.Generation)
		}
	}
	for _, saved := range r.Ledger.Claims {
		i := slices.IndexFunc(survey.Claims, func(c Claim) bool { return c.Claim == saved.Claim })
		if i < 0 {
			unmarked, err := r.unmarked(ctx, saved)
			if err != nil {
				return Survey{}, err
			}
			survey.Claims = append(survey.Claims, unmarked...)
			continue
		}
		found := survey.Claims[i]
		saved = saved.Holding(plugins.Instance{ID: found.Instance, Name: found.Name})
		saved.Keep, saved.Adopted = saved.Keep || found.Keep, found.Adopted
		survey.Claims[i] = saved
	}
	return survey, nil
}

// unmarked returns a saved claim if it holds, or may come to hold, an instance.
func (r Releaser) unmarked(ctx context.Context, saved Claim) ([]Claim, error) {
	provider, err := r.Providers.of(saved)
	if err != nil {
		return nil, err
	}
	lookedAt := time.Now()
	held, err := Ask(ctx, func(ctx context.Context) ([]plugins.Instance, error) {
		return provider.Lookup(ctx, plugins.LookupRequest{Claim: saved.Claim, Candidate: saved.Candidate})
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("looking up %s: %w", saved.Node(), err)
	case len(held) > 0:
		saved.Keep = saved.Keep || held[0].Mark.Keep
		return []Claim{saved.Holding(held[0])}, nil
	case saved.InDoubt(lookedAt):
		return []Claim{saved}, nil
	default:
		return nil, nil
	}
}

// Kill releases every instance of the cluster through the clouds alone, except
// those to be kept or that were adopted. It succeeds only once the clouds show nothing else.
func (r Releaser) Kill(ctx context.Context) error {
	type tenancy struct {
		claim    plugins.Claim
		instance plugins.InstanceID
	}
	// A cloud may go on showing a mark that Release has found to be stale.
	settled := map[tenancy]bool{}
	var backoff Backoff
	for unreadable := 0; ; {
		plan, err := r.Plan(ctx)
		if err != nil {
			return err
		}
		batch := nextBatch(r.Ledger.ControllerModel, slices.DeleteFunc(plan.Claims, func(c Claim) bool {
			return c.Keep || settled[tenancy{c.Claim, c.Instance}]
		}))
		switch {
		case len(batch) > 0:
			if err := Failure(r.Release(ctx, batch)); err != nil {
				return err
			}
			for _, claim := range batch {
				settled[tenancy{claim.Claim, claim.Instance}] = true
				r.Ledger.Drop(claim.Claim)
			}
		case len(plan.Unreadable) == 0:
			return nil
		case unreadable == rereads:
			first := plan.Unreadable[0]
			return fmt.Errorf("cannot tell whose %s is, so it is left alone: %s", cmp.Or(first.Name, string(first.ID)), first.Message)
		default:
			unreadable++
			if err := backoff.Wait(ctx); err != nil {
				return err
			}
		}
	}
}

// nextBatch puts the controllers' model first: while a controller runs, it
// replaces what is taken from it.
func nextBatch(controllerModel domain.ModelUUID, claims []Claim) []Claim {
	first := slices.DeleteFunc(slices.Clone(claims), func(c Claim) bool { return c.Machine.Model != controllerModel })
	if len(first) > 0 {
		return first
	}
	return claims
}
