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

// hostSettings are what the controllers say about the host.
type hostSettings struct {
	// deployed means that the host is neither adopted nor manual.
	deployed bool
	// model has only what config.ForContainerHost keeps.
	model   config.ModelSettings
	subnets map[string][]netip.Prefix
}

func hostSettingsOf(update *musterv1.WatchContainersResponse) *hostSettings {
	s := &hostSettings{deployed: update.GetDeployed(), model: config.ModelOf(update.GetModelConfig()), subnets: map[string][]netip.Prefix{}}
	for cidr, space := range update.GetSubnetSpaces() {
		if subnet, err := netip.ParsePrefix(cidr); err == nil {
			s.subnets[space] = append(s.subnets[space], subnet)
		}
	}
	return s
}

func (s *hostSettings) mayBridge() bool {
	return s.deployed && s.model.ContainerNetworking.MakesBridges()
}

func (s *hostSettings) spacesOf(spec plugins.Spec) []netplan.Space {
	var spaces []netplan.Space
	for _, name := range spec.Constraints.Spaces.Include {
		spaces = append(spaces, netplan.Space{Name: name, Subnets: s.subnets[name]})
	}
	return spaces
}

// preparer gives the host what its containers need.
type preparer struct {
	config Config
	// host is set before any container is prepared.
	host      atomic.Pointer[hostSettings]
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

// prepare returns nil once the host is ready for a container, and until then an error that says why not.
func (p *preparer) prepare(ctx context.Context, job attempt.Job) error {
	if !p.config.OwnsHost {
		return nil
	}
	if p.config.OnTrial {
		// The service that guards a new bridge runs the installed musterd, which is still the old release.
		return errors.New("the host's agent is being upgraded")
	}
	host := p.host.Load()
	if err := p.installer.ensure(ctx, host, *job.Machine); err != nil || !host.mayBridge() {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bridger.Prepare(ctx, hostbridge.Request{
		Container: job.Key.ID, Round: job.Machine.Round, Spaces: host.spacesOf(job.Spec),
		Controllers: p.controllers(),
	})
}

func (p *preparer) controllers() hostbridge.Controllers {
	return hostbridge.Controllers{Addresses: p.config.Client.Addresses(), CACert: p.config.CACert()}
}

// viaNAT returns the controllers' addresses that a container is to reach through
// its host. With only its bridges, the container might never join.
func (p *preparer) viaNAT(ctx context.Context, spec plugins.Spec) []string {
	host := p.host.Load()
	spaces := host.spacesOf(spec)
	if !p.config.OwnsHost || !host.mayBridge() || len(spaces) == 0 {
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

// outsideSpaces returns the destinations of the paths that start in none of the spaces,
// or nothing if a controller answers on a path that starts in one. A route alone
// proves nothing: the default route leads to every address, reachable or not.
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
