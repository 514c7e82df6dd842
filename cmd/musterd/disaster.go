package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"

	"github.com/juju/clock"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent"
	"github.com/muster-ha/muster/internal/cli/command"
	"github.com/muster-ha/muster/internal/domain"
)

func recoverCommand(dataDir *string) *cobra.Command {
	env := &command.Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	recovery := agent.Recovery{
		Clock: clock.WallClock, Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Make this stopped controller the only one, when quorum is lost for good",
		Long: `Make this controller the only one of its cluster, when a majority of the
controllers is gone for good or all have changed address. Stop the agent first,
and start it afterwards. Run this on one survivor only.

It shows what it will do and asks, keeps a copy of the old state, and refuses
while the cluster is alive. It releases no machine.`,
		Example: "  musterd recover\n  musterd recover --address 10.0.4.7 --no-prompt",
		Args:    cobra.NoArgs,
	}
	prompt := command.PromptFlag(env, cmd)
	cmd.Flags().TextVar(&recovery.Address, "address", netip.Addr{}, "this machine's new `IP`, if the cloud does not report it")
	cmd.Flags().Uint64Var(&recovery.Generation, "generation", 0, "the new generation, if the cloud cannot be asked or shows a later one than this machine's")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if recovery.Address.IsUnspecified() || recovery.Address.IsMulticast() {
			return fmt.Errorf("--address: %s is not a machine's address", recovery.Address)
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
		if plan.Moved {
			env.Noticef(`Once it runs, each client needs "muster reconnect %s".`, plan.APIAddresses[0])
		}
		return env.Printf(`Recovered. Start the agent, then run "muster enable-ha".`)
	}
	return cmd
}

func showPlan(env *command.Env, plan agent.RecoveryPlan) {
	env.Noticef("Machine %s will be the only controller of %q, as generation %d, at %s.",
		plan.Machine, plan.Cluster, plan.Generation, domain.JoinIDs(plan.APIAddresses))
	env.Noticef("Its log ends at entry %d. Any later change is lost.", plan.LastEntry)
	if len(plan.Demoted) > 0 {
		env.Noticef("These will be ordinary machines, and are not released: %s.", domain.JoinIDs(plan.Demoted))
	}
	env.Noticef("The present state will be kept in %s.", plan.Kept)
}

func redirectCommand(dataDir *string) *cobra.Command {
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
				return errors.New("give one address of a controller")
			}
			address, err := agent.Redirect(cmd.Context(), *dataDir, args[0])
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The agent will next connect to %s.\n", address)
			return err
		},
	}
}
