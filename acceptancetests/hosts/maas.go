//go:build hosts

package hosts

import (
	"context"
	"fmt"
	"net/netip"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

// NodeBooter returns a booter for the MAAS simulator, whose nodes are containers
// with their hostnames. Each space of the inventory must have a bridge.
// Each setting, a KEY=VALUE of LXD's, goes to every node.
func NodeBooter(t testing.TB, bridges map[string]Network, settings ...string) maassim.Booter {
	return nodeBooter{t: t, bridges: bridges, settings: settings, addresses: maassim.NoOpBooter()}
}

type nodeBooter struct {
	t         testing.TB
	bridges   map[string]Network
	settings  []string
	addresses maassim.Booter
}

func (b nodeBooter) Prepare(ctx context.Context, deployment maassim.Deployment) (maassim.Host, error) {
	lease, err := b.addresses.Prepare(ctx, deployment)
	if err != nil {
		return nil, err
	}
	return &node{nodeBooter: b, deployment: deployment, Host: lease}, nil
}

type node struct {
	// Host holds the node's addresses, and runs nothing.
	maassim.Host
	nodeBooter
	deployment maassim.Deployment
	created    bool
	off        bool
}

// Boot gives the node static addresses, as MAAS does.
func (n *node) Boot(context.Context) error {
	name, network := n.deployment.Hostname, "version: 2\nethernets:\n"
	var commands [][]string
	for i, nic := range n.deployment.NICs {
		device := fmt.Sprintf("eth%d", i)
		network += fmt.Sprintf("  %s: {addresses: [\"%s\"], accept-ra: false}\n", device, netip.PrefixFrom(n.Addresses()[i], nic.Subnet.Bits()))
		commands = append(commands, []string{"config", "device", "add", name, device, "nic", "network=" + n.bridges[nic.Space].Name, "name=" + device})
	}
	for _, setting := range n.settings {
		commands = append(commands, []string{"config", "set", name, setting})
	}
	err := n.lxc("init", Image, name, "-c", "cloud-init.network-config="+network, "-c", "cloud-init.user-data="+string(n.deployment.UserData))
	n.created = err == nil
	for _, command := range append(commands, []string{"start", name}) {
		if err == nil {
			err = n.lxc(command...)
		}
	}
	return err
}

func (n *node) SetPower(_ context.Context, on bool) error {
	wasOff := n.off
	switch n.off = !on; {
	case n.off == wasOff:
		return nil
	case on:
		return n.lxc("start", n.deployment.Hostname)
	default:
		return n.lxc("stop", "--force", n.deployment.Hostname)
	}
}

func (n *node) Stop(ctx context.Context, wipe bool) error {
	if n.created {
		if err := n.lxc("delete", "--force", n.deployment.Hostname); err != nil {
			return err
		}
	}
	return n.Host.Stop(ctx, wipe)
}

func (n *node) lxc(args ...string) error {
	_, err := try(n.t, "lxc", append([]string{"--quiet"}, args...)...)
	return err
}
