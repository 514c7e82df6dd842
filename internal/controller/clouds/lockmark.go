package clouds

import (
	"cmp"
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

// ReadMarked returns an attempt's instance, with its mark, as the cloud shows it now.
func (g *Gate) ReadMarked(ctx context.Context, of domain.Attempt) (plugins.Instance, error) {
	cloud, err := g.Open(ctx, of.Cloud)
	if err != nil {
		return plugins.Instance{}, err
	}
	info, err := cloud.Info(ctx)
	if err != nil {
		return plugins.Instance{}, err
	}
	answer, err := attempt.Question{Claim: of.Claim, Candidate: of.Candidate, Instance: of.Instance.ID}.Search(ctx, cloud, info)
	if err != nil {
		return plugins.Instance{}, err
	}
	instance, shown := lists.Find(answer.Instances, func(i plugins.Instance) bool { return of.Instance.ID == "" || i.ID == of.Instance.ID })
	switch {
	case !shown:
		return instance, errors.Errorf("the cloud does not show %s", cmp.Or(of.NodeName(), "the instance"))
	case instance.Mark.Claim == "" && instance.State == plugins.StateHeld:
		// The attempt failed before it was marked.
		instance.Mark = g.Cluster.Mark(of)
	case instance.Mark.Claim != of.Claim:
		return instance, errors.Errorf("cannot read the mark of %s: %s", instance.Name, instance.Message)
	}
	return instance, nil
}

// MarkLock puts a lock on the mark that ReadMarked returned, or takes it off.
func (g *Gate) MarkLock(ctx context.Context, of domain.Attempt, instance plugins.Instance, locked bool) error {
	g.noteLock(of.Claim, locked)
	if domain.BearsLock(instance.Mark) == locked {
		return nil
	}
	if !of.KeptBy(instance.Mark) || instance.Mark.Generation > g.Cluster.Generation {
		instance.Mark.Generation = g.Cluster.Generation
	}
	return g.remark(ctx, of.Cloud, instance)
}

// noteLock comes before a change to a lock, so that no remark undoes it.
func (g *Gate) noteLock(claim plugins.Claim, locked bool) {
	g.keeping.Lock()
	defer g.keeping.Unlock()
	if g.locks == nil {
		g.locks = map[plugins.Claim]bool{}
	}
	g.locks[claim] = locked
}
