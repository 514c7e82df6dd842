// Package boot is the seam between the simulated MAAS and whatever plays its
// hardware.
package boot

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
)

// Booter provides the hardware behind deployments. It is called concurrently
// for different nodes, and for one node only after its last Host has stopped.
type Booter interface {
	// Prepare chooses a deployment's addresses. Nothing runs yet.
	// An error fails the deployment.
	Prepare(ctx context.Context, d Deployment) (Host, error)
}

// Host is one deployment of one node.
type Host interface {
	// Addresses has one address for each of the deployment's NICs, in order.
	Addresses() []netip.Addr
	// Boot starts the operating system. The node is Deployed once it returns,
	// so user data may still be running. It is not called for a deployment
	// that is due to fail. ctx ends just before Stop is called.
	Boot(ctx context.Context) error
	// SetPower cuts the power of a node that has booted, or boots it again from its
	// disk. It does nothing if the power is so already. ctx ends just before Stop is called.
	SetPower(ctx context.Context, on bool) error
	// Stop ends all that runs on the node and frees its addresses. It is called
	// exactly once. wipe is false only when the simulator itself is stopping.
	Stop(ctx context.Context, wipe bool) error
}

// Deployment is what MAAS was asked to install, and where.
type Deployment struct {
	Hostname string
	SystemID string
	// NICs are the interfaces that need an address, the boot interface first.
	NICs []NIC
	// UserData is already decoded from base64.
	UserData []byte
}

// NIC is a network interface of a node.
type NIC struct {
	Space  string
	Subnet netip.Prefix
}

// FirstAddress is the lowest address a node may have; the gateway is below it.
func FirstAddress(subnet netip.Prefix) netip.Addr {
	return subnet.Addr().Next().Next()
}

// Assignable reports whether addr is in subnet and is not its last address.
func Assignable(subnet netip.Prefix, addr netip.Addr) bool {
	return subnet.Contains(addr) && subnet.Contains(addr.Next())
}

// NoOp is a Booter whose nodes get addresses and run nothing.
// The zero value is ready to use.
type NoOp struct {
	mu    sync.Mutex
	taken map[netip.Addr]bool
}

// Prepare implements Booter.
func (b *NoOp) Prepare(_ context.Context, d Deployment) (Host, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.taken == nil {
		b.taken = map[netip.Addr]bool{}
	}
	host := &idleHost{booter: b}
	for _, nic := range d.NICs {
		addr := FirstAddress(nic.Subnet)
		for b.taken[addr] {
			addr = addr.Next()
		}
		if !Assignable(nic.Subnet, addr) {
			host.free()
			return nil, fmt.Errorf("no free address in %s", nic.Subnet)
		}
		b.taken[addr] = true
		host.addresses = append(host.addresses, addr)
	}
	return host, nil
}

type idleHost struct {
	booter    *NoOp
	addresses []netip.Addr
}

func (h *idleHost) Addresses() []netip.Addr    { return h.addresses }
func (h *idleHost) Boot(context.Context) error { return nil }

func (h *idleHost) SetPower(context.Context, bool) error { return nil }

func (h *idleHost) Stop(context.Context, bool) error {
	h.booter.mu.Lock()
	defer h.booter.mu.Unlock()
	h.free()
	return nil
}

func (h *idleHost) free() {
	for _, addr := range h.addresses {
		delete(h.booter.taken, addr)
	}
}
