// Package enrol lets a cluster in to a running host, using the operator's own
// SSH access. It either adds the cluster's key to the user's authorized_keys or,
// on a node that is being adopted, installs the agent itself.
package enrol

import (
	"bytes"
	"context"
	stderrors "errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/provision/manualcloud"
	"github.com/muster-ha/muster/internal/provision/userdata"
	"github.com/muster-ha/muster/plugins"
)

// stepTimeout bounds one login and what is run in it.
const stepTimeout = 2 * time.Minute

// A script that inspects a host prints what makes it unfit, or its architecture.
const (
	rootCheck   = `[ "$(id -u)" = 0 ] || sudo -n true || { echo "unfit cannot run commands as root, which needs sudo without a password"; exit; }`
	systemCheck = `[ -d /run/systemd/system ] || { echo "unfit does not run systemd"; exit; }
echo "arch $(uname -m)"`
)

// inspectScript lets pass a folder with only the storage that a removed agent's units left.
const inspectScript = rootCheck + `
for dir in ` + plugins.AgentDir + ` ` + plugins.AgentDir + `-claim; do
	[ ! -e "$dir" ] || [ "$(ls -A "$dir" 2>/dev/null || sudo -n ls -A "$dir")" = storage ] || { echo "unfit already has a muster agent, in $dir"; exit; }
done
` + systemCheck

// authorizeScript appends each line of its input whose key is not there yet.
const authorizeScript = `set -eu
umask 077
keys=$HOME/.ssh/authorized_keys
mkdir -p "$HOME/.ssh"
while read -r type key comment; do
	! grep -qsF -- "$key" "$keys" || continue
	[ ! -s "$keys" ] || [ -z "$(tail -c 1 "$keys")" ] || echo >>"$keys"
	printf '%s\n' "$type $key${comment:+ $comment}" >>"$keys"
done`

// withdrawScript removes the key that is its input.
const withdrawScript = `set -eu
read -r type key comment
keys=$(readlink -f "$HOME/.ssh/authorized_keys") && grep -qsF -- "$key" "$keys" || exit 0
rest=$(mktemp "$keys.XXXXXX")
trap 'rm -f "$rest"' EXIT
grep -avF -- "$key" "$keys" >"$rest" || [ $? = 1 ]
cp -a --attributes-only "$keys" "$rest"
sync "$rest"
mv "$rest" "$keys"`

// Host is a host that has shown its key, and will be held to it.
type Host struct {
	manualcloud.Host
	key    ssh.PublicKey
	arch   string
	access Access
}

// Inspect checks a host's key and logs in. It changes nothing, and refuses a
// host that has an agent or could not run one.
func Inspect(ctx context.Context, access Access, target manualcloud.Target) (*Host, error) {
	h, known, err := Meet(ctx, access, target)
	if err == nil && !known {
		err = access.Confirm(ctx, target, h.key)
	}
	if err == nil {
		err = h.inspect(ctx, inspectScript)
	}
	if err != nil {
		return nil, err
	}
	return h, nil
}

// Fingerprint identifies the host's key.
func (h *Host) Fingerprint() string { return ssh.FingerprintSHA256(h.key) }

func (h *Host) inspect(ctx context.Context, script string) error {
	output, err := h.run(ctx, stepTimeout, script, "")
	if err != nil {
		return err
	}
	// Whatever the login itself prints comes first.
	output = strings.TrimSpace(output)
	switch word, rest, _ := strings.Cut(output[strings.LastIndexByte(output, '\n')+1:], " "); word {
	case "arch":
		h.arch = rest
		if debian, differs := map[string]string{"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64el"}[rest]; differs {
			h.arch = debian
		}
		return nil
	case "unfit":
		return errors.Errorf("%s %s", h.Target, rest)
	default:
		return errors.Errorf("%s does not run shell commands: it answered %q", h.Target, output)
	}
}

// CheckArch refuses a host that none of the agents can run on.
func (h *Host) CheckArch(arches ...string) error {
	if !slices.Contains(arches, h.arch) {
		return errors.Errorf("%s is %s, and muster has an agent only for %s", h.Name, h.arch, strings.Join(arches, ", "))
	}
	return nil
}

// Authorize adds the cluster's line to authorized_keys, and the access's extra key.
func (h *Host) Authorize(ctx context.Context, clusterKey string) error {
	lines := clusterKey + "\n"
	if h.access.ExtraKey != "" {
		lines += h.access.ExtraKey + "\n"
	}
	_, err := h.run(ctx, stepTimeout, authorizeScript, lines)
	return err
}

// Withdraw removes the cluster's line from authorized_keys, if it is there.
func (h *Host) Withdraw(ctx context.Context, clusterKey string) error {
	_, err := h.run(ctx, stepTimeout, withdrawScript, clusterKey+"\n")
	return err
}

func (h *Host) run(ctx context.Context, timeout time.Duration, script, input string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	signers, err := h.access.signers(ctx)
	if err != nil {
		return "", err
	}
	client, err := dial(ctx, h.Target, &ssh.ClientConfig{
		User: h.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(signers...)},
		HostKeyCallback: ssh.FixedHostKey(h.key), HostKeyAlgorithms: algorithmsFor(h.key),
	})
	// The library has no type for this.
	if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
		return "", errors.Errorf("%s accepts none of your %d SSH keys; name one with --private-key, or add it to ssh-agent", h.Target, len(signers))
	} else if err != nil {
		return "", err
	}
	defer func() { _ = client.Close() }()
	session, err := client.NewSession()
	if err != nil {
		return "", errors.Annotatef(err, "%s", h.Target)
	}
	var stdout, stderr bytes.Buffer
	session.Stdin, session.Stdout, session.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := session.Run("sh -c " + userdata.Quote(script)); err != nil {
		if _, exited := stderrors.AsType[*ssh.ExitError](err); exited {
			err = fmt.Errorf("%w: %q", err, lastLines(stderr.String()))
		}
		return "", errors.Annotatef(err, "%s", h.Target)
	}
	return stdout.String(), nil
}

// lastLines keeps the end of a complaint, where its cause is.
func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-2):], "; ")
}
