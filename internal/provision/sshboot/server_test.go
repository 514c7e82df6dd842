package sshboot_test

import (
	"bytes"
	"crypto/ed25519"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/juju/errors"
	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/provision/sshboot"
	"github.com/muster-ha/muster/plugins"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSigner(t *testing.T) ssh.Signer {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	check(t, err)
	return signer
}

// machine is an SSH server on loopback whose commands run in a folder that
// stands for its root.
type machine struct {
	t          *testing.T
	root       string
	hostKey    ssh.Signer
	authorised string
	runcmd     []string
	target     sshboot.Target

	mu sync.Mutex
	// heard is every command, with its input.
	heard strings.Builder
}

// newMachine has FirstBoot's files, but has not run its commands and is not serving.
func newMachine(t *testing.T) *machine {
	t.Helper()
	m := &machine{t: t, root: t.TempDir(), hostKey: newSigner(t)}
	m.target = sshboot.Target{Signer: newSigner(t), Secret: sshboot.NewSecret()}
	data, err := sshboot.FirstBoot(config.ModelOf(nil), m.target.Signer.PublicKey(), m.target.Secret)
	check(t, err)
	var doc struct {
		Users  []yaml.Node
		Files  []struct{ Path, Permissions, Content string } `yaml:"write_files"`
		Runcmd []string
	}
	check(t, yaml.Unmarshal(data, &doc))
	for _, file := range doc.Files {
		if strings.Contains(file.Content, string(m.target.Secret)) && file.Permissions != "0600" {
			t.Fatalf("the secret's file has mode %s", file.Permissions)
		}
		m.write(file.Path, m.relocate(file.Content))
	}
	var user struct {
		Keys []string `yaml:"ssh_authorized_keys"`
	}
	check(t, doc.Users[len(doc.Users)-1].Decode(&user))
	authorised, _, _, _, err := ssh.ParseAuthorizedKey([]byte(user.Keys[0]))
	check(t, err)
	m.authorised, m.runcmd = string(ssh.MarshalAuthorizedKey(authorised)), doc.Runcmd
	m.write("/bin/sudo", "#!/bin/sh\n[ \"$1\" = -n ] && shift && exec \"$@\"\n")
	m.write("/etc/ssh/ssh_host_a_key.pub", string(ssh.MarshalAuthorizedKey(newSigner(t).PublicKey())))
	m.write("/etc/ssh/ssh_host_b_key.pub", strings.TrimSpace(string(ssh.MarshalAuthorizedKey(m.hostKey.PublicKey())))+" root@node 1")
	return m
}

func (m *machine) relocate(text string) string {
	return strings.NewReplacer(plugins.AgentDir, m.root+plugins.AgentDir, "/etc/", m.root+"/etc/").Replace(text)
}

func (m *machine) write(path, content string) {
	check(m.t, os.MkdirAll(filepath.Dir(m.root+path), 0o700))
	check(m.t, os.WriteFile(m.root+path, []byte(content), 0o700))
}

// read returns "" for a file that does not exist.
func (m *machine) read(path string) string {
	data, _ := os.ReadFile(m.root + path)
	return string(data)
}

func (m *machine) shell(script string) *exec.Cmd {
	command := exec.CommandContext(m.t.Context(), "sh", "-c", m.relocate(script))
	command.Dir, command.Env = m.root, []string{"PATH=" + m.root + "/bin:" + os.Getenv("PATH")}
	return command
}

func (m *machine) finishBoot() { check(m.t, m.shell(strings.Join(m.runcmd, "\n")).Run()) }

func (m *machine) received(text string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Contains(m.heard.String(), text)
}

// listen hands each connection to handle, and aims the target at it.
func (m *machine) listen(address string, handle func(net.Conn)) {
	listener, err := (&net.ListenConfig{}).Listen(m.t.Context(), "tcp", address)
	check(m.t, err)
	endpoint := netip.MustParseAddrPort(listener.Addr().String())
	m.target.Addresses, m.target.Port = append(m.target.Addresses, endpoint.Addr()), endpoint.Port()
	var running sync.WaitGroup
	m.t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer func() { _ = conn.Close() }()
				handle(conn)
			})
		}
	})
}

func (m *machine) serve() { m.listen("127.0.0.1:0", m.sshd(m.hostKey)) }

func (m *machine) sshd(hostKey ssh.Signer) func(net.Conn) {
	server := &ssh.ServerConfig{PublicKeyCallback: func(login ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if login.User() != "ubuntu" || string(ssh.MarshalAuthorizedKey(key)) != m.authorised {
			return nil, errors.New("not authorised")
		}
		return &ssh.Permissions{}, nil
	}}
	server.AddHostKey(hostKey)
	return func(conn net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(conn, server)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for offered := range channels {
			if channel, requests, err := offered.Accept(); err == nil {
				m.session(channel, <-requests)
			}
		}
	}
}

func (m *machine) session(channel ssh.Channel, request *ssh.Request) {
	defer func() { _ = channel.Close() }()
	var payload struct{ Command string }
	if request == nil || ssh.Unmarshal(request.Payload, &payload) != nil || request.Reply(true, nil) != nil {
		return
	}
	input, _ := io.ReadAll(channel)
	m.mu.Lock()
	m.heard.WriteString(payload.Command + string(input))
	m.mu.Unlock()
	command := m.shell(payload.Command)
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(input), channel, channel.Stderr()
	var exit struct{ Status uint32 }
	if command.Run() != nil {
		exit.Status = 1
	}
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
}
