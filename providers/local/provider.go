// Package local is a cloud that needs no set-up and no root: an instance is a
// folder, and a musterd process with a loopback address of its own.
//
// The cloud's endpoint is the root folder. An instance's folder is also its
// agent's data folder, and besides the agent's files it holds:
//
//	instance.json    the mark, zone and address; edit it to readdress the instance
//	instance.booted  present once the agent has been launched
//	musterd.pid      the agent's process id
//	musterd.log      the agent's output
//
// Several plugins may share a root, and any may be killed at any moment, so
// changes are made under flock and take effect in one step.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
)

const bootDelayKey = "boot-delay"

type provider struct {
	root atomic.Pointer[root]
}

// New returns the provider. It is also a ZoneLister, an Installer, an Inspector and a PowerSwitcher.
func New() plugins.Provider {
	return &provider{}
}

func (p *provider) Describe(context.Context) (plugins.Description, error) {
	return plugins.Description{
		Type: "local",
		Settings: []plugins.Setting{{
			Key: bootDelayKey, Type: plugins.SettingDuration, Default: "0s", Help: "How long an instance takes to boot",
		}},
		Constraints: []string{"arch", "zones"},
		Traits:      plugins.Traits{LocalProcesses: true},
	}, nil
}

func (p *provider) Configure(_ context.Context, cloud plugins.Cloud) (plugins.Site, error) {
	if runtime.GOOS != "linux" {
		return plugins.Site{}, plugins.Errorf(plugins.Invalid, "the local cloud needs Linux, not %s", runtime.GOOS)
	}
	if !filepath.IsAbs(cloud.Endpoint) {
		return plugins.Site{}, plugins.Errorf(plugins.Invalid, "the local cloud's endpoint %q is not an absolute path", cloud.Endpoint)
	}
	switch info, err := os.Stat(cloud.Endpoint); {
	case errors.Is(err, fs.ErrNotExist):
		// The first Acquire makes it.
	case err != nil:
		return plugins.Site{}, plugins.Errorf(plugins.Invalid, "the local cloud's folder: %w", err)
	case !info.IsDir():
		return plugins.Site{}, plugins.Errorf(plugins.Invalid, "the local cloud's endpoint %q is not a folder", cloud.Endpoint)
	}
	p.root.Store(new(root(cloud.Endpoint)))
	return plugins.Site{ExactListings: true, SparesKept: true}, nil
}

func (p *provider) Zones(context.Context) ([]string, error) {
	return slices.Clone(zones), nil
}

func (p *provider) Acquire(ctx context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	root := *p.root.Load()
	if err := os.MkdirAll(string(root), 0o700); err != nil {
		return plugins.Instance{}, err
	}
	// One at a time, so that no two instances get one address.
	lockFile, err := lock(ctx, string(root))
	if err != nil {
		return plugins.Instance{}, err
	}
	defer func() { _ = lockFile.Close() }()

	dir := root.folder(idFor(req.Mark.Claim))
	switch existing, err := dir.read(); {
	case err == nil && existing.Mark.Claim == req.Mark.Claim:
		return dir.instance(existing), nil
	case err == nil:
		return plugins.Instance{}, plugins.Errorf(plugins.Invalid, "%s belongs to another claim", dir)
	case !errors.Is(err, errGone):
		return plugins.Instance{}, err
	}
	zone, err := place(req)
	if err != nil {
		return plugins.Instance{}, err
	}
	address, err := root.freeAddress()
	if err != nil {
		return plugins.Instance{}, err
	}
	created := record{Version: recordVersion, Address: address, Zone: zone, Mark: mark(req.Mark)}
	if err := root.create(dir, created); err != nil {
		return plugins.Instance{}, err
	}
	return dir.instance(created), nil
}

func (p *provider) Lookup(_ context.Context, req plugins.LookupRequest) ([]plugins.Instance, error) {
	dir := p.root.Load().folder(idFor(req.Claim))
	switch found, err := dir.read(); {
	case errors.Is(err, errGone):
		return nil, nil
	case err != nil:
		return nil, err
	case found.Mark.Claim != req.Claim:
		return nil, nil
	default:
		return []plugins.Instance{dir.instance(found)}, nil
	}
}

// Inspect needs no listing, and nor does Lookup: a claim's instance has one possible folder.
func (p *provider) Inspect(ctx context.Context, id plugins.InstanceID, claim plugins.Claim) (plugins.Instance, error) {
	if id != idFor(claim) {
		return plugins.Instance{}, providerutil.NotClaimed(id, claim)
	}
	return providerutil.InspectByLookup(ctx, p, id, claim)
}

func (p *provider) List(_ context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error) {
	dirs, err := p.root.Load().folders()
	if err != nil {
		return nil, err
	}
	var instances []plugins.Instance
	for _, dir := range dirs {
		switch found, err := dir.read(); {
		case errors.Is(err, errGone):
		case err != nil:
			instances = append(instances, plugins.Instance{
				ID: dir.id(), Name: string(dir.id()), State: plugins.StateUnknown, Message: err.Error(),
			})
		case found.Mark.Cluster == cluster:
			instances = append(instances, dir.instance(found))
		}
	}
	return instances, nil
}

func (p *provider) Mark(ctx context.Context, id plugins.InstanceID, m plugins.Mark) error {
	return p.change(ctx, id, m, func(i *locked) error {
		i.record.Mark = mark(m)
		return i.save()
	})
}

func (p *provider) Start(ctx context.Context, req plugins.StartRequest) error {
	return p.change(ctx, req.Instance, req.Mark, func(i *locked) error {
		if i.record.Started || i.dir.booted() {
			return nil
		}
		if len(req.Files) > 0 {
			return i.boot(req.Spec, req.Files)
		}
		i.record.Started = true
		return i.save()
	})
}

func (p *provider) Install(ctx context.Context, req plugins.InstallRequest) error {
	return p.change(ctx, req.Instance, req.Mark, func(i *locked) error {
		switch {
		case i.dir.booted():
			return nil
		case !i.record.Started:
			return plugins.Errorf(plugins.Transient, "instance %s has not been started", req.Instance)
		default:
			return i.boot(req.Spec, req.Files)
		}
	})
}

func (p *provider) Release(ctx context.Context, id plugins.InstanceID, m plugins.Mark) (plugins.ReleaseProgress, error) {
	var kept bool
	err := p.change(ctx, id, m, func(i *locked) error {
		if kept = plugins.Spares(plugins.Mark(i.record.Mark), m); kept {
			return nil
		}
		i.record.Releasing = true
		if err := i.save(); err != nil {
			return err
		}
		if err := i.dir.killAgent(ctx); err != nil {
			return err
		}
		if err := i.dir.killWorkloads(ctx); err != nil {
			return err
		}
		return i.dir.remove()
	})
	if plugins.KindOf(err) == plugins.NotFound {
		if idPattern.MatchString(string(id)) {
			p.root.Load().folder(id).removeIfEmpty()
		}
		err = nil
	}
	return plugins.ReleaseProgress{Done: err == nil, Kept: kept}, err
}

// locked is an instance that no one else can change just now.
type locked struct {
	dir    folder
	lock   *os.File
	record record
}

func (i *locked) save() error { return i.dir.write(i.record) }

// change calls apply if the mark has the right to change the instance.
func (p *provider) change(ctx context.Context, id plugins.InstanceID, m plugins.Mark, apply func(*locked) error) error {
	notClaimed := providerutil.NotClaimed(id, m.Claim)
	if !idPattern.MatchString(string(id)) {
		return notClaimed
	}
	dir := p.root.Load().folder(id)
	lockFile, err := lock(ctx, string(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return notClaimed
	} else if err != nil {
		return err
	}
	defer func() { _ = lockFile.Close() }()

	found, err := dir.read()
	if errors.Is(err, errGone) || err == nil && found.Mark.Claim != m.Claim {
		return notClaimed
	} else if err != nil {
		return err
	}
	if err := providerutil.CheckGeneration(string(id), plugins.Mark(found.Mark), m); err != nil {
		return err
	}
	return apply(&locked{dir: dir, lock: lockFile, record: found})
}

func bootDelay(spec plugins.Spec) (time.Duration, error) {
	text := spec.Settings[bootDelayKey]
	if text == "" {
		return 0, nil
	}
	delay, err := time.ParseDuration(text)
	if err != nil || delay < 0 {
		return 0, plugins.Errorf(plugins.Invalid, "%s %q is not a duration such as 30s", bootDelayKey, text)
	}
	return delay, nil
}

// instance describes the instance as it is now.
func (f folder) instance(r record) plugins.Instance {
	instance := plugins.Instance{
		ID:         f.id(),
		Name:       string(f.id()),
		Mark:       plugins.Mark(r.Mark),
		Hardware:   plugins.Hardware{Arch: hostArch, Zone: r.Zone},
		Interfaces: r.interfaces(),
	}
	switch {
	case r.Releasing:
		instance.State = plugins.StateReleasing
	case f.booted():
		instance.State, instance.Message = f.power()
	case r.Started:
		instance.State, instance.Message = plugins.StateRunning, "waiting for its agent to be installed"
	default:
		instance.State = plugins.StateHeld
	}
	return instance
}

func (f folder) power() (plugins.State, string) {
	switch agent, running, err := f.agent(); {
	case err != nil:
		return plugins.StateUnknown, err.Error()
	case !running:
		return plugins.StateStopped, fmt.Sprintf("musterd is not running; see %s", f.path(logFile))
	case agent.booting:
		return plugins.StateBooting, ""
	default:
		return plugins.StateRunning, ""
	}
}
