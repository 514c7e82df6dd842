package sshboot

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	stderrors "errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/provision/userdata"
	"github.com/muster-ha/muster/plugins"
)

const (
	dialTimeout = 10 * time.Second
	// loginTimeout keeps one silent address from using up the caller's deadline.
	loginTimeout = 45 * time.Second
)

// proofScript prints a hash for each host key. The secret comes last in each,
// so that no hash can be extended into another.
const proofScript = `set -eu
secret=` + plugins.AgentDir + "/" + secretName + `
if [ ! -s "$secret" ] || [ ! -e ` + userdata.ReadyPath + ` ]; then
	echo "cloud-init has not finished" >&2
	exit 1
fi
for file in /etc/ssh/ssh_host_*_key.pub; do
	[ -s "$file" ] || continue
	read -r type key comment < "$file" || true
	{ printf "%s %s\n" "$type" "$key"; cat "$secret"; } | sha256sum
done`

// host is a connection to a machine.
type host struct {
	client *ssh.Client
	key    ssh.PublicKey
}

// connect returns a connection only to a host that has proved its key.
func connect(ctx context.Context, endpoint netip.AddrPort, target Target) (*host, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	h, err := login(ctx, endpoint, target.Signer)
	if err != nil {
		return nil, err
	}
	proofs, err := h.run(ctx, proofScript, nil)
	if err == nil && !proves(proofs, h.key, target.Secret) {
		err = plugins.Errorf(plugins.Invalid, "wrong proof for host key %s: this is not the machine that was started, or the connection is intercepted; nothing was sent", ssh.FingerprintSHA256(h.key))
	}
	if err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func login(ctx context.Context, endpoint netip.AddrPort, signer ssh.Signer) (*host, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", endpoint.String())
	if opErr, ok := stderrors.AsType[*net.OpError](err); ok {
		return nil, opErr.Err
	} else if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	h := &host{}
	session, channels, requests, err := ssh.NewClientConn(conn, endpoint.String(), &ssh.ClientConfig{
		User: userdata.User,
		Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
		// The first key is judged by the proof. Rekeying must not change it.
		HostKeyCallback: func(name string, remote net.Addr, key ssh.PublicKey) error {
			if certificate, ok := key.(*ssh.Certificate); ok {
				key = certificate.Key
			}
			if h.key == nil {
				h.key = key
			}
			return ssh.FixedHostKey(h.key)(name, remote, key)
		},
	})
	if err != nil {
		if ctx.Err() != nil {
			return nil, errors.Annotate(ctx.Err(), "logging in")
		}
		return nil, errors.Errorf("cannot log in as %s yet: %s", userdata.User, termsafe.Line(err.Error()))
	}
	h.client = ssh.NewClient(session, channels, requests)
	return h, nil
}

func proves(proofs string, key ssh.PublicKey, secret Secret) bool {
	want := fmt.Appendf(nil, "%x", sha256.Sum256(append(ssh.MarshalAuthorizedKey(key), secret...)))
	for proof := range strings.FieldsSeq(proofs) {
		if subtle.ConstantTimeCompare([]byte(proof), want) == 1 {
			return true
		}
	}
	return false
}

func (h *host) close() { _ = h.client.Close() }

// run runs a script as root, and returns what it printed. The end of ctx
// closes the whole connection, which is the only way to stop a silent host.
func (h *host) run(ctx context.Context, script string, stdin io.Reader) (string, error) {
	defer context.AfterFunc(ctx, h.close)()
	var stdout, stderr tail
	session, err := h.client.NewSession()
	if err == nil {
		defer func() { _ = session.Close() }()
		session.Stdin, session.Stdout, session.Stderr = stdin, &stdout, &stderr
		err = session.Run("sudo -n sh -c " + userdata.Quote(script))
	}
	switch {
	case err == nil:
		return string(stdout), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	}
	reason := err.Error()
	if _, exited := stderrors.AsType[*ssh.ExitError](err); exited && stderr.lastLine() != "" {
		reason = stderr.lastLine()
	}
	return "", errors.New(termsafe.Line(reason))
}

// tail keeps the end of a stream, however much a host sends.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	const keep = 4 << 10
	*t = append(*t, data...)
	*t = (*t)[max(len(*t)-keep, 0):]
	return len(data), nil
}

func (t *tail) lastLine() string {
	text := strings.TrimSpace(string(*t))
	return text[strings.LastIndex(text, "\n")+1:]
}
