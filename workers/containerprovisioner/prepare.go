package containerprovisioner

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/attempt"
	"github.com/muster-ha/muster/internal/config"
	"github.com/muster-ha/muster/internal/hostbridge"
	"github.com/muster-ha/muster/internal/netplan"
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
		Controllers: hostbridge.Controllers{Addresses: p.config.Client.Addresses(), CACert: p.config.CACert},
	})
}

// needsNAT reports whether a host that makes bridges reaches the controllers by none of
// a container's spaces. With only its bridges, the container might never join.
func (p *preparer) needsNAT(ctx context.Context, spec plugins.Spec) bool {
	terms := p.terms.Load()
	if !p.config.OwnsHost || !terms.mayBridge() {
		return false
	}
	var sources netplan.Link
	for _, address := range p.config.Client.Addresses() {
		// This only has the kernel choose a route: nothing is sent.
		if conn, err := new(net.Dialer).DialContext(ctx, "udp", address); err == nil {
			sources.Addresses = append(sources.Addresses, conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap())
			_ = conn.Close()
		}
	}
	return !slices.ContainsFunc(terms.spacesOf(spec), func(space netplan.Space) bool { return sources.In(space.Subnets...) })
}
