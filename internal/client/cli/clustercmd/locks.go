package clustercmd

import (
	"context"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
)

// locksTimeout outlasts an election, and a controller's wait to find that it has no quorum.
const locksTimeout = 10 * time.Second

// checkLocks refuses to kill a cluster that says it has a locked machine. Whether or
// not a controller answers, the locks that the cloud shows are checked afterwards.
func (r *teardownRun) checkLocks(ctx context.Context) error {
	if len(r.record.Addresses) == 0 || r.file.Stage == teardown.Bootstrapping || r.file.Stage == teardown.Drained {
		return nil
	}
	locks, err := r.readLocks(ctx)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		r.env.Verbosef("cannot ask for the locks: %v", err)
		return nil
	case len(locks.GetModels()) == 0:
		return nil
	}
	reason := strings.Join(lists.Map(locks.GetModels(), func(model *musterv1.ModelLocks) string {
		return domain.ExplainLocks(model.GetModel(), lists.Map(model.GetMachines(), func(id string) domain.MachineID { return domain.MachineID(id) }))
	}), "; ")
	if locks.GetStale() {
		reason += `. That needs quorum: bring a majority of the controllers back, or run "musterd recover" on one`
	}
	return errors.Errorf("nothing was released: %s", reason)
}

func (r *teardownRun) readLocks(ctx context.Context) (*musterv1.ListLocksResponse, error) {
	conn, err := r.env.Connect(r.record)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return command.CallWithin(ctx, locksTimeout, conn.Locks().ListLocks, &musterv1.ListLocksRequest{})
}
