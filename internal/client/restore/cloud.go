package restore

import (
	"context"
	"fmt"
	"slices"

	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/recovery/backup"
	"github.com/muster-ha/muster/internal/recovery/succession"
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

// announce shows the restore's instance to old controllers that read only their own.
// Their marks stay as they are, so that they can carry on if the restore fails.
func (r *Restore) announce(ctx context.Context, successor plugins.InstanceID, progress teardown.Progress) error {
	if !r.info.Abilities.ListOnly {
		return nil
	}
	if err := r.noteSuccessor(ctx, r.listed, successor, progress); err != nil {
		return err
	}
	// The survey came before the wait for late releases, and old controllers that
	// are cut off may have added others since.
	listed, err := teardown.ListOnce(ctx, r.provider, r.Cluster.UUID)
	if err != nil {
		return errors.Annotate(err, "looking for controllers that the backup does not have")
	}
	return r.noteSuccessor(ctx, slices.DeleteFunc(listed, func(now plugins.Instance) bool {
		return slices.ContainsFunc(r.listed, func(before plugins.Instance) bool { return before.Mark.Claim == now.Mark.Claim })
	}), successor, progress)
}

// noteSuccessor waits for each instance that is likely to be a controller. Any other
// that refuses, as a locked one does, does not hold the restore up.
func (r *Restore) noteSuccessor(ctx context.Context, listed []plugins.Instance, successor plugins.InstanceID, progress teardown.Progress) error {
	notes, ctx := errgroup.WithContext(ctx)
	notes.SetLimit(succession.ParallelNotes)
	for _, instance := range succession.Suspects(r.Cluster, listed) {
		instance.Mark.Generation = r.Cluster.Generation
		note := func(ctx context.Context) (struct{}, error) {
			return struct{}{}, r.provider.NoteSuccessor(ctx, instance.ID, instance.Mark, successor)
		}
		notes.Go(func() error {
			if !r.likelyController(instance) {
				if _, err := teardown.Ask(ctx, note); err != nil && plugins.KindOf(err) != plugins.NotFound && ctx.Err() == nil {
					progress.Done(instance.Name, "if it has become a controller since the backup, it may be slow to learn of the restore: "+err.Error())
				}
				return nil
			}
			waited := false
			_, err := teardown.Persist(ctx, func(err error) {
				waited = true
				progress.Set(instance.Name, "it may be a controller, and must be told of the restore: "+err.Error())
			}, note)
			if err != nil && plugins.KindOf(err) != plugins.NotFound {
				return errors.Annotatef(err, "telling %s of the restore", instance.Name)
			}
			if waited {
				progress.Done(instance.Name, "told of the restore")
			}
			return nil
		})
	}
	return notes.Wait()
}

// likelyController is false for an instance that the backup has as an ordinary
// machine, and that has shown this client no sign of being anything else.
func (r *Restore) likelyController(instance plugins.Instance) bool {
	addresses := slices.Concat(r.Backup.APIAddresses, r.known.Addresses, r.Answered.WithoutQuorum, r.Answered.Silent)
	recorded := slices.ContainsFunc(r.Backup.Machines, func(m backup.Machine) bool { return m.Claim == instance.Mark.Claim })
	return !recorded || r.Backup.Controller.Key.ID == domain.MarkedMachine(instance.Mark).ID || teardown.ServesAPI(instance, r.Cluster.ControllerModel, addresses)
}
