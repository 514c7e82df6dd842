package main

import (
	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/pki"
)

func rejoinCommand(env *command.Env, dataDir *string) *cobra.Command {
	return &cobra.Command{
		Use:   "rejoin",
		Short: "Bring this machine back in after rotate-ca left it behind",
		Long: `Get this machine a certificate of the cluster's present CA, and have it trust
that CA. Run this as root, with a token from "muster readmit-machine" on
standard input. The agent may be running, and follows within seconds.`,
		Example: "  musterd rejoin\n  musterd rejoin < token.txt",
		Args: func(_ *cobra.Command, args []string) error {
			// The usual error for an extra argument would quote it.
			if len(args) > 0 {
				return command.Usagef("give the token on standard input")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			token, err := env.ReadToken(cmd.Context())
			if err != nil {
				return err
			}
			invited, err := pki.ParseInvitation(token)
			if err != nil {
				return errors.New(`that is not a whole token; copy all that "muster readmit-machine" prints`)
			}
			needed, err := agent.Rejoin(cmd.Context(), *dataDir, invited)
			switch {
			case err != nil:
				return errors.New(command.Message(err))
			case !needed:
				return env.Printf("This machine has the cluster's CA already, and the controllers accept its key.")
			}
			return env.Printf("This machine has a new certificate. Its agent will use it when it next tries to connect.")
		},
	}
}
