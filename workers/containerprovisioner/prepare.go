package containerprovisioner

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/machine/hostbridge"
	"github.com/muster-ha/muster/internal/machine/netplan"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

// terms are what the controllers say of the host.
type terms struct {
	// deployed means that the host is neither adopted nor manual.
	deployed bool
	// model has only what config.ForContainerHost keeps.
	model   config.ModelSettings
	subnets map[string][]netip.Prefix
}

func termsOf(news *musterv1.WatchContainersResponse) *terms {
	t := &terms{deployed: news.GetDeployed(), model: config.ModelOf(news.GetModelConfig()), subnets: map[string][]netip.Prefix{}}
	for cidr, space := range news.GetSubnetSpaces() {
		if subnet, err := netip.ParsePrefix(cidr); err == nil {
			t.subnets[space] = append(t.subnets[space], subnet)
		}
	}
	return t
}

func (t *terms) mayBridge() bool { return t.deployed && t.model.ContainerNetworking.MakesBridges() }

func (t *terms) spacesOf(spec plugins.Spec) []netplan.Space {
	var spaces []netplan.Space
	for _, name := range spec.Constraints.Spaces.Include {
		spaces = append(spaces, netplan.Space{Name: name, Subnets: t.subnets[name]})
	}
	return spaces
}

// preparer gives the host what its containers need.
type preparer struct {
	config Config
	// terms are set before any container is looked at.
	terms     atomic.Pointer[terms]
	installer *installer

	// mu lets one container at a time use the bridger.
	mu      sync.Mutex
	bridger hostbridge.Bridger
}

func newPreparer(config Config) *preparer {
	return &preparer{config: config, installer: newInstaller(config), bridger: hostbridge.Bridger{
		Dir: hostbridge.DirIn(config.DataDir), System: hostbridge.Linux{DataDir: config.DataDir, Agent: config.Agent}, Logger: config.Logger,
	}}
}

// prepare returns nil once the host is ready for a container, and till then what that waits for.
func (p *preparer) prepare(ctx context.Context, job attempt.Job) error {
	if !p.config.OwnsHost {
		return nil
	}
	if p.config.OnTrial {
		// The guard of a bridge is the agent's binary, which is still the old release's.
		return errors.New("the host's agent is being upgraded")
	}
	terms := p.terms.Load()
	if err := p.installer.ensure(ctx, terms, *job.Machine); err != nil || !terms.mayBridge() {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bridger.Prepare(ctx, hostbridge.Request{
		Container: job.Key.ID, Round: job.Machine.Round, Spaces: terms.spacesOf(job.Spec),
		Controllers: p.controllers(),
	})
}

func (p *preparer) controllers() hostbridge.Controllers {
	return hostbridge.Controllers{Addresses: p.config.Client.Addresses(), CACert: p.config.CACert}
}

// viaNAT returns the controllers' addresses that a container is to reach through
// its host. With only its bridges, the container might never join.
func (p *preparer) viaNAT(ctx context.Context, spec plugins.Spec) []string {
	terms := p.terms.Load()
	spaces := terms.spacesOf(spec)
	if !p.config.OwnsHost || !terms.mayBridge() || len(spaces) == 0 {
		return nil
	}
	controllers := p.controllers()
	answering := p.bridger.System.Answering(ctx, controllers)
	var paths []path
	for _, address := range controllers.Addresses {
		// This only has the kernel choose a route: nothing is sent.
		if conn, err := new(net.Dialer).DialContext(ctx, "udp", address); err == nil {
			paths = append(paths, path{from: addressOf(conn.LocalAddr()), to: addressOf(conn.RemoteAddr()), answers: slices.Contains(answering, address)})
			_ = conn.Close()
		}
	}
	return outsideSpaces(paths, spaces)
}

func addressOf(udp net.Addr) netip.Addr { return udp.(*net.UDPAddr).AddrPort().Addr().Unmap() }

// path is the host's way to one address of a controller.
type path struct {
	from, to netip.Addr
	answers  bool
}

// outsideSpaces returns where the paths lead that start in none of the spaces, or
// nothing if a controller answers by one that does. A route alone proves nothing:
// the default route leads to every address, in reach or not.
func outsideSpaces(paths []path, spaces []netplan.Space) []string {
	var outside []string
	for _, each := range paths {
		source := netplan.Link{Addresses: []netip.Addr{each.from}}
		switch inside := slices.ContainsFunc(spaces, func(space netplan.Space) bool { return source.In(space.Subnets...) }); {
		case inside && each.answers:
			return nil
		case !inside && !each.to.IsLoopback():
			outside = append(outside, each.to.String())
		}
	}
	slices.Sort(outside)
	return slices.Compact(outside)
}
