package main

import (
	"fmt"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

func resetAdminCommand(env *command.Env, dataDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset-admin [USER]",
		Short: "Revoke an admin's certificate and print a token for a new one",
		Long: `Get back into a cluster when an admin's client is lost. Run this as root on a
controller, while the cluster is up. USER ("admin" unless given) loses their
certificate at once, and is created or made an admin if need be. Give the token
that is printed to "muster register" within a day.`,
		Example: "  musterd reset-admin\n  musterd reset-admin alice --no-prompt",
		Args:    cobra.MaximumNArgs(1),
	}
	prompt := command.PromptFlag(env, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		user := domain.AdminUser
		if len(args) > 0 {
			if user, err = domain.ParseUserName(args[0]); err != nil {
				return err
			}
		}
		invited, err := agent.ResetAdmin(cmd.Context(), *dataDir, string(user), func() error {
			return prompt.Confirm(cmd.Context(), fmt.Sprintf("Revoke any certificate of user %q, and issue a token for them as an admin?", user))
		})
		if err != nil {
			return errors.New(command.Message(err))
		}
		token, err := pki.InvitationToken(invited)
		if err != nil {
			return err
		}
		env.Noticef(`User %q has no certificate now. Run "muster register" on the new client, and give it this token:`, user)
		return env.Printf("%s", token)
	}
	return cmd
}
