package restore

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/plugins"
)

// list reads the cluster's instances. An empty listing would hide newer
// generations and machine numbers, so the first must last to be believed.
func (r *Restore) list(ctx context.Context) (err error) {
	cluster := r.Backup.Cluster.UUID
	if r.listsNothing {
		r.listed, err = teardown.ListOnce(ctx, r.provider, cluster)
	} else {
		var told string
		r.listed, err = teardown.List(ctx, r.provider, cluster, func(state string) {
			if state != told && r.Waiting != nil {
				r.Waiting(fmt.Sprintf("cloud %q: %s", r.cloud.Name, state))
			}
			told = state
		})
	}
	r.listsNothing = err == nil && len(r.listed) == 0
	return err
}

// orderErases has the old controllers' disks erased whenever they are released.
// They lose their role in the restore, and release 0.1.0 left no such order.
func (r *Restore) orderErases(ctx context.Context, progress teardown.Progress) {
	if !r.info.Abilities.Erase {
		return
	}
	addresses := slices.Concat(r.Backup.APIAddresses, r.known.Addresses)
	for _, instance := range r.listed {
		if !teardown.ServesAPI(instance, r.Cluster.ControllerModel, addresses) || instance.Mark.Tenure != plugins.Acquired {
			continue
		}
		_, err := teardown.Ask(ctx, func(ctx context.Context) (struct{}, error) {
			return struct{}{}, r.provider.EraseOnRelease(ctx, instance.ID, instance.Mark)
		})
		if err != nil && plugins.KindOf(err) != plugins.NotFound && ctx.Err() == nil {
			progress.Done(instance.Name, "its disks hold the cluster's keys, and may not be erased on release: "+err.Error())
		}
	}
}
