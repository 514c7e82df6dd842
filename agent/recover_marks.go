package agent

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/pluginhost"
	"github.com/muster-ha/muster/internal/succession"
	"github.com/muster-ha/muster/plugins"
)

// markGeneration shows the new generation at once, so that no second survivor takes
// it too, and so that old controllers that come back change nothing.
func (s *survivor) markGeneration(ctx context.Context, generation uint64) {
	self, found := s.listedSelf()
	if !found {
		return
	}
	self.Mark.Generation = generation
	s.mark(ctx, self, func(ctx context.Context, provider *pluginhost.Host, _ pluginhost.Info) error {
		return provider.Mark(ctx, self.ID, self.Mark)
	})

	cluster := s.old.Cluster
	cluster.Generation = generation
	var controllers, others []domain.Instance
	for _, instance := range succession.Suspects(cluster, s.listed) {
		instance.Mark.Generation = generation
		switch {
		case instance.ID == self.ID:
		case slices.ContainsFunc(s.old.Machines, func(c domain.Controller) bool { return c.Claim == instance.Mark.Claim }):
			controllers = append(controllers, instance)
		default:
			others = append(others, instance)
		}
	}
	var marks errgroup.Group
	marks.SetLimit(succession.ParallelNotes)
	for i, instance := range slices.Concat(controllers, others) {
		marks.Go(func() error {
			s.mark(ctx, instance, func(ctx context.Context, provider *pluginhost.Host, info pluginhost.Info) error {
				switch {
				case !info.Abilities.ListOnly:
					// Old controllers list every instance, and so see this one.
					return nil
				case i < len(controllers):
					return provider.Mark(ctx, instance.ID, instance.Mark)
				default:
					return provider.NoteSuccessor(ctx, instance.ID, instance.Mark, self.ID)
				}
			})
			return nil
		})
	}
	_ = marks.Wait()
}

// mark makes one change to an instance. The recovery is written by now, so a failure is only logged.
func (s *survivor) mark(ctx context.Context, instance domain.Instance, change func(context.Context, *pluginhost.Host, pluginhost.Info) error) {
	if ctx.Err() != nil {
		return
	}
	var info pluginhost.Info
	provider, err := s.clouds.Get(ctx, s.self.Cloud)
	if err == nil {
		info, err = provider.Info(ctx)
	}
	if err == nil {
		err = change(ctx, provider, info)
	}
	if err != nil && plugins.KindOf(err) != plugins.NotFound {
		s.Logger.WarnContext(ctx, "the instance will get its new mark only once the agent runs", "instance", instance.Name, "error", err)
	}
}
