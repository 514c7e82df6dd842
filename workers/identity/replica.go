package identity

import (
	"context"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/core/domain"
)

// runningMember returns the member that the config has the machine run, if any.
func (w *Worker) runningMember() domain.MemberID {
	if controller := w.config.Agent.Get().Controller; controller != nil {
		return controller.Member
	}
	return ""
}

// chooseMember returns the raft member id to use. A machine gives up the one that it
// runs only when its replica has found itself damaged, and has stopped.
func (w *Worker) chooseMember(ctx context.Context) (domain.MemberID, error) {
	running := w.runningMember()
	onDisk, err := replica.MemberIn(w.dir.Replica())
	if err != nil {
		return "", errors.Annotate(err, "reading the replica's member id")
	}
	if newReplica := onDisk != "" && onDisk != running; running == "" || newReplica {
		return replica.Prepare(w.dir.Replica())
	}
	damage, _ := w.config.Agent.Damaged(running)
	if damage == nil {
		return running, nil
	}
	past, err := w.dir.PastDamage()
	if err != nil || !domain.MayRejoin(past, w.config.Clock.Now()) {
		return running, err
	}
	// This call needs quorum, and changes nothing. With this replica stopped, only the others can answer it.
	if _, err := loop.Call(ctx, callTimeout, w.config.Client.Agent().Renew, &musterv1.RenewRequest{Member: string(running)}); err != nil {
		return "", errors.Annotate(err, "the replica is damaged, and stays in place until the other controllers have a majority")
	}
	folder, err := w.dir.SetAsideReplica(*damage)
	if err != nil {
		return "", errors.Annotate(err, "setting the damaged replica aside")
	}
	w.config.Logger.WarnContext(ctx, "set the damaged replica aside, to rejoin under a new id", "reason", damage.Reason, "kept-in", folder)
	return replica.Prepare(w.dir.Replica())
}

// keepEarlierState sets aside a replica whose generation has been superseded: it
// may hold changes that the backup or the survivor lacked. It reports whether
// the assignment may now be followed.
func (w *Worker) keepEarlierState(ctx context.Context, assignment *musterv1.AttachResponse) (ready bool, err error) {
	config, generation := w.config.Agent.Get(), assignment.GetGeneration()
	self, err := config.Identity()
	switch {
	case err != nil:
		return false, err
	case self.Generation >= generation, !w.dir.HasReplica():
		return true, nil
	case config.Controller == nil && w.dir.Kept(generation).HasReplica():
		// This is the empty replica that the machine is about to rejoin with.
		return true, nil
	}
	w.notifyOtherControllers(ctx, self.Generation, generation)
	if w.config.Agent.OnTrial() {
		// The previous release may take over again, and would erase a replica that was set
		// aside. With the old certificate, the controllers have it upgraded first instead.
		return false, w.record(assignment)
	}
	kept, err := w.config.Agent.KeepReplica(generation)
	if err != nil {
		return false, errors.Annotatef(err, "keeping the state of generation %d", self.Generation)
	}
	w.config.Logger.WarnContext(ctx, "the cluster has been restored or recovered; this machine has kept its old copy of the state",
		"generation", generation, "kept-in", kept)
	return true, nil
}

// notifyTimeout outlasts a round of calls to controllers that do not answer.
const notifyTimeout = 5 * time.Second

// notifyOtherControllers has a controller notify the others of a newer generation while
// it is still one of them. Otherwise they may keep a majority, and accept changes.
func (w *Worker) notifyOtherControllers(ctx context.Context, own, newer uint64) {
	if err := w.config.Agent.NoteSuperseded(domain.Supersession{Generation: newer}); err != nil {
		w.config.Logger.ErrorContext(ctx, "could not record that a newer generation exists", "error", err)
	}
	giveUp := w.config.Clock.After(notifyTimeout)
	for w.config.Agent.Get().Controller != nil {
		known, changed := w.config.Agent.Superseded(own)
		if known.PassedOn {
			return
		}
		select {
		case <-changed:
		case <-giveUp:
			return
		case <-ctx.Done():
			return
		}
	}
}
