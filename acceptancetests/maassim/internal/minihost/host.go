package minihost

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/boot"
)

// host is one deployment of a node.
type host struct {
	layout
	deployment boot.Deployment
	standIns   string
	addresses  []netip.Addr
	listeners  []net.Listener
	// sshd is nil until the node has booted.
	sshd atomic.Pointer[ssh.ServerConfig]
	// off is set while the power is cut.
	off atomic.Bool
	// initialised is closed once the user data has run, and initErr is set.
	initialised chan struct{}
	initErr     error

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	table   *processTable

	// sessions are those that the node's commands were started in.
	sessionsMu sync.Mutex
	sessions   []int
	servicesMu sync.Mutex
	services   map[string]*service
}

func newHost(dir string, table *processTable, d boot.Deployment) *host {
	h := &host{
		layout:      layout{data: DataDir(dir, d.Hostname), root: RootDir(dir, d.Hostname)},
		deployment:  d,
		table:       table,
		standIns:    standInDir(dir),
		initialised: make(chan struct{}),
		services:    map[string]*service{},
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	return h
}

func (h *host) Addresses() []netip.Addr { return h.addresses }

func (h *host) listen(addr netip.Addr, listener net.Listener) {
	h.addresses, h.listeners = append(h.addresses, addr), append(h.listeners, listener)
	h.workers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			h.workers.Go(func() { h.serveSSH(conn) })
		}
	})
}

func (h *host) Boot(ctx context.Context) error {
	if err := h.wipe(); err != nil {
		return err
	}
	for _, dir := range []string{agentDir, "/etc/systemd/system", home, "/run/systemd/system", "/usr/local/bin", "/var/lib", "/var/log"} {
		if err := os.MkdirAll(h.file(dir), 0o755); err != nil {
			return err
		}
	}
	if err := os.Symlink(h.standIns, h.file("/bin")); err != nil {
		return err
	}
	if err := writeFile(h.file("/etc/hostname"), []byte(h.deployment.Hostname+"\n"), 0o644); err != nil {
		return err
	}
	account := fmt.Appendf(nil, "ubuntu:x:%d:%d::%s:/bin/sh\n", os.Getuid(), os.Getgid(), h.file(home))
	if err := writeFile(h.file("/etc/passwd"), account, 0o644); err != nil {
		return err
	}
	if err := h.serveStandIns(); err != nil {
		return err
	}
	return h.cloudInit(ctx)
}

func (h *host) Stop(ctx context.Context, wipe bool) error {
	h.cancel()
	err := h.killAll(ctx)
	// The addresses stay reserved until nothing can be using them.
	for _, listener := range h.listeners {
		err = errors.Join(err, listener.Close())
	}
	if err != nil {
		return err
	}
	h.workers.Wait()
	if wipe {
		return h.wipe()
	}
	return nil
}

func (h *host) wipe() error { return errors.Join(os.RemoveAll(h.data), os.RemoveAll(h.root)) }

// appendTo opens a log.
func appendTo(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}
