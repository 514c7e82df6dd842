package applycmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/applyfile"
	"github.com/muster-ha/muster/internal/client/cli/bundlecmd"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

// reviewPrune checks what a plan would remove, and asks the operator.
// It then limits the request to those removals.
func (c *apply) reviewPrune(
	ctx context.Context, conn *command.Conn, file applyfile.File, whole *musterv1.DeployBundleRequest, response *musterv1.DeployBundleResponse,
) (describe.Machines, error) {
	request := whole.GetDeclaration()
	plan, applications := response.GetDeclaration(), bundlecmd.Removed(response, declaration.OfApplication)
	request.Consent, whole.ConsentApplications = &musterv1.Consent{}, applications
	if len(plan.GetRemovals())+len(applications) == 0 {
		return describe.Machines{}, nil
	}
	machines, err := describe.ReadMachines(ctx, conn, conn.Model)
	if err != nil {
		return machines, err
	}
	for _, removal := range plan.GetRemovals() {
		request.Consent.Machines = append(request.Consent.Machines, removal.GetMachine())
	}
	if file.Incomplete != nil && len(applications) > 0 {
		return machines, fmt.Errorf("%w. Nothing was changed; --prune would have removed %s from model %s", file.Incomplete, strings.Join(applications, ", "), machines.Model)
	}
	if file.Incomplete != nil {
		return machines, fmt.Errorf("%w. Nothing was changed; --prune would have removed %d of the machines of model %s", file.Incomplete, len(plan.GetRemovals()), machines.Model)
	}
	// With a list of placements health does not decide, and the controller is one that has checked.
	if !file.NeedsFormat2() {
		err = checkHealthyAreKept(plan, machines)
	}
	if err != nil || c.dryRun || c.prompt.Skip {
		return machines, err
	}
	if len(applications) > 0 {
		c.env.Warnf("in model %s, --prune will remove these applications, with their relations and %s: %s",
			machines.Model, describe.UnitList(bundlecmd.Removed(response, declaration.OfUnit)), strings.Join(applications, ", "))
	}
	if len(plan.GetRemovals()) == 0 {
		return machines, c.prompt.Confirm(ctx, "Continue?")
	}
	machines.WarnOfRemovals(c.env, "in model "+machines.Model+", --prune:", plan.GetRemovals())
	return machines, c.prompt.Confirm(ctx, describe.ReleaseQuestion)
}

// checkHealthyAreKept refuses a plan that keeps a down machine instead of a healthy one.
// A controller of release 0.1.0 makes such plans, and does not check them.
func checkHealthyAreKept(plan *musterv1.ApplyResponse, machines describe.Machines) error {
	fates := map[musterv1.Fate]declaration.Fate{musterv1.Fate_FATE_KEPT: declaration.Kept, musterv1.Fate_FATE_REMOVED: declaration.Removed}
	var entries []declaration.Entry
	health := map[domain.MachineID]declaration.Health{}
	for _, planned := range plan.GetMachines() {
		id, machine := domain.MachineID(planned.GetId()), machines.Get(planned.GetId())
		entries = append(entries, declaration.Entry{ID: id, Label: planned.GetLabel(), Fate: fates[planned.GetFate()]})
		switch agent, instance := machine.GetAgent().GetState(), machine.GetInstance().GetState(); {
		case machine == nil, machine.GetController() != nil, agent == musterv1.AgentState_AGENT_STATE_PENDING:
		case agent == musterv1.AgentState_AGENT_STATE_DOWN,
			instance == musterv1.InstanceState_INSTANCE_STATE_ERROR, instance == musterv1.InstanceState_INSTANCE_STATE_STOPPED:
			health[id] = declaration.Unhealthy
		default:
			health[id] = declaration.Healthy
		}
	}
	return declaration.CheckPrune(machines.Model, entries, health)
}
