package identity

import (
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

// keepEarlierState sets aside a replica whose generation has been superseded: it
// may hold changes that the backup or the survivor lacked. It reports whether
// the assignment may now be followed.
func (w *Worker) keepEarlierState(ctx context.Context, assignment *musterv1.AttachResponse) (ready bool, err error) {
	config, generation := w.config.Agent.Get(), assignment.GetGeneration()
	holds, err := config.Identity()
	switch {
	case err != nil:
		return false, err
	case holds.Generation >= generation, !w.dir.HasReplica():
		return true, nil
	case config.Controller == nil && w.dir.Kept(generation).HasReplica():
		// This is the empty replica that the machine is about to enlist with.
		return true, nil
	}
	w.warnOtherControllers(ctx, holds.Generation, generation)
	if w.config.Agent.OnTrial() {
		// The release before may take over again. It erases what is kept, unless its
		// certificate still shows the controllers that it must be upgraded first.
		return false, w.record(assignment)
	}
	kept, err := w.config.Agent.KeepReplica(generation)
	if err != nil {
		return false, errors.Annotatef(err, "keeping the state of generation %d", holds.Generation)
	}
	w.config.Logger.WarnContext(ctx, "the cluster has been restored or recovered; this machine has kept its old copy of the state",
		"generation", generation, "kept-in", kept)
	return true, nil
}
