package secretcmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

const secretArgument = "secret's name or URI"

func addCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add-secret NAME [KEY[#base64|#file]=VALUE...]",
		Short: "Add a secret, and print its URI",
		Long: "Add a secret, and print its URI. To let an application use it, run grant-secret,\n" +
			"and set one of its options of type secret to the URI.\n\n" + contentHelp,
		Example: "  muster add-secret db-login --file login.yaml\n  muster add-secret tls key#file=server.key --info \"For the web servers\"",
		Args:    secretFirst("secret's name"),
	}
	target := command.ModelFlags(env, cmd)
	readContent := contentFlag(env, cmd)
	info := cmd.Flags().String("info", "", "a description, which every user can see")
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		content, err := readContent(ctx, args[1:])
		if err != nil {
			return err
		}
		if content == nil {
			return command.Usagef("a secret needs content: give KEY=VALUE or --file")
		}
		added, err := command.Call(ctx, conn.Secrets().AddSecret, &musterv1.AddSecretRequest{Model: conn.Model, Name: args[0], Description: *info, Content: content})
		if err != nil {
			return err
		}
		return env.Printf("%s", domain.SecretID(added.GetId()).URI())
	})
	return cmd
}

func updateCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update-secret NAME|URI [KEY[#base64|#file]=VALUE...]",
		Short: "Give a secret new content, a new name or a new description",
		Long: "Change a secret that a user added. New content replaces all of the keys, in a new\n" +
			"revision, and each unit that has read the secret runs secret-changed.\n\n" + contentHelp,
		Example: "  muster update-secret db-login --file login.yaml --auto-prune\n  muster update-secret db-login --name postgres-login",
		Args:    secretFirst(secretArgument),
	}
	target := command.ModelFlags(env, cmd)
	readContent := contentFlag(env, cmd)
	info := cmd.Flags().String("info", "", "a description, which every user can see")
	name := cmd.Flags().String("name", "", "a new name")
	autoPrune := cmd.Flags().Bool("auto-prune", false, "from now on, remove each old revision once no unit uses it")
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		content, err := readContent(ctx, args[1:])
		if err != nil {
			return err
		}
		request := &musterv1.UpdateSecretRequest{
			Model: conn.Model, Secret: args[0], Content: content,
			Name: ifGiven(cmd, "name", name), Description: ifGiven(cmd, "info", info), AutoPrune: ifGiven(cmd, "auto-prune", autoPrune),
		}
		if content == nil && request.Name == nil && request.Description == nil && request.AutoPrune == nil {
			return command.Usagef("nothing to change: give KEY=VALUE, --file, --name, --info or --auto-prune")
		}
		if strings.Contains(*name, "=") {
			return command.Usagef(`a secret's name has no "="`)
		}
		_, err = command.Call(ctx, conn.Secrets().UpdateSecret, request)
		return err
	})
	return cmd
}

func ifGiven[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}

func removeCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove-secret NAME|URI",
		Short:   "Remove a secret, or one of its revisions",
		Long:    "Remove a secret that a user added, or one of its revisions. A secret goes with its last revision.",
		Example: "  muster remove-secret db-login\n  muster remove-secret db-login --revision 1",
		Args:    cobra.MatchAll(secretFirst(secretArgument), command.AtMost(1)),
	}
	target := command.ModelFlags(env, cmd)
	revision := revisionFlag(cmd, "remove only this revision")
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		_, err := command.Call(ctx, conn.Secrets().RemoveSecret, &musterv1.RemoveSecretRequest{Model: conn.Model, Secret: args[0], Revision: *revision})
		return err
	})
	return cmd
}

func grantCommand(env *command.Env) *cobra.Command {
	return accessCommand(env, false, &cobra.Command{
		Use:     "grant-secret NAME|URI APPLICATION[,APPLICATION...]",
		Short:   "Let applications read a secret",
		Long:    "Let every unit of some applications read a secret that a user added. No hook runs, so grant it before you put its URI in their config.",
		Example: "  muster grant-secret db-login web,worker",
	})
}

func revokeCommand(env *command.Env) *cobra.Command {
	return accessCommand(env, true, &cobra.Command{
		Use:     "revoke-secret NAME|URI APPLICATION[,APPLICATION...]",
		Short:   "Stop applications from reading a secret",
		Long:    "Stop some applications from reading a secret that a user added. Their charms may have kept what they read, so change its content too.",
		Example: "  muster revoke-secret db-login worker",
	})
}

func accessCommand(env *command.Env, revoke bool, cmd *cobra.Command) *cobra.Command {
	applications := func(args []string) []string { return strings.Split(strings.Join(args[1:], ","), ",") }
	cmd.Args = cobra.MatchAll(secretFirst(secretArgument), func(cmd *cobra.Command, args []string) error {
		if err := command.Needs("application")(cmd, args[1:]); err != nil {
			return err
		}
		return command.ApplicationNames(cmd, applications(args))
	})
	cmd.RunE = command.ModelFlags(env, cmd).Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		request := &musterv1.GrantSecretRequest{Model: conn.Model, Secret: args[0], Applications: applications(args), Revoke: revoke}
		_, err := command.Call(ctx, conn.Secrets().GrantSecret, request)
		return err
	})
	return cmd
}
