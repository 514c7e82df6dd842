package enrol

import (
	"cmp"
	"context"
	stderrors "errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/muster-ha/muster/internal/provision/manualcloud"
)

const dialTimeout = 20 * time.Second

// ErrUnreachable is wrapped by the error for a host that takes no connection.
var ErrUnreachable = errors.New("cannot reach")

// Access is an operator's own way in to hosts.
type Access struct {
	// PrivateKey, if set, is the only key to offer. Otherwise those of the
	// agent are, and then whichever of DefaultKeys can be read.
	PrivateKey  string
	AgentSocket string
	DefaultKeys []string
	// KnownHosts are files in OpenSSH's format. They need not exist.
	KnownHosts []string
	// Confirm accepts or refuses a host key that KnownHosts says nothing about.
	Confirm func(ctx context.Context, target manualcloud.Target, key ssh.PublicKey) error
	// ExtraKey, if set, is a line for authorized_keys that the operator wants there.
	ExtraKey string
}

// OwnAccess returns the present user's keys and known hosts, where ssh keeps them.
func OwnAccess(privateKey string) Access {
	access := Access{PrivateKey: privateKey, AgentSocket: os.Getenv("SSH_AUTH_SOCK"), KnownHosts: []string{"/etc/ssh/ssh_known_hosts"}}
	if home, err := os.UserHomeDir(); err == nil {
		access.KnownHosts = append(access.KnownHosts, filepath.Join(home, ".ssh", "known_hosts"))
		for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
			access.DefaultKeys = append(access.DefaultKeys, filepath.Join(home, ".ssh", name))
		}
	}
	return access
}

// signers returns keys that work until the context ends.
func (a Access) signers(ctx context.Context) ([]ssh.Signer, error) {
	if a.PrivateKey != "" {
		signer, err := readKey(a.PrivateKey)
		return []ssh.Signer{signer}, err
	}
	signers := agentSigners(ctx, a.AgentSocket)
	for _, path := range a.DefaultKeys {
		if signer, err := readKey(path); err == nil {
			signers = append(signers, signer)
		}
	}
	if len(signers) == 0 {
		return nil, errors.New("you have no usable SSH key; name one with --private-key, or add it to ssh-agent")
	}
	return signers, nil
}

// agentSigners passes over an agent that does not answer, as ssh does.
func agentSigners(ctx context.Context, socket string) []ssh.Signer {
	if socket == "" {
		return nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	signers, _ := agent.NewClient(conn).Signers()
	return signers
}

func readKey(path string) (ssh.Signer, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(content)
	if _, locked := stderrors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, errors.Errorf("%s has a passphrase; add it to ssh-agent, and leave out --private-key", path)
	} else if err != nil {
		return nil, errors.Errorf("%s is not an SSH private key", path)
	}
	return signer, nil
}

// dial returns a connection that ends with the context, at the latest.
func dial(ctx context.Context, target manualcloud.Target, config *ssh.ClientConfig) (*ssh.Client, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", target.Address())
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", ErrUnreachable, target.Name, err)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	secure, channels, requests, err := ssh.NewClientConn(conn, target.Address(), config)
	if err != nil {
		return nil, fmt.Errorf("cannot log in to %s: %w", target, cmp.Or(ctx.Err(), err))
	}
	return ssh.NewClient(secure, channels, requests), nil
}
