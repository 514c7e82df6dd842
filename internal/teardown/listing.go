package teardown

import (
	"context"
	"fmt"
	"time"

	"github.com/muster-ha/muster/internal/attempt"
	"github.com/muster-ha/muster/internal/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// List returns a cluster's instances. A cloud in trouble may answer with an
// empty list, so it returns none only if that lasts, and tells waiting so.
func List(ctx context.Context, provider *pluginhost.Host, cluster plugins.ClusterID, waiting func(state string)) ([]plugins.Instance, error) {
	info, err := Ask(ctx, provider.Info)
	if err != nil {
		return nil, err
	}
	var absence attempt.Absence
	var backoff Backoff
	for {
		asked := time.Now()
		listed, err := Ask(ctx, func(ctx context.Context) ([]plugins.Instance, error) {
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
		if err := backoff.Wait(ctx); err != nil {
			return nil, fmt.Errorf("%w: %s", err, state)
		}
	}
}

func clockTime(at time.Time) string { return at.Local().Format(time.TimeOnly) }
