package usercmd

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/core/sshkeys"
	"github.com/muster-ha/muster/internal/pki"
)

var accessFlagValues = map[string]musterv1.Access{
	"read": musterv1.Access_ACCESS_READ, "read-only": musterv1.Access_ACCESS_READ,
	"admin": musterv1.Access_ACCESS_SUPERUSER, "superuser": musterv1.Access_ACCESS_SUPERUSER,
	"none": musterv1.Access_ACCESS_NONE, "login": musterv1.Access_ACCESS_NONE,
}

// expiresFlag gives a command --expires, and the PreRunE that checks it.
func expiresFlag(cmd *cobra.Command) *time.Duration {
	expires := cmd.Flags().Duration("expires", 24*time.Hour, "how long the token lasts, up to 720h")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *expires <= 0 {
			return command.Usagef("--expires must be more than zero")
		}
		return nil
	}
	return expires
}

func printToken(env *command.Env, invited *musterv1.Invitation) error {
	token, err := pki.InvitationToken(invited)
	if err != nil {
		return err
	}
	env.Infof(`Send the user this token for "muster register". It works once, until %s:`, describe.LocalTimes(time.Local).Full(invited.GetExpires()))
	return env.Printf("%s", token)
}

func addCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add-user NAME [DISPLAY-NAME]",
		Short: "Add a user, and print the token that they register with",
		Long: `Add a user, and print a token for "muster register". Whoever uses the token first
becomes the user, so send it privately.

An admin may do everything, in every model. A user with read access may look at
everything but secrets, and change nothing. A user with none has only the models
that "muster grant" gives them. DISPLAY-NAME is accepted, as in Juju, and ignored.`,
		Example: "  muster add-user bob\n  muster add-user alice --access admin --expires 2h\n  muster add-user carol --access none",
		Args:    cobra.MatchAll(command.Needs("user"), command.AtMost(2), startsWithUser),
	}
	target := command.ControllerFlag(env, cmd)
	accessName := cmd.Flags().String("access", "read", "what the user may do in every model: none, read or admin")
	expires := expiresFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		access, known := accessFlagValues[*accessName]
		if !known {
			return command.Usagef("bad value %q for --access: want none, read or admin", *accessName)
		}
		conn, err := target.Connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		response, err := command.Call(cmd.Context(), conn.Users().AddUser, &musterv1.AddUserRequest{Name: args[0], Access: access, ValidFor: durationpb.New(*expires)})
		if err != nil {
			return err
		}
		if len(args) > 1 {
			env.Warnf("ignoring %q: muster keeps no display names", args[1])
		}
		env.Infof("added user %q with %s access", args[0], accessWord(accessNames[access]))
		if access == musterv1.Access_ACCESS_NONE {
			env.Infof(`To give them a model: muster grant %s read|write|admin MODEL`, args[0])
		}
		return printToken(env, response.GetInvitation())
	}
	return cmd
}

func resetCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset-user NAME",
		Short: "Revoke a user's certificate and token, and print a new token",
		Long: `Revoke a user's certificate and any unused token at once, and print a new token
for "muster register". Use it when a client is lost, or a token has expired.
Their grants and SSH keys stay, unless a restore has suspended the user. Take out
the keys of a lost client with remove-ssh-key.`,
		Example: "  muster reset-user bob",
		Args:    oneUser,
	}
	target, prompt, expires := command.ControllerFlag(env, cmd), command.PromptFlag(env, cmd), expiresFlag(cmd)
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		if err := prompt.Confirm(ctx, fmt.Sprintf("Lock %s out until they register again?", whom(conn, args[0]))); err != nil {
			return err
		}
		response, err := command.Call(ctx, conn.Users().ResetUser, &musterv1.ResetUserRequest{Name: args[0], ValidFor: durationpb.New(*expires)})
		if err != nil {
			return err
		}
		env.Infof("revoked the certificate and any unused token of user %q", args[0])
		return printToken(env, response.GetInvitation())
	})
	return cmd
}

func removeCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove-user NAME",
		Short: "Remove a user at once",
		Long: `Remove a user. Their certificate stops working at once, and their open calls end.
The SSH keys that they added, or that were added for them, are taken out of every
model, unless another user owns them too. The last admin cannot be removed.`,
		Example: "  muster remove-user bob\n  muster remove-user bob --no-prompt",
		Args:    oneUser,
	}
	target, prompt := command.ControllerFlag(env, cmd), command.PromptFlag(env, cmd)
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		if err := prompt.Confirm(ctx, fmt.Sprintf("Remove %s, and their SSH keys?", whom(conn, args[0]))); err != nil {
			return err
		}
		response, err := command.Call(ctx, conn.Users().RemoveUser, &musterv1.RemoveUserRequest{Name: args[0]})
		if err != nil {
			return err
		}
		env.Infof("removed user %q", args[0])
		reportKeys(env, "removed SSH key %s from %s", response.GetRemovedKeys())
		return nil
	})
	return cmd
}

func enableCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "enable-user NAME",
		Short: "Let in a user whom a restore suspended",
		Long: `Give a user back the certificate, unused token, grants and SSH keys that they had when
the backup was taken. A restore suspends them all, since it cannot know who has
been removed or reset since.

If the user was reset after the backup, run reset-user instead: this would bring
back the certificate that was revoked. That goes for "admin" too, whose older
certificates this lets in.`,
		Example: "  muster enable-user bob",
		Args:    oneUser,
	}
	target := command.ControllerFlag(env, cmd)
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		response, err := command.Call(ctx, conn.Users().EnableUser, &musterv1.EnableUserRequest{Name: args[0]})
		switch {
		case err != nil:
			return err
		case response.GetWasSuspended():
			env.Infof("enabled user %q", args[0])
		default:
			env.Infof("user %q is not suspended; nothing changed", args[0])
		}
		reportKeys(env, "added SSH key %s to %s", response.GetAddedKeys())
		warnIfLeftBehind(ctx, env, conn, args[0])
		return nil
	})
	return cmd
}

// warnIfLeftBehind says so if the certificate that a user has been given back is of a CA that has been replaced.
func warnIfLeftBehind(ctx context.Context, env *command.Env, conn *command.Conn, user string) {
	rotation, err := command.Call(ctx, conn.Authority().GetRotation, &musterv1.GetRotationRequest{})
	if err != nil {
		env.Verbosef("could not ask whom rotate-ca has left behind: %s", command.Message(err))
	}
	if holder, left := lists.Find(rotation.GetLeftBehind(), func(h *musterv1.CertificateHolder) bool { return h.GetUser() == user }); left {
		env.Warnf("rotate-ca has left user %q behind, so their certificate may be refused; if it is, %s", user, holder.GetWayBack())
	}
}

// reportKeys prints a line for each key. The format takes the key, and where it is.
func reportKeys(env *command.Env, format string, keys []*musterv1.UserSSHKey) {
	for _, key := range keys {
		where := "the model defaults"
		if key.GetModel() != "" {
			where = fmt.Sprintf("model %q", key.GetModel())
		}
		env.Infof(format, sshkeys.Name(key.GetFingerprint(), key.GetComment()), where)
	}
}

func whom(conn *command.Conn, user string) string {
	text := fmt.Sprintf("user %q of controller %q", user, conn.Record.Name)
	if user == conn.Record.User {
		text += " (that is you)"
	}
	return text
}
