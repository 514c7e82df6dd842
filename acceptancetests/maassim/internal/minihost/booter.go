// Package minihost boots simulated nodes as unprivileged local processes: a
// miniature cloud-init, systemd and sshd around the host's real shell.
package minihost

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/boot"
)

// SSHPort is where every node serves SSH. Listening on it is also what reserves
// an address against other simulators.
const SSHPort = 17022

// agentPorts may still be bound by an agent whose simulator was killed.
var agentPorts = []uint16{17070, 17071}

// DataDir is a node's /var/lib/muster.
func DataDir(dir, hostname string) string { return filepath.Join(dir, "nodes", hostname) }

// RootDir holds the rest of a node's files.
func RootDir(dir, hostname string) string { return filepath.Join(dir, "hosts", hostname) }

// Booter implements boot.Booter.
type Booter struct {
	// dir can be pasted into shell text. If the real folder's name cannot, dir
	// is a link to it inside aliasDir.
	dir, aliasDir string
	table         processTable

	mu sync.Mutex
	// next is where the search for an address resumes, so that a freed address
	// is the last to be used again.
	next map[netip.Prefix]netip.Addr
}

// NewBooter prepares dir, which must be absolute. The caller must Close it.
func NewBooter(dir string, spaces map[string]netip.Prefix) (*Booter, error) {
	for space, subnet := range spaces {
		if !onLoopback(subnet) {
			return nil, fmt.Errorf("space %q: %s is not inside 127.0.0.0/8 or an IPv6 subnet of the loopback device, where nodes must run", space, subnet)
		}
	}
	if err := installStandIns(standInDir(dir)); err != nil {
		return nil, err
	}
	b := &Booter{dir: dir, next: map[netip.Prefix]netip.Addr{}}
	if pasteable(dir) {
		return b, nil
	}
	var err error
	if b.aliasDir, err = os.MkdirTemp("/tmp", "maassim"); err != nil {
		return nil, err
	}
	b.dir = filepath.Join(b.aliasDir, "dir")
	if err := os.Symlink(dir, b.dir); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// onLoopback reports whether a subnet is out of every other host's reach. For
// IPv6 the loopback device must have been given each address that nodes will use.
func onLoopback(subnet netip.Prefix) bool {
	if subnet.Addr().Is4() {
		return subnet.Addr().IsLoopback() && subnet.Bits() >= 8
	}
	device, err := net.InterfaceByName("lo")
	if err != nil {
		return false
	}
	addresses, _ := device.Addrs()
	first := netip.PrefixFrom(boot.FirstAddress(subnet), subnet.Bits()).String()
	return slices.ContainsFunc(addresses, func(address net.Addr) bool { return address.String() == first })
}

// Close cleans up once every node has stopped.
func (b *Booter) Close() error { return os.RemoveAll(b.aliasDir) }

// Prepare implements boot.Booter.
func (b *Booter) Prepare(ctx context.Context, d boot.Deployment) (boot.Host, error) {
	h := newHost(b.dir, &b.table, d)
	for _, nic := range d.NICs {
		addr, listener, err := b.reserve(ctx, nic.Subnet)
		if err != nil {
			return nil, errors.Join(err, h.Stop(ctx, false))
		}
		h.listen(addr, listener)
	}
	return h, nil
}

func (b *Booter) reserve(ctx context.Context, subnet netip.Prefix) (netip.Addr, net.Listener, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var start netip.Addr
	for addr := b.next[subnet]; ; addr = addr.Next() {
		if !boot.Assignable(subnet, addr) {
			addr = boot.FirstAddress(subnet)
		}
		if addr == start || !boot.Assignable(subnet, addr) {
			return netip.Addr{}, nil, fmt.Errorf("no free address in %s", subnet)
		}
		if !start.IsValid() {
			start = addr
		}
		listener, err := claim(ctx, addr)
		if !errors.Is(err, syscall.EADDRINUSE) {
			b.next[subnet] = addr.Next()
			return addr, listener, err
		}
	}
}

func claim(ctx context.Context, addr netip.Addr) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(addr, SSHPort).String())
	if err != nil {
		return nil, err
	}
	for _, port := range agentPorts {
		if err := probe(addr, port); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
	}
	return listener, nil
}

// probe checks that a port is free. It holds off forks, since a child's copy of
// the socket could keep the agent off the port.
func probe(addr netip.Addr, port uint16) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	family, endpoint := syscall.AF_INET6, syscall.Sockaddr(&syscall.SockaddrInet6{Port: int(port), Addr: addr.As16()})
	if addr.Is4() {
		family, endpoint = syscall.AF_INET, &syscall.SockaddrInet4{Port: int(port), Addr: addr.As4()}
	}
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return errors.Join(
		syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(fd, endpoint),
		syscall.Close(fd),
	)
}
