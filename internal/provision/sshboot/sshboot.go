// Package sshboot brings the agent to a cluster's first machine over SSH.
//
// The machine's host key is not known beforehand, and user data may not carry
// one. It carries a random secret instead. Before anything is sent, the host
// must return a hash over its host key and that secret. An impostor lacks the
// secret, and cannot relay the real host's answer, which covers the real
// host's key and not the key that the connection used.
package sshboot

import (
	"context"
	"crypto/rand"
	"net/netip"
	"strings"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/provision/userdata"
	"github.com/muster-ha/muster/plugins"
)

// Secret is shared with one machine, through its user data.
type Secret string

// NewSecret returns a random secret.
func NewSecret() Secret { return Secret(rand.Text()) }

const secretName = "first-boot.secret" //nolint:gosec // The name of a file.

// FirstBoot returns user data that lets clientKey log in, and leaves the
// secret where only root can read it.
func FirstBoot(model config.ModelSettings, clientKey ssh.PublicKey, secret Secret) ([]byte, error) {
	if clientKey == nil || secret == "" {
		return nil, errors.New("a first boot needs an SSH key and a secret")
	}
	return userdata.CloudConfig(userdata.Params{
		Model:     model,
		Files:     []plugins.File{{Name: secretName, Mode: 0o600, Content: []byte(secret)}},
		ExtraKeys: []string{string(ssh.MarshalAuthorizedKey(clientKey))},
	})
}

// Target is a machine that was started with FirstBoot's user data.
type Target struct {
	// Addresses are tried in turn.
	Addresses []netip.Addr
	Port      uint16
	Signer    ssh.Signer
	Secret    Secret
	// BeforeSend, if set, is called once the machine has proved itself. If it fails, nothing is sent.
	BeforeSend func(context.Context) error
}

// Install puts the files on the machine, runs plugins.InstallScript, and
// returns the host key that the machine proved to be its own.
//
// It fails with plugins.Invalid if no address leads to the machine and some
// host gave a wrong proof, and with plugins.Transient while the machine is not
// ready. It is safe to repeat: the same files are not sent again once they are
// in place, for by then the agent may have changed them.
func Install(ctx context.Context, target Target, files []plugins.File) (hostKey ssh.PublicKey, err error) {
	if target.Signer == nil || target.Secret == "" || target.Port == 0 {
		return nil, plugins.Errorf(plugins.Invalid, "installing over SSH needs a key, a secret and a port")
	}
	uploads, err := plan(files)
	if err != nil {
		return nil, plugins.Errorf(plugins.Invalid, "%w", err)
	}
	if len(target.Addresses) == 0 {
		return nil, plugins.Errorf(plugins.Transient, "the machine has no address yet")
	}
	kind, failures := plugins.Transient, []string(nil)
	for _, address := range target.Addresses {
		endpoint := netip.AddrPortFrom(address, target.Port)
		host, err := connect(ctx, endpoint, target)
		if err == nil {
			defer host.close()
			if target.BeforeSend != nil {
				if err := target.BeforeSend(ctx); err != nil {
					return nil, err
				}
			}
			if err := host.install(ctx, uploads); err != nil {
				return nil, plugins.Errorf(plugins.KindOf(err), "ssh to %s: %w", endpoint, err)
			}
			return host.key, nil
		}
		if plugins.KindOf(err) == plugins.Invalid {
			kind = plugins.Invalid
		} else if ctx.Err() != nil {
			return nil, plugins.Errorf(kind, "%sssh to %s: %w", strings.Join(append(failures, ""), "; "), endpoint, ctx.Err())
		}
		failures = append(failures, "ssh to "+endpoint.String()+": "+err.Error())
	}
	return nil, plugins.Errorf(kind, "%s", strings.Join(failures, "; "))
}
