package enrol

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/muster-ha/muster/internal/provision/manualcloud"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return key
}

// serve hands each connection to handle, and returns where it listens.
func serve(t *testing.T, network, address string, handle func(net.Conn)) string {
	listener := must(new(net.ListenConfig).Listen(t.Context(), network, address))
	var serving sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() {
				defer func() { _ = conn.Close() }()
				handle(conn)
			})
		}
	})
	return listener.Addr().String()
}

// sshAgent returns the socket of an agent that holds the keys.
func sshAgent(t *testing.T, keys ...ed25519.PrivateKey) string {
	keyring := agent.NewKeyring()
	for _, key := range keys {
		if err := keyring.Add(agent.AddedKey{PrivateKey: key}); err != nil {
			t.Fatal(err)
		}
	}
	return serve(t, "unix", filepath.Join(t.TempDir(), "s"), func(conn net.Conn) { _ = agent.ServeAgent(keyring, conn) })
}

// fitHost lets in one key, and answers any command as a fit host does.
func fitHost(t *testing.T, authorised ed25519.PrivateKey) manualcloud.Target {
	want := must(ssh.NewPublicKey(authorised.Public())).Marshal()
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), want) {
			return nil, errors.New("not authorised")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(must(ssh.NewSignerFromKey(newKey())))
	return must(manualcloud.ParseTarget("ops@" + serve(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		_, channels, _, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		for offered := range channels {
			session, requests, err := offered.Accept()
			if err != nil {
				return
			}
			if command := <-requests; command != nil && command.Reply(true, nil) == nil {
				_, _ = io.Copy(io.Discard, session)
				_, _ = io.WriteString(session, "arch x86_64\n")
				_, _ = session.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{}))
			}
			_ = session.Close()
		}
	})))
}

func keyFile(t *testing.T, block *pem.Block) string {
	path := filepath.Join(t.TempDir(), "id")
	if err := os.WriteFile(path, pem.EncodeToMemory(block), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWhichKeysAreOffered(t *testing.T) {
	good, other := newKey(), newKey()
	host := fitHost(t, good)
	goodFile, otherFile := keyFile(t, must(ssh.MarshalPrivateKey(good, ""))), keyFile(t, must(ssh.MarshalPrivateKey(other, "")))
	locked := keyFile(t, must(ssh.MarshalPrivateKeyWithPassphrase(good, "", []byte("passphrase"))))
	for name, test := range map[string]struct {
		access  Access
		refusal string
	}{
		"any of the agent's":                {Access{AgentSocket: sshAgent(t, other, good), DefaultKeys: []string{locked}}, ""},
		"a default key after the agent's":   {Access{AgentSocket: sshAgent(t, other), DefaultKeys: []string{goodFile}}, ""},
		"a default key if the agent's gone": {Access{AgentSocket: filepath.Join(t.TempDir(), "s"), DefaultKeys: []string{goodFile}}, ""},
		"only the key that is named":        {Access{AgentSocket: sshAgent(t, good), PrivateKey: otherFile}, "accepts none of your 1 SSH keys"},
		"a named key that is locked":        {Access{PrivateKey: locked}, "has a passphrase; add it to ssh-agent"},
		"none":                              {Access{AgentSocket: sshAgent(t), DefaultKeys: []string{locked}}, "no usable SSH key"},
	} {
		test.access.Confirm = func(context.Context, manualcloud.Target, ssh.PublicKey) error { return nil }
		met, err := Inspect(t.Context(), test.access, host)
		if err == nil {
			err = met.CheckArch("amd64")
		}
		if (err == nil) != (test.refusal == "") || err != nil && !strings.Contains(err.Error(), test.refusal) {
			t.Errorf("%s: got %v; want %q", name, err, test.refusal)
		}
	}
}
