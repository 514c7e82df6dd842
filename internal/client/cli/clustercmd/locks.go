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

// mostLocksNamed bounds the machines in a refusal.
const mostLocksNamed = 20

// checkLocks refuses to kill a cluster that says it has a locked machine. If no controller
// answers, it leaves the decision to checkSeenLocks.
func (r *teardownRun) checkLocks(ctx context.Context) error {
	if len(r.record.Addresses) == 0 || r.file.Stage == teardown.Bootstrapping || r.file.Stage == teardown.Drained {
		return nil
	}
	locks, err := r.readLocks(ctx)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errors.NotImplemented):
		// Release 0.1.0 has no locks.
		return nil
	case err != nil:
		r.env.Verbosef("cannot ask for the locks: %v", err)
		r.locksUnknown = true
		return nil
	case len(locks.GetModels()) == 0 && locks.GetStale():
		// A controller that has been cut off may have missed a lock.
		r.locksUnknown = true
		return nil
	case len(locks.GetModels()) == 0:
		// The controllers are released first, so a second run could not ask them.
		return teardown.ForgetLocks(r.env.Store, r.record.Name)
	}
	reason := strings.Join(lists.Map(locks.GetModels(), func(model *musterv1.ModelLocks) string {
		return domain.ExplainLocks(model.GetModel(), lists.Map(model.GetMachines(), func(id string) domain.MachineID { return domain.MachineID(id) }))
	}), "; ")
	if locks.GetStale() {
		reason += `. That needs quorum: bring a majority of the controllers back, or run "musterd recover" on one`
	}
	return errors.Errorf("nothing was released: %s", reason)
}

// checkSeenLocks refuses to release a machine that was locked when this client last heard of it.
func (r *teardownRun) checkSeenLocks(claims []teardown.Claim) error {
	if !r.locksUnknown || r.ignoreLocks {
		return nil
	}
	const wayOut = "add --ignore-locks to release every machine all the same"
	seen, err := teardown.ReadLocks(r.env.Store, r.record.Name)
	if err != nil {
		return errors.Errorf("nothing was released: the controllers cannot say which machines are locked, and nor can this client: %v; %s", err, wayOut)
	}
	locked := lists.Map(lists.Filter(claims, seen.Guard), func(c teardown.Claim) string { return r.file.FullName(c.Machine) + " (" + c.Node() + ")" })
	if len(locked) == 0 {
		return nil
	}
	return errors.Errorf(`nothing was released: the controllers cannot say which machines are locked, and this client last saw a lock on %s. `+
		`Bring the controllers back and run "muster unlock-machine", or %s`, lists.Abridge(locked, ", ", mostLocksNamed), wayOut)
}

func (r *teardownRun) readLocks(ctx context.Context) (*musterv1.ListLocksResponse, error) {
	conn, err := r.env.Connect(r.record)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return command.CallWithin(ctx, locksTimeout, conn.Locks().ListLocks, &musterv1.ListLocksRequest{})
}
