package clouds

import (
	"context"
	stderrors "errors"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/recovery/succession"
	"github.com/muster-ha/muster/plugins"
)

const markTimeout = time.Minute

// Outdated returns the listed instances that an attempt accounts for and that
// bear an older generation, each with the mark that it should have instead.
// An instance with no record keeps its mark, like everything else about it, and so
// does one that an operator has kept. The controller model's come first: old
// controllers may read no others.
func Outdated(cluster domain.Cluster, attempts []domain.Attempt, listed []plugins.Instance) []plugins.Instance {
	open := make(map[plugins.Claim]*domain.Attempt, len(attempts))
	for i, attempt := range attempts {
		if !attempt.Phase.Over() {
			open[attempt.Claim] = &attempts[i]
		}
	}
	var first, rest []plugins.Instance
	for _, instance := range listed {
		mark := instance.Mark
		if attempt := open[mark.Claim]; attempt == nil || attempt.KeptBy(mark) {
			continue
		}
		if mark.Cluster == cluster.UUID && mark.Generation < cluster.Generation && instance.State != plugins.StateReleasing {
			instance.Mark.Generation = cluster.Generation
			if mark.Model == string(cluster.ControllerModel) {
				first = append(first, instance)
			} else {
				rest = append(rest, instance)
			}
		}
	}
	return append(first, rest...)
}

// Remark gives this generation's mark to the outdated instances of a listing,
// so that each of them refuses the leaders of earlier ones. One instance's
// failure does not stop the rest.
func (g *Gate) Remark(ctx context.Context, name domain.CloudName, attempts []domain.Attempt, listed []plugins.Instance) error {
	var failures error
	for _, instance := range Outdated(g.Cluster, attempts, listed) {
		if err := g.remark(ctx, name, instance); err != nil && plugins.KindOf(err) != plugins.NotFound {
			failures = stderrors.Join(failures, errors.Annotatef(err, "marking %s", instance.ID))
		}
	}
	return failures
}

func (g *Gate) remark(ctx context.Context, name domain.CloudName, instance plugins.Instance) error {
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	provider, err := g.current(ctx, name)
	if err != nil {
		return err
	}
	// The listing may be older than an order to keep the instance, or a change to its lock.
	g.keeping.Lock()
	defer g.keeping.Unlock()
	instance.Mark.Keep = instance.Mark.Keep || g.kept[instance.Mark.Claim]
	if locked, changed := g.locks[instance.Mark.Claim]; changed {
		instance.Mark = domain.WithLock(instance.Mark, locked)
	}
	if err := g.confirm(ctx); err != nil {
		return err
	}
	return provider.Mark(ctx, instance.ID, instance.Mark)
}

// Announce names a successor on the listed instances that may be old controllers,
// and that keep their mark for want of a record. It is for a cloud that lists partly.
func (g *Gate) Announce(ctx context.Context, name domain.CloudName, attempts []domain.Attempt, listed []plugins.Instance, successor plugins.InstanceID) error {
	var failures error
	for _, instance := range succession.Suspects(g.Cluster, listed) {
		if slices.ContainsFunc(attempts, func(a domain.Attempt) bool { return a.Claim == instance.Mark.Claim && !a.Phase.Over() }) {
			continue
		}
		if err := g.announce(ctx, name, instance, successor); err != nil && plugins.KindOf(err) != plugins.NotFound {
			failures = stderrors.Join(failures, errors.Annotatef(err, "noting the successor of %s", instance.ID))
		}
	}
	return failures
}

func (g *Gate) announce(ctx context.Context, name domain.CloudName, instance plugins.Instance, successor plugins.InstanceID) error {
	if _, done := g.announced.Load(instance.Mark.Claim); done {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	provider, err := g.current(ctx, name)
	if err != nil {
		return err
	}
	if err := g.confirm(ctx); err != nil {
		return err
	}
	instance.Mark.Generation = g.Cluster.Generation
	if err := provider.NoteSuccessor(ctx, instance.ID, instance.Mark, successor); err != nil {
		return err
	}
	g.announced.Store(instance.Mark.Claim, true)
	return nil
}

// noteKept comes before a mark that keeps an instance, so that no remark undoes it.
func (g *Gate) noteKept(claim plugins.Claim) {
	g.keeping.Lock()
	defer g.keeping.Unlock()
	if g.kept == nil {
		g.kept = map[plugins.Claim]bool{}
	}
	g.kept[claim] = true
}
