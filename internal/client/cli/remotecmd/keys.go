package remotecmd

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/sshkeys"
)

// maxKeyFile is the most bytes of keys that a model may have.
const maxKeyFile = 256 << 10

type listedKey struct {
	Fingerprint string      `json:"fingerprint"       yaml:"fingerprint"`
	Comment     machineText `json:"comment,omitempty" yaml:"comment,omitempty"`
	Key         machineText `json:"key"               yaml:"key"`
	Owners      []string    `json:"owners,omitempty"  yaml:"owners,omitempty"`
}

func listKeysCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ssh-keys",
		Aliases: []string{"list-ssh-keys"},
		Short:   "List the SSH keys that may log in to a model's machines",
		Example: "  muster ssh-keys\n  muster ssh-keys --full",
		Args:    command.AtMost(0),
	}
	target := command.ModelFlags(env, cmd)
	full := cmd.Flags().Bool("full", false, "show whole keys, and not fingerprints")
	output := command.OutputFlags(env, cmd, plainFormat, command.Formats[[]listedKey]{plainFormat: func(w io.Writer, keys []listedKey) error {
		for _, key := range keys {
			line := sshkeys.Name(key.Fingerprint, string(key.Comment))
			if *full {
				line = string(key.Key)
			}
			if _, err := fmt.Fprintln(w, termsafe.Text(line)); err != nil {
				return err
			}
		}
		return nil
	}})
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		listing, err := command.Call(ctx, conn.SSH().ListSSHKeys, &musterv1.ListSSHKeysRequest{Model: conn.Model})
		if err != nil {
			return err
		}
		keys := []listedKey{}
		for _, key := range listing.GetKeys() {
			keys = append(keys, listedKey{
				Fingerprint: key.GetFingerprint(), Comment: machineText(key.GetComment()), Key: machineText(key.GetLine()), Owners: key.GetOwners(),
			})
		}
		if len(keys) == 0 {
			env.Infof("model %q has no SSH keys", conn.Model)
		}
		return output.Write(keys)
	})
	return cmd
}

func addKeyCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add-ssh-key KEY|FILE|- ...",
		Short: "Let SSH keys log in to a model's machines",
		Long: `Add public keys to the model's authorized-keys. Give each as its text, or name a
file of them; - is standard input.

Running machines get them at once, and one that is down when it comes back.

The keys are yours, or with --user another user's. remove-user takes a key out of
every model when it removes the key's last owner.`,
		Example: `  muster add-ssh-key ~/.ssh/id_ed25519.pub
  muster add-ssh-key -m web --user bob "$(cat colleague.pub)"`,
		Args: command.Needs("key"),
	}
	target := command.ModelFlags(env, cmd)
	request := &musterv1.ChangeSSHKeysRequest{}
	cmd.Flags().StringVar(&request.User, "user", "", "the `name` of the user whose keys these are (default: you)")
	cmd.SetFlagErrorFunc(keyFlagError)
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		for i, arg := range args {
			lines, err := keysIn(arg, i+1, env.Stdin)
			if err != nil {
				return err
			}
			request.Add = append(request.Add, lines...)
		}
		return nil
	}
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, _ []string) error {
		return changeKeys(ctx, env, conn, request)
	})
	return cmd
}

// keyFlagError keeps a private key out of the error: its text starts with
// hyphens, so it is taken for a flag, and quoted.
func keyFlagError(cmd *cobra.Command, err error) error {
	if strings.Contains(err.Error(), "PRIVATE KEY") {
		return command.Usagef("this is a private key; give the public one, from the .pub file")
	}
	return cmd.Root().FlagErrorFunc()(cmd, err)
}

// keysIn returns the keys that an argument gives. No error quotes the argument
// unless it names a file, since it may be a private key.
func keysIn(arg string, position int, stdin io.Reader) ([]string, error) {
	source, content := "standard input", stdin
	if arg != "-" {
		file, err := os.Open(arg)
		switch {
		case err == nil:
			defer func() { _ = file.Close() }()
			source, content = arg, file
		case strings.ContainsAny(arg, " \t\n"):
			source, content = fmt.Sprintf("argument %d, which names no file", position), strings.NewReader(arg)
		case errors.Is(err, fs.ErrNotExist):
			return nil, command.Usagef("%q is neither a file nor a key; put a key's text in quotes", arg)
		default:
			return nil, err
		}
	}
	text, err := io.ReadAll(io.LimitReader(content, maxKeyFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxKeyFile {
		return nil, errors.Errorf("%s: more than %d KiB, which is too much for keys", source, maxKeyFile>>10)
	}
	keys, err := sshkeys.Read(string(text))
	if err != nil {
		return nil, errors.Annotate(err, source)
	}
	return sshkeys.Lines(keys), nil
}

func removeKeyCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove-ssh-key FINGERPRINT|COMMENT|KEY ...",
		Short: "Stop SSH keys from logging in to a model's machines",
		Long: `Remove keys from the model's authorized-keys, and so from its machines. Name each
as "muster ssh-keys" shows it.

Open sessions go on. A copy of the key that muster did not install stays.`,
		Example: `  muster remove-ssh-key me@old-laptop
  muster remove-ssh-key SHA256:n0JvVbQ1zXkT7m2cR9pLw4sYd8eHfA3uGiK6oBtN5qE`,
		Args: command.Needs("key"),
	}
	target := command.ModelFlags(env, cmd)
	cmd.SetFlagErrorFunc(keyFlagError)
	cmd.RunE = target.Connected(func(ctx context.Context, conn *command.Conn, args []string) error {
		return changeKeys(ctx, env, conn, &musterv1.ChangeSSHKeysRequest{Remove: args})
	})
	return cmd
}

func changeKeys(ctx context.Context, env *command.Env, conn *command.Conn, request *musterv1.ChangeSSHKeysRequest) error {
	request.Model = conn.Model
	changes, err := command.Call(ctx, conn.SSH().ChangeSSHKeys, request)
	for _, key := range changes.GetAdded() {
		env.Infof("added %s to model %q", sshkeys.Name(key.GetFingerprint(), key.GetComment()), conn.Model)
	}
	for _, key := range changes.GetPresent() {
		env.Infof("model %q already has %s; to change its comment or options, remove it first", conn.Model, sshkeys.Name(key.GetFingerprint(), key.GetComment()))
	}
	if err == nil && request.GetUser() != "" {
		env.Infof("user %q owns the keys given", request.GetUser())
	}
	for _, key := range changes.GetRemoved() {
		env.Infof("removed %s from model %q", sshkeys.Name(key.GetFingerprint(), key.GetComment()), conn.Model)
	}
	return err
}
