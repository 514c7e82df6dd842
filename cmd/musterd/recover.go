package main

import (
	"log/slog"
	"net/netip"
	"os"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/logging"
)

func recoverCommand(env *command.Env, dataDir *string) *cobra.Command {
	recovery := agent.Recovery{
		Clock: clock.WallClock, Logger: slog.New(logging.TextHandler(os.Stderr, slog.LevelWarn)),
	}
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Make this stopped controller the only one, when quorum is lost for good",
		Long: `Make this controller the only one of its cluster, when a majority of the
controllers is gone for good or all have changed address. Stop the agent first,
and start it afterwards. Run this on one survivor only.

It shows what it will do and asks, keeps a copy of the old state, and refuses
while the cluster is alive. It releases no machine. Those that were being added
or removed are held, since this controller may not have heard how that ended.`,
		Example: "  musterd recover\n  musterd recover --address 10.0.4.7 --no-prompt",
		Args:    cobra.NoArgs,
	}
	prompt := command.PromptFlag(env, cmd)
	cmd.Flags().TextVar(&recovery.Address, "address", netip.Addr{}, "this machine's new `IP`, if the cloud does not report it")
	cmd.Flags().Uint64Var(&recovery.Generation, "generation", 0, "the new generation, if the cloud cannot be asked or shows a later one than this machine's")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if recovery.Address.IsUnspecified() || recovery.Address.IsMulticast() {
			return errors.Errorf("--address: %s is not a machine's address", recovery.Address)
		}
		recovery.DataDir, recovery.Address = *dataDir, recovery.Address.Unmap()
		recovery.Confirm = func(plan agent.RecoveryPlan) error {
			showPlan(env, plan)
			return prompt.Confirm(cmd.Context(), "Recover?")
		}
		plan, err := recovery.Run(cmd.Context())
		if err != nil {
			return err
		}
		return showResult(env, plan)
	}
	return cmd
}

func showPlan(env *command.Env, plan agent.RecoveryPlan) {
	env.Noticef("The only controller of %q will be %s, as generation %d, at %s.",
		plan.Cluster, plan.Survivor, plan.Generation, domain.JoinIDs(plan.APIAddresses))
	env.Noticef("Its raft log ends at entry %d. Any later change that only other controllers have is lost.", plan.LastEntry)
	showMachines(env, "These controllers will become ordinary machines, and are not released:", plan.Demoted)
	if len(plan.Held) > 0 {
		env.Noticef("These machines were being added or removed. They will be held for you to decide, and are not released:")
	}
	for _, held := range plan.Held {
		env.Noticef("  %s: %s", held.NamedMachine, held.Reason)
	}
	showMachines(env, "These instances are marked as the cluster's, but are not on record. They are left running:", plan.Unknown)
	env.Noticef("The present state will be kept in %s.", plan.Kept)
}

func showMachines(env *command.Env, heading string, machines []agent.NamedMachine) {
	if len(machines) > 0 {
		env.Noticef("%s", heading)
	}
	for _, machine := range machines {
		env.Noticef("  %s", machine)
	}
}

func showResult(env *command.Env, plan agent.RecoveryPlan) error {
	for _, held := range plan.Held {
		env.Warnf("%s is held: %s", held.NamedMachine, held.Remedy)
	}
	for _, unknown := range plan.Unknown {
		env.Warnf(`%s is not on record: run "muster adopt-machine -m %s %s" to take it back, or release it in the cloud`, unknown, unknown.Model, unknown.Instance)
	}
	if plan.Moved {
		env.Noticef(`Once it runs, each client needs "muster reconnect %s".`, plan.APIAddresses[0])
	}
	next := `run "muster enable-ha"`
	if plan.Destroying {
		next = `run "muster destroy-controller" again: the controller was being destroyed`
	}
	return env.Printf("Recovered %q on %s. Start the agent, then %s.", plan.Cluster, plan.Survivor, next)
}

func redirectCommand(env *command.Env, dataDir *string) *cobra.Command {
	return &cobra.Command{
		Use:   "redirect ADDRESS",
		Short: "Tell this machine's agent where its controller is now",
		Long: `Point this machine's agent at a controller that has been restored or has moved.
The controller must answer at ADDRESS, with a certificate of this cluster.

An agent that has lost its controller follows within seconds. One that is still
attached to an old controller follows when it is restarted.`,
		Example: "  musterd redirect 10.0.4.7:17070",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`give one address of a controller, as in "musterd redirect 10.0.4.7"`)
			}
			address, err := agent.Redirect(cmd.Context(), *dataDir, args[0])
			if err != nil {
				return err
			}
			return env.Printf("The agent will next connect to %s.", address)
		},
	}
}
