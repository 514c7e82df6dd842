// Package sshflags holds the flags of the commands that enrol a host over SSH.
package sshflags

import (
	"context"
	"os"
	"os/user"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/enrol"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
)

// Flags say how to log in to a host.
type Flags struct {
	env                            *command.Env
	privateKey, publicKey, hostKey string
}

// Register gives a command the flags.
func Register(env *command.Env, cmd *cobra.Command) *Flags {
	f := &Flags{env: env}
	set := cmd.Flags()
	set.StringVar(&f.privateKey, "private-key", "", "the key `file` to log in to a manual host with (default: ssh-agent's and ~/.ssh/id_*)")
	set.StringVar(&f.publicKey, "public-key", "", "a key `file` of yours to add to a manual host's authorized_keys")
	set.StringVar(&f.hostKey, "host-key", "", "the `fingerprint` (SHA256:...) to accept from a manual host that known_hosts lacks")
	return f
}

// Unused refuses the flags in a command that turns out to enrol no host.
func (f *Flags) Unused() error {
	if f.privateKey+f.publicKey+f.hostKey != "" {
		return command.Usagef("--private-key, --public-key and --host-key are only for a host that is reached over SSH")
	}
	return nil
}

// Target reads [user@]host[:port]. As with ssh, the default user is the present one.
func Target(text string) (manualcloud.Target, error) {
	target, err := manualcloud.ParseTarget(text)
	if err != nil || target.User != "" {
		return target, command.Usage(err)
	}
	self, err := user.Current()
	if err != nil {
		return target, command.Usagef("name the user to log in as: user@%s", target)
	}
	target.User = self.Username
	return target, nil
}

// Inspect is [enrol.Inspect] with the operator's keys and known hosts.
func (f *Flags) Inspect(ctx context.Context, target manualcloud.Target) (*enrol.Host, error) {
	access := enrol.OwnAccess(f.privateKey)
	access.Confirm = f.confirm
	if f.publicKey != "" {
		content, err := os.ReadFile(f.publicKey)
		if err != nil {
			return nil, errors.Annotate(err, "--public-key")
		}
		key, comment, options, _, err := ssh.ParseAuthorizedKey(content)
		if err != nil || len(options) > 0 {
			return nil, errors.Errorf("--public-key: %s is not a plain SSH public key", f.publicKey)
		}
		access.ExtraKey = strings.TrimSpace(manualcloud.KeyText(key) + " " + comment)
	}
	return enrol.Inspect(ctx, access, target)
}

func (f *Flags) confirm(ctx context.Context, target manualcloud.Target, key ssh.PublicKey) error {
	fingerprint := ssh.FingerprintSHA256(key)
	switch f.hostKey {
	case fingerprint:
		return nil
	case "":
	default:
		return errors.Errorf("the %s host key of %s is %s, not %s", key.Type(), target.Name, fingerprint, f.hostKey)
	}
	f.env.Noticef("%s is not in known_hosts. Its %s host key is %s.", target.Name, key.Type(), fingerprint)
	err := command.NewPrompt(f.env).Confirm(ctx, "Is that the host's own key?")
	if errors.Is(err, command.ErrNoAnswer) {
		return errors.Errorf("the host key of %s is unknown; once you have checked it, add it to known_hosts or give --host-key %s", target.Name, fingerprint)
	}
	return err
}
