package operationcmd

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

func powerCycleCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "power-cycle <selector>...",
		Short: "Switch machines off and on through the cloud",
		Long: `Have the cloud cut each machine's power, with no shutdown, and switch it on again.
It needs no agent, so it brings back a machine that has hung or is off. The disks
are kept. Each machine must come back with a new boot id.

If any of the machines is up, the command asks first. If it has not asked, and
--no-prompt is not given, a machine that comes back by itself is left alone.
Manual hosts, containers, and a cluster's only controller are refused.

` + RollingHelp + "\n\n" + command.SelectorHelp,
		Example: `  muster power-cycle 4 --wait
  muster power-cycle zone=r3 --batch 4 --dry-run`,
		Args: cobra.MatchAll(command.Needs("machine"), command.Selectors),
	}
	batches, waiter, prompt := BatchFlags(cmd, domain.DefaultMachineTimeout), WaiterFlags(env, cmd), command.PromptFlag(env, cmd)
	waiter.dryRunFlag(batchesUsage)
	var request *musterv1.StartRollingRequest
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if request, err = batches.Request(domain.PowerCycleOperation); err != nil {
			return err
		}
		return waiter.Validate()
	}
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, selectors []string) (err error) {
		if request.Machines, err = conn.SelectMachines(ctx, selectors); err != nil {
			return err
		}
		if waiter.dryRun {
			return showBatches(ctx, env, conn, request)
		}
		agreed, err := confirmPowerCut(ctx, conn, prompt, request.GetMachines())
		if err != nil {
			return err
		}
		request.OnlyIfDown = !agreed
		operation, err := StartRolling(ctx, env, conn, request)
		if err != nil {
			return err
		}
		return waiter.Finish(ctx, conn, operation)
	})
	return cmd
}

// confirmPowerCut asks if any of the machines is up, and reports whether the user agrees to cut the power of one that is.
func confirmPowerCut(ctx context.Context, conn *command.Conn, prompt *command.Prompt, ids []string) (agreed bool, _ error) {
	if prompt.Skip {
		return true, nil
	}
	status, err := conn.ReadStatus(ctx, conn.Model)
	if err != nil {
		return false, err
	}
	anyUp := false
	for _, machine := range status.GetMachines() {
		// A container that is up loses its power with its host. One that is named is refused, with no question.
		id := domain.MachineID(machine.GetId())
		if machine.GetAgent().GetState() == musterv1.AgentState_AGENT_STATE_STARTED && slices.Contains(ids, string(cmp.Or(id.Host(), id))) {
			anyUp = true
			prompt.Explainf("machine %s (%s) of model %s is up", id, termsafe.Line(cmp.Or(machine.GetInstance().GetDisplayName(), machine.GetHostname())), status.GetModel().GetName())
		}
	}
	if !anyUp {
		return false, nil
	}
	prompt.Explainf(`Cutting the power loses what has not been written to disk; "muster reboot" shuts down first.`)
	return true, prompt.Confirm(ctx, "Power-cycle "+domain.JoinIDs(ids)+"?")
}
