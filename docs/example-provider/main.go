// Command muster-provider-example is a complete provider. An instance is a
// folder under the cloud's endpoint, named for its claim, and a process in it.
package main

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"github.com/muster-ha/muster/plugins"
)

func main() { plugins.Serve(&provider{}) }

type provider struct {
	mu   sync.Mutex // Calls may run beside each other.
	root string
}

func (p *provider) Describe(context.Context) (plugins.Description, error) {
	return plugins.Description{Type: "example"}, nil
}

func (p *provider) Configure(_ context.Context, cloud plugins.Cloud) (plugins.Site, error) {
	if !filepath.IsAbs(cloud.Endpoint) {
		return plugins.Site{}, plugins.Errorf(plugins.Invalid, "endpoint %q is not an absolute path", cloud.Endpoint)
	}
	p.root = cloud.Endpoint
	return plugins.Site{ExactListings: true}, nil // List reads the instances themselves.
}

// Acquire names the instance for the claim, so a repeat finds the same one.
func (p *provider) Acquire(_ context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	id := plugins.InstanceID(req.Mark.Claim)
	if held, err := p.load(id); plugins.KindOf(err) != plugins.NotFound {
		return held, err
	}
	if !slices.Contains(req.Spec.Arches, runtime.GOARCH) {
		return plugins.Instance{}, plugins.Errorf(plugins.Invalid, "there is no agent for %s", runtime.GOARCH)
	}
	address := netip.AddrFrom4([4]byte{127, 128 + rand.N[byte](128), rand.N[byte](255), 1 + rand.N[byte](254)})
	created := plugins.Instance{
		ID: id, Name: string(id), State: plugins.StateHeld, Mark: req.Mark,
		Hardware:   plugins.Hardware{Arch: runtime.GOARCH},
		Interfaces: []plugins.Interface{{Name: "lo", Addresses: []netip.Addr{address}}},
	}
	return created, p.save(created)
}

func (p *provider) Lookup(_ context.Context, req plugins.LookupRequest) ([]plugins.Instance, error) {
	held, err := p.load(plugins.InstanceID(req.Claim))
	if plugins.KindOf(err) == plugins.NotFound {
		return nil, nil
	}
	return []plugins.Instance{held}, err
}

// Inspect makes this an Inspector, so muster need not wait to believe that an instance is gone.
func (p *provider) Inspect(_ context.Context, id plugins.InstanceID, claim plugins.Claim) (plugins.Instance, error) {
	i, err := p.load(id)
	if err == nil && i.Mark.Claim != claim {
		err = plugins.Errorf(plugins.NotFound, "another claim holds %s", id)
	}
	return i, err
}

func (p *provider) List(_ context.Context, cluster plugins.ClusterID) (found []plugins.Instance, _ error) {
	entries, err := os.ReadDir(p.root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		id := plugins.InstanceID(entry.Name())
		if i, err := p.load(id); plugins.KindOf(err) == plugins.Transient {
			found = append(found, plugins.Instance{ID: id, State: plugins.StateUnknown, Message: err.Error()})
		} else if err == nil && i.Mark.Cluster == cluster {
			found = append(found, i)
		}
	}
	return found, err
}

func (p *provider) Mark(_ context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	return p.change(id, mark, func(i plugins.Instance) error {
		i.Mark = mark
		return p.save(i)
	})
}

func (p *provider) Start(_ context.Context, req plugins.StartRequest) error {
	return p.change(req.Instance, req.Mark, func(i plugins.Instance) error {
		if i.State != plugins.StateHeld {
			return nil // It was started before.
		}
		if err := p.boot(i.ID, req.Files); err != nil {
			return err
		}
		i.State = plugins.StateRunning
		return p.save(i)
	})
}

// Install makes this an Installer, so bootstrap needs no SSH.
func (p *provider) Install(_ context.Context, req plugins.InstallRequest) error {
	return p.change(req.Instance, req.Mark, func(i plugins.Instance) error { return p.boot(i.ID, req.Files) })
}

func (p *provider) Release(_ context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.ReleaseProgress, error) {
	err := p.change(id, mark, func(plugins.Instance) error {
		if pid, running := p.agent(id); running {
			return syscall.Kill(pid, syscall.SIGKILL) // muster will call again.
		}
		return os.RemoveAll(p.path(id, ""))
	})
	if plugins.KindOf(err) == plugins.NotFound {
		return plugins.ReleaseProgress{Done: true}, nil
	}
	return plugins.ReleaseProgress{Message: "shutting down"}, err
}

// change is the guard on every change: the right claim, and no newer generation.
func (p *provider) change(id plugins.InstanceID, mark plugins.Mark, apply func(plugins.Instance) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch i, err := p.load(id); {
	case err != nil:
		return err
	case i.Mark.Claim != mark.Claim:
		return plugins.Errorf(plugins.NotFound, "another claim holds %s", id)
	case i.Mark.Generation > mark.Generation:
		return plugins.Errorf(plugins.Fenced, "a newer generation owns %s", id)
	default:
		return apply(i)
	}
}
