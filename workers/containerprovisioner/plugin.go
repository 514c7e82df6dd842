package containerprovisioner

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

const (
	downloadTimeout = 10 * time.Minute
	// settingViaNAT asks the plugin for a NIC behind NAT, after those in the
	// container's spaces, with routes to the addresses that it lists.
	settingViaNAT = "via-nat"
)

// plugin keeps the cluster's lxd plugin ready for the host's own socket.
type plugin struct {
	config Config
	// digest and cloudConfig are those of the running plugin. Only the caller of use touches them.
	digest      domain.Digest
	cloudConfig map[string]string

	mu   sync.Mutex
	host *pluginhost.Host
	// unavailable is why host is nil.
	unavailable error
}

func newPlugin(config Config) *plugin {
	return &plugin{config: config, unavailable: errors.New("the host has yet to fetch the lxd plugin")}
}

// use switches to a binary and a config, unless they are those in use.
func (p *plugin) use(ctx context.Context, sha256 string, cloudConfig map[string]string) error {
	if sha256 == "" {
		p.set(nil, errors.Errorf("the cluster has no %s for %s", domain.PluginBinary(domain.ContainerType), version.Arch()))
		return nil
	}
	digest, err := domain.ParseDigest(sha256)
	inUse := digest == p.digest && maps.Equal(cloudConfig, p.cloudConfig)
	if err != nil || inUse {
		return err
	}
	if err := p.fetch(ctx, digest); err != nil {
		err = errors.Annotate(err, "fetching the lxd plugin")
		p.set(nil, err)
		return err
	}
	p.set(pluginhost.New(pluginhost.Config{
		Path: p.config.Plugins.Path(digest), Name: string(domain.PluginBinary(domain.ContainerType)), SHA256: sha256,
		Cloud: plugins.Cloud{Name: "localhost", Config: cloudConfig},
		Clock: p.config.Clock, Logger: p.config.Logger,
	}), nil)
	p.digest, p.cloudConfig = digest, cloudConfig
	return nil
}

// fetch downloads a binary, and deletes any earlier one.
func (p *plugin) fetch(ctx context.Context, digest domain.Digest) error {
	if p.config.Plugins.Has(digest) {
		return nil
	}
	if err := os.RemoveAll(string(p.config.Plugins)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	return p.config.Plugins.Download(ctx, p.config.Client, digest)
}

func (p *plugin) set(host *pluginhost.Host, unavailable error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.host != nil {
		p.host.Close()
	}
	p.host, p.unavailable, p.digest = host, unavailable, ""
}

func (p *plugin) close() { p.set(nil, errors.New("the lxd plugin has been stopped")) }

func (p *plugin) open() (hostLXD, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return hostLXD{Host: p.host}, p.unavailable
}

// hostLXD is the plugin as the cloud of a host's containers.
type hostLXD struct {
	*pluginhost.Host
	// viaNAT is used only to acquire.
	viaNAT func(context.Context, plugins.Spec) []string
}

// Info does not promise spaces: where the host has no bridge in one, a
// container goes behind NAT, and its status says so.
func (l hostLXD) Info(ctx context.Context) (pluginhost.Info, error) {
	info, err := l.Host.Info(ctx)
	info.Description.Constraints = slices.DeleteFunc(slices.Clone(info.Description.Constraints), func(key string) bool { return key == "spaces" })
	return info, err
}

func (l hostLXD) withDefaults(ctx context.Context, spec *plugins.Spec) error {
	info, err := l.Host.Info(ctx)
	spec.Settings = config.ProviderSettings(info.Description.Settings, spec.Settings)
	return err
}

func (l hostLXD) Candidates(ctx context.Context, spec plugins.Spec) (plugins.Offer, error) {
	if err := l.withDefaults(ctx, &spec); err != nil {
		return plugins.Offer{}, err
	}
	return l.Host.Candidates(ctx, spec)
}

func (l hostLXD) Acquire(ctx context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	if err := l.withDefaults(ctx, &req.Spec); err != nil {
		return plugins.Instance{}, err
	}
	if addresses := l.viaNAT(ctx, req.Spec); len(addresses) > 0 {
		req.Spec.Settings[settingViaNAT] = strings.Join(addresses, " ")
	}
	return l.Host.Acquire(ctx, req)
}

func (l hostLXD) Start(ctx context.Context, req plugins.StartRequest) error {
	if err := l.withDefaults(ctx, &req.Spec); err != nil {
		return err
	}
	return l.Host.Start(ctx, req)
}
