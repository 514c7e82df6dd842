package instant

import (
	"context"
	"net"
	"net/rpc"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
	"github.com/muster-ha/muster/providers/local"
)

type localProvider interface {
	plugins.Provider
	plugins.ZoneLister
	plugins.Installer
	plugins.Inspector
}

// provider is the local cloud, in which controllers are real processes, with
// the instant cloud beside it for machines that ask for [Tag].
type provider struct {
	localProvider
	cloud atomic.Pointer[rpc.Client]
}

// NewProvider returns what stands in for muster-provider-local.
func NewProvider() plugins.Provider { return &provider{localProvider: local.New().(localProvider)} }

func (p *provider) call(ctx context.Context, method string, request, reply any) error {
	select {
	case call := <-p.cloud.Load().Go("Cloud."+method, request, reply, nil).Done:
		return call.Error
	case <-ctx.Done():
		return ctx.Err()
	}
}

func isInstant(id plugins.InstanceID) bool { return strings.HasPrefix(string(id), idPrefix) }

func (p *provider) Describe(ctx context.Context) (plugins.Description, error) {
	description, err := p.localProvider.Describe(ctx)
	description.Constraints = append(description.Constraints, "tags")
	return description, err
}

func (p *provider) Configure(ctx context.Context, cloud plugins.Cloud) (plugins.Site, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socketFor(cloud.Endpoint))
	if err != nil {
		return plugins.Site{}, err
	}
	if former := p.cloud.Swap(rpc.NewClient(conn)); former != nil {
		_ = former.Close()
	}
	return p.localProvider.Configure(ctx, cloud)
}

func (p *provider) Zones(ctx context.Context) ([]string, error) {
	if err := p.call(ctx, "Zones", true, nil); err != nil {
		return nil, err
	}
	return p.localProvider.Zones(ctx)
}

func (p *provider) Acquire(ctx context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	if slices.Contains(req.Spec.Constraints.Tags.Include, RefusedTag) {
		return plugins.Instance{}, plugins.Errorf(plugins.Invalid, "no node has the tag %s", RefusedTag)
	}
	if !slices.Contains(req.Spec.Constraints.Tags.Include, Tag) {
		return p.localProvider.Acquire(ctx, req)
	}
	acquired := new(plugins.Instance)
	if err := p.call(ctx, "Acquire", req, acquired); err != nil {
		return plugins.Instance{}, err
	}
	return *acquired, nil
}

// both adds what the instant cloud finds to what the local one has.
func (p *provider) both(ctx context.Context, method string, request any, locally func() ([]plugins.Instance, error)) ([]plugins.Instance, error) {
	found := new([]plugins.Instance)
	if err := p.call(ctx, method, request, found); err != nil {
		return nil, err
	}
	others, err := locally()
	return append(*found, others...), err
}

func (p *provider) Lookup(ctx context.Context, req plugins.LookupRequest) ([]plugins.Instance, error) {
	return p.both(ctx, "Lookup", req.Claim, func() ([]plugins.Instance, error) { return p.localProvider.Lookup(ctx, req) })
}

func (p *provider) Inspect(ctx context.Context, id plugins.InstanceID, claim plugins.Claim) (plugins.Instance, error) {
	if !isInstant(id) {
		return p.localProvider.Inspect(ctx, id, claim)
	}
	return providerutil.InspectByLookup(ctx, p, id, claim)
}

func (p *provider) List(ctx context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error) {
	return p.both(ctx, "List", cluster, func() ([]plugins.Instance, error) { return p.localProvider.List(ctx, cluster) })
}

func (p *provider) Mark(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	if !isInstant(id) {
		return p.localProvider.Mark(ctx, id, mark)
	}
	return p.call(ctx, "Mark", mark, nil)
}

func (p *provider) Start(ctx context.Context, req plugins.StartRequest) error {
	if !isInstant(req.Instance) {
		return p.localProvider.Start(ctx, req)
	}
	return p.call(ctx, "Start", req, nil)
}

func (p *provider) Release(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.ReleaseProgress, error) {
	if !isInstant(id) {
		return p.localProvider.Release(ctx, id, mark)
	}
	return plugins.ReleaseProgress{Done: true}, p.call(ctx, "Release", mark.Claim, nil)
}
