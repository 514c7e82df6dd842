package teardown

import (
	"context"
	"fmt"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// restFactor keeps a cloud that is slow to list from doing little else.
const restFactor = 2

// ListOnce returns a cluster's instances, or none if that is what the cloud says just now.
func ListOnce(ctx context.Context, provider Provider, cluster plugins.ClusterID) ([]plugins.Instance, error) {
	return askWithin(ctx, pluginhost.ListTimeout, func(ctx context.Context) ([]plugins.Instance, error) { return provider.List(ctx, cluster) })
}

// List returns a cluster's instances. A cloud in trouble may answer with an
// empty list, so it returns none only if that lasts, and tells waiting so.
func List(ctx context.Context, provider Provider, cluster plugins.ClusterID, waiting func(state string)) ([]plugins.Instance, error) {
	info, err := Ask(ctx, provider.Info)
	if err != nil {
		return nil, err
	}
	var absence attempt.Absence
	pauses := Polls(0)
	for {
		asked := time.Now()
		listed, err := askWithin(ctx, pluginhost.ListTimeout, func(ctx context.Context) ([]plugins.Instance, error) {
			listed, err := provider.List(ctx, cluster)
			if err != nil {
				absence = attempt.Absence{}
			}
			return listed, err
		})
		if err != nil || len(listed) > 0 || info.Site.ExactListings || absence.Observe(info.Site, asked, time.Now()) {
			return listed, err
		}
		state := "it lists none of the controller's instances; that is believed if it lasts until " + clockTime(absence.ProvenAt(info.Site))
		waiting(state)
		_ = loop.Pause(ctx, clock.WallClock, min(restFactor*time.Since(asked), time.Until(absence.ProvenAt(info.Site))), nil)
		if err := pauses.Wait(ctx); err != nil {
			return nil, fmt.Errorf("%w: %s", err, state)
		}
	}
}

func clockTime(at time.Time) string { return at.Local().Format(time.TimeOnly) }
