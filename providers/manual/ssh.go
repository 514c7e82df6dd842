package manual

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/plugins"
)

//go:embed host.sh
var hostScript string

const (
	// bannerTimeout is how long a host has to connect and send its first bytes.
	bannerTimeout = 10 * time.Second
	// beginLine separates the script's output from whatever a login prints.
	beginLine = "muster-begin\n"
	// The exit statuses that host.sh gives a meaning.
	exitChanged = 70
	exitRefused = 71
)

// errChanged says that the host's record is no longer the one that was read.
var errChanged = errors.New("the host's claim changed meanwhile")

// login is a connection to a host. It ends with the context that opened it.
type login struct {
	host   host
	client *ssh.Client
	close  func()
}

func (s *site) login(ctx context.Context, h host, wait time.Duration) (*login, error) {
	deadline := time.Now().Add(wait)
	conn, err := (&net.Dialer{Deadline: deadline}).DialContext(ctx, "tcp", h.address())
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", h.name, err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	hangUp := func() {
		stop()
		_ = conn.Close()
	}
	_ = conn.SetReadDeadline(deadline)

	var wrongKey, offered bool
	config := &ssh.ClientConfig{
		User: h.user,
		Auth: []ssh.AuthMethod{ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
			offered = true
			return []ssh.Signer{s.key}, nil
		})},
		HostKeyAlgorithms: []string{h.key.Type()},
		HostKeyCallback: func(name string, remote net.Addr, key ssh.PublicKey) error {
			err := ssh.FixedHostKey(h.key)(name, remote, key)
			wrongKey = err != nil
			return err
		},
	}
	if h.key.Type() == ssh.KeyAlgoRSA {
		config.HostKeyAlgorithms = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	}
	secure, channels, requests, err := ssh.NewClientConn(&bannerConn{Conn: conn}, h.address(), config)
	if err == nil {
		return &login{host: h, client: ssh.NewClient(secure, channels, requests), close: hangUp}, nil
	}
	hangUp()
	switch {
	case wrongKey:
		return nil, plugins.Errorf(plugins.Invalid, "the host key of %s is not the one it was enrolled with", h.name)
	// The library has no type for this. A dropped connection must not pass for it.
	case offered && strings.Contains(err.Error(), "unable to authenticate"):
		return nil, plugins.Errorf(plugins.Unauthorised, "%s@%s refuses the cluster's SSH key: enrol the host again", h.user, h.name)
	}
	return nil, fmt.Errorf("cannot log in to %s: %w", h.name, cmp.Or(ctx.Err(), err))
}

// bannerConn lifts its read deadline once the server has spoken.
type bannerConn struct {
	net.Conn
	gotBanner bool
}

func (c *bannerConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.gotBanner {
		c.gotBanner = true
		_ = c.SetReadDeadline(time.Time{})
	}
	return n, err
}

// run has host.sh do an action as root, and returns its output. Arguments show
// in sudo's log and the process list, so secrets go in input.
func (l *login) run(input io.Reader, action string, args ...string) (string, error) {
	session, err := l.client.NewSession()
	if err != nil {
		return "", fmt.Errorf("%s: %w", l.host.name, err)
	}
	defer func() { _ = session.Close() }()
	var stdout, stderr bytes.Buffer
	session.Stdin, session.Stdout, session.Stderr = input, &stdout, &stderr
	err = session.Run(commandLine(l.host.user, action, args))
	_, output, began := strings.Cut(stdout.String(), beginLine)
	lastError := strings.TrimSpace(stderr.String())
	lastError = lastError[strings.LastIndexByte(lastError, '\n')+1:]

	exit, exited := errors.AsType[*ssh.ExitError](err)
	switch {
	case began && (err == nil || errors.Is(err, io.EOF)):
		// EOF is a script that succeeded without needing all of its input.
		return output, nil
	case err != nil && (!exited || exit.Signal() != ""):
		return "", fmt.Errorf("%s: %w", l.host.name, err)
	case !began:
		return "", plugins.Errorf(plugins.Invalid, "%s@%s cannot run commands as root, which needs sudo without a password: %q", l.host.user, l.host.name, lastError)
	case exit.ExitStatus() == exitChanged:
		return "", fmt.Errorf("%s: %w", l.host.name, errChanged)
	case exit.ExitStatus() == exitRefused:
		return "", plugins.Errorf(plugins.Invalid, "%s %s", l.host.name, lastError)
	}
	return "", fmt.Errorf("%s on %s failed with exit status %d: %q", action, l.host.name, exit.ExitStatus(), lastError)
}

func commandLine(user, action string, args []string) string {
	// sudo drops SSH_CONNECTION from the environment.
	words := []string{"sh", "-c", quote(hostScript), "muster", `"$SSH_CONNECTION"`, plugins.AgentDir, action}
	for _, arg := range args {
		words = append(words, quote(arg))
	}
	if user == "root" {
		return strings.Join(words, " ")
	}
	return "sudo -n " + strings.Join(words, " ")
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
