package minihost

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	authorizedKeysFile = home + "/.ssh/authorized_keys"
	hostKeyFile        = "/etc/ssh/ssh_host_ed25519_key.pub"
	// noStatus is what ssh itself exits with when a command could not finish.
	noStatus = 255
)

func (h *host) startSSH(config cloudConfig) error {
	key, err := hostKey(config.SSHKeys.Ed25519Private)
	if err != nil {
		return fmt.Errorf("SSH host key: %w", err)
	}
	if err := writeFile(h.file(hostKeyFile), ssh.MarshalAuthorizedKey(key.PublicKey()), 0o644); err != nil {
		return err
	}
	if err := h.writeEntry(fileEntry{Path: authorizedKeysFile, Content: config.authorizedKeys(), Permissions: "0600", Append: true}); err != nil {
		return err
	}
	server := &ssh.ServerConfig{PublicKeyCallback: h.authorize}
	server.AddHostKey(key)
	h.sshd.Store(server)
	return nil
}

func hostKey(given string) (ssh.Signer, error) {
	if given != "" {
		return ssh.ParsePrivateKey([]byte(given))
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	return ssh.NewSignerFromKey(key)
}

// authorize reads the keys afresh, since the node's commands may change them.
func (h *host) authorize(conn ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
	keys, err := os.ReadFile(h.file(authorizedKeysFile))
	for err == nil && conn.User() == "ubuntu" {
		var key ssh.PublicKey
		if key, _, _, keys, err = ssh.ParseAuthorizedKey(keys); err == nil && bytes.Equal(key.Marshal(), offered.Marshal()) {
			return &ssh.Permissions{}, nil
		}
	}
	return nil, errors.New("permission denied")
}

func (h *host) serveSSH(conn net.Conn) {
	ctx, cancel := context.WithCancel(h.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	config := h.sshd.Load()
	if config == nil || h.off.Load() {
		return
	}
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	h.workers.Go(func() { ssh.DiscardRequests(requests) })
	for channel := range channels {
		switch channel.ChannelType() {
		case "session":
			h.workers.Go(func() { h.session(channel) })
		case "direct-tcpip":
			h.workers.Go(func() { h.forward(ctx, channel) })
		default:
			_ = channel.Reject(ssh.UnknownChannelType, "not simulated")
		}
	}
}

// session serves one command, shell or file transfer. There are no terminals.
func (h *host) session(request ssh.NewChannel) {
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	started := false
	for req := range requests {
		var payload struct{ Command string }
		var cmd *exec.Cmd
		feed := func(stdin io.Writer) { _, _ = io.Copy(stdin, channel) }
		switch {
		case started:
		case req.Type == "exec" && ssh.Unmarshal(req.Payload, &payload) == nil:
			cmd = h.command(realShell, "-c", h.rewrite(payload.Command))
		case req.Type == "subsystem" && ssh.Unmarshal(req.Payload, &payload) == nil && payload.Command == "sftp":
			started = true
			_ = req.Reply(true, nil)
			h.workers.Go(func() { h.serveFiles(channel) })
			continue
		case req.Type == "shell":
			cmd, feed = h.command(realShell), func(stdin io.Writer) { h.feedRewritten(stdin, channel) }
		}
		_ = req.Reply(cmd != nil, nil)
		if cmd != nil {
			started = true
			h.workers.Go(func() {
				status := h.runSession(cmd, channel, feed)
				_ = channel.CloseWrite()
				_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{status}))
				_ = channel.Close()
			})
		}
	}
}

func (h *host) feedRewritten(stdin io.Writer, typed io.Reader) {
	for lines := bufio.NewReader(typed); ; {
		line, readErr := lines.ReadString('\n')
		if _, err := io.WriteString(stdin, h.rewrite(line)); err != nil || readErr != nil {
			return
		}
	}
}

func (h *host) runSession(cmd *exec.Cmd, channel ssh.Channel, feed func(io.Writer)) uint32 {
	// With Stdin set instead, Wait would also wait for the client's input to end.
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return noStatus
	}
	defer func() { _ = stdin.Close() }()
	cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
	if err := h.start(cmd); err != nil {
		_, _ = fmt.Fprintln(channel.Stderr(), err)
		return noStatus
	}
	h.workers.Go(func() {
		feed(stdin)
		_ = stdin.Close()
	})
	_ = cmd.Wait() // The status says it all.
	if status := cmd.ProcessState.ExitCode(); status >= 0 {
		return uint32(status)
	}
	return noStatus
}

// forward connects a channel to a loopback address, and to nothing else.
func (h *host) forward(ctx context.Context, request ssh.NewChannel) {
	var target struct {
		Host       string
		Port       uint32
		OriginHost string
		OriginPort uint32
	}
	err := ssh.Unmarshal(request.ExtraData(), &target)
	if strings.EqualFold(target.Host, "localhost") {
		target.Host = "127.0.0.1"
	}
	if addr, _ := netip.ParseAddr(target.Host); err != nil || !addr.IsLoopback() {
		_ = request.Reject(ssh.Prohibited, "only loopback addresses can be reached")
		return
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(target.Host, fmt.Sprint(target.Port)))
	if err != nil {
		_ = request.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer func() { _ = conn.Close() }()
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	h.workers.Go(func() { ssh.DiscardRequests(requests) })
	h.workers.Go(func() {
		_, _ = io.Copy(conn, channel)
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.CloseWrite()
		}
	})
	_, _ = io.Copy(channel, conn)
	_ = channel.Close()
}
