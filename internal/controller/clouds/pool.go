package clouds

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// Pool launches plugins as they are needed. It must be closed.
type Pool struct {
	Store  *store.Store
	Blobs  blobs.Dir
	Clock  clock.Clock
	Logger *slog.Logger

	mu      sync.Mutex
	running map[domain.CloudName]*entry
	// outgoing are replaced plugins that still have users.
	outgoing map[*entry]bool
	closed   bool
}

type entry struct {
	host   *pluginhost.Host
	plugin domain.Digest
	spec   plugins.Cloud
	// users counts the contexts that got a manual cloud's plugin, and have not ended.
	users int
}

// Get returns the plugin for a cloud as it is stored now. A changed credential
// or binary replaces the plugin, and fails the calls that the old one has in flight.
// A manual cloud changes with each host that comes or goes, so there the old
// one lasts until the contexts of all who got it have ended.
func (p *Pool) Get(ctx context.Context, name domain.CloudName) (*pluginhost.Host, error) {
	// Reading under the lock keeps an older record from replacing a newer.
	p.mu.Lock()
	defer p.mu.Unlock()
	cloud, err := store.Read(ctx, p.Store, func(r store.Reader) (domain.Cloud, error) {
		cloud, err := r.Cloud(name)
		if err != nil {
			return cloud, err
		}
		return r.InUse(cloud)
	})
	if err != nil {
		return nil, err
	}
	host, err := p.launch(ctx, cloud)
	if err == nil && cloud.Description.Traits.EnrolledHosts {
		used := p.running[name]
		used.users++
		context.AfterFunc(ctx, func() { p.leave(used) })
	}
	return host, err
}

func (p *Pool) leave(used *entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if used.users--; used.users == 0 && p.outgoing[used] {
		delete(p.outgoing, used)
		used.host.Close()
	}
}

// Try is Get for a cloud that differs from the stored one.
func (p *Pool) Try(ctx context.Context, cloud domain.Cloud) (*pluginhost.Host, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.launch(ctx, cloud)
}

func (p *Pool) launch(ctx context.Context, cloud domain.Cloud) (*pluginhost.Host, error) {
	if p.closed {
		return nil, errors.New("the plugins have been stopped")
	}
	plugin, err := store.Read(ctx, p.Store, func(r store.Reader) (domain.Binary, error) {
		return r.Binary(domain.PluginBinary(cloud.Description.Type), version.Arch())
	})
	if err != nil {
		return nil, err
	}
	if !p.Blobs.Has(plugin.SHA256) {
		return nil, errors.Errorf("this controller has yet to fetch %s %.12s from the others", plugin.Name, plugin.SHA256)
	}
	if old, found := p.running[cloud.Name]; found {
		if old.plugin == plugin.SHA256 && reflect.DeepEqual(old.spec, cloud.Spec) {
			return old.host, nil
		}
		if old.users > 0 {
			p.outgoing[old] = true
		} else {
			old.host.Close()
		}
	}
	host := pluginhost.New(pluginhost.Config{
		Path: p.Blobs.Path(plugin.SHA256), Name: string(plugin.Name), SHA256: string(plugin.SHA256), Cloud: cloud.Spec,
		Clock: p.Clock, Logger: p.Logger.With("cloud", cloud.Name),
	})
	if p.running == nil {
		p.running, p.outgoing = map[domain.CloudName]*entry{}, map[*entry]bool{}
	}
	p.running[cloud.Name] = &entry{host: host, plugin: plugin.SHA256, spec: cloud.Spec}
	return host, nil
}

// Close stops every plugin.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, running := range p.running {
		running.host.Close()
	}
	for old := range p.outgoing {
		old.host.Close()
	}
	clear(p.outgoing)
}

// OfferMethod asks the leader's plugin what a cloud could hand out. It changes nothing.
const OfferMethod peer.Method[OfferRequest, OfferReply] = "/muster.peer/Offer"

// reachTimeout keeps a cloud that is down from being given as long as a large one.
const reachTimeout = 30 * time.Second

// OfferRequest is the question of [OfferMethod].
type OfferRequest struct {
	Cloud domain.CloudName `json:"cloud"`
	Spec  plugins.Spec     `json:"spec"`
}

// OfferReply is its answer.
type OfferReply struct {
	Offer plugins.Offer `json:"offer"`
	// RequestLifetime is the cloud's. A leader of release 0.1.0 leaves it out.
	RequestLifetime time.Duration `json:"request-lifetime,omitempty"`
	// Failure is the cloud's. Asking through another controller would not help.
	Failure string `json:"failure,omitempty"`
}

// Offer answers [OfferMethod].
func (p *Pool) Offer(ctx context.Context, _ domain.MemberID, request OfferRequest) (reply OfferReply, _ error) {
	host, err := p.Get(ctx, request.Cloud)
	if err != nil {
		return reply, err
	}
	reaching, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	info, err := host.Info(reaching)
	if err == nil {
		reply.RequestLifetime = info.Site.RequestLifetime
		reply.Offer, err = attempt.Offer(ctx, host, info.Abilities, request.Spec)
	}
	if err != nil {
		reply.Failure = err.Error()
	}
	return reply, nil
}
