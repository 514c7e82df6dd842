package identity

import (
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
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
	if err := w.confirmMajority(ctx, running); err != nil {
		return "", errors.Annotate(err, "the replica is damaged, and stays in place until the other controllers have a majority")
	}
	folder, err := w.dir.SetAsideReplica(*damage)
	if err != nil {
		return "", errors.Annotate(err, "setting the damaged replica aside")
	}
	w.config.Logger.WarnContext(ctx, "set the damaged replica aside, to rejoin under a new id", "reason", damage.Reason, "kept-in", folder)
	return replica.Prepare(w.dir.Replica())
}

// confirmMajority makes a call that needs quorum and changes nothing. With this
// replica stopped, only the others can give that.
func (w *Worker) confirmMajority(ctx context.Context, member domain.MemberID) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := w.config.Client.Agent().Renew(ctx, &musterv1.RenewRequest{Member: string(member)})
	return err
}
