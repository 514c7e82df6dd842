package succession

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// Survivor is the instance of a controller whose recovery has been written.
type Survivor struct {
	Instance plugins.Instance
	// Old are the controllers as its log had them.
	Old        domain.Controllers
	Generation uint64
}

// Mark shows the new generation in the cloud, so that no second survivor takes it
// too, and old controllers that come back change nothing. It calls failed, from
// several goroutines, for each instance that it could not change.
func (s Survivor) Mark(ctx context.Context, provider *pluginhost.Host, listed []plugins.Instance, failed func(plugins.Instance, error)) {
	report := func(instance plugins.Instance, err error) {
		if err != nil && plugins.KindOf(err) != plugins.NotFound {
			failed(instance, err)
		}
	}
	newMark := func(instance plugins.Instance) plugins.Mark {
		instance.Mark.Generation = s.Generation
		return instance.Mark
	}
	report(s.Instance, provider.Mark(ctx, s.Instance.ID, newMark(s.Instance)))
	if info, err := provider.Info(ctx); err != nil || !info.Abilities.ListOnly {
		// Without ListOnly, old controllers list every instance, and so see this one.
		return
	}
	cluster := s.Old.Cluster
	cluster.Generation = s.Generation
	var changes errgroup.Group
	changes.SetLimit(ParallelNotes)
	var others []plugins.Instance
	for _, instance := range Suspects(cluster, listed) {
		switch {
		case instance.ID == s.Instance.ID:
		case slices.ContainsFunc(s.Old.Machines, func(c domain.Controller) bool { return c.Claim == instance.Mark.Claim }):
			changes.Go(func() error {
				report(instance, provider.Mark(ctx, instance.ID, newMark(instance)))
				return nil
			})
		default:
			others = append(others, instance)
		}
	}
	for _, instance := range others {
		changes.Go(func() error {
			report(instance, provider.NoteSuccessor(ctx, instance.ID, newMark(instance), s.Instance.ID))
			return nil
		})
		if ctx.Err() != nil {
			break
		}
	}
	_ = changes.Wait()
}

// ParallelNotes is how many of the old controllers' instances get their note of a successor at once.
const ParallelNotes = 4

// Suspects returns the listed instances that may be controllers of a generation
// before the cluster's. An old log or backup cannot say which are: any machine of the
// controller model may have become one since, unless it was adopted or is kept or being released.
func Suspects(cluster domain.Cluster, listed []plugins.Instance) []plugins.Instance {
	return lists.Filter(listed, func(instance plugins.Instance) bool {
		mark := instance.Mark
		inOldControllerModel := mark.Claim != "" && mark.Model == string(cluster.ControllerModel) && mark.Generation < cluster.Generation
		ruledOut := mark.Tenure != plugins.Acquired || mark.Keep || instance.State == plugins.StateReleasing
		return inOldControllerModel && !ruledOut
	})
}
