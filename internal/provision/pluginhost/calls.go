package pluginhost

import (
	"context"
	"time"

	"github.com/muster-ha/muster/plugins"
)

// Acquire is [plugins.Provider.Acquire].
func (h *Host) Acquire(ctx context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	return ask(ctx, h, "acquire", func(c *plugins.Client) (plugins.Instance, error) { return c.Acquire(ctx, req) })
}

// Lookup is [plugins.Provider.Lookup].
func (h *Host) Lookup(ctx context.Context, req plugins.LookupRequest) ([]plugins.Instance, error) {
	return ask(ctx, h, "lookup", func(c *plugins.Client) ([]plugins.Instance, error) { return c.Lookup(ctx, req) })
}

// Mark is [plugins.Provider.Mark].
func (h *Host) Mark(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	return h.do(ctx, "mark", func(c *plugins.Client) error { return c.Mark(ctx, id, mark) })
}

// Start is [plugins.Provider.Start].
func (h *Host) Start(ctx context.Context, req plugins.StartRequest) error {
	return h.do(ctx, "start", func(c *plugins.Client) error { return c.Start(ctx, req) })
}

// List is [plugins.Provider.List].
func (h *Host) List(ctx context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error) {
	return ask(ctx, h, "list", func(c *plugins.Client) ([]plugins.Instance, error) { return c.List(ctx, cluster) })
}

// ListTimeout is the deadline for listing all of a cluster's instances. That can take
// a large cloud minutes, and it may carry on with a listing that its caller gave up.
const ListTimeout = 5 * time.Minute

// ListOnly is [plugins.PartialLister.ListOnly]. Any other provider lists all of
// the cluster's instances instead.
func (h *Host) ListOnly(ctx context.Context, cluster plugins.ClusterID, ids []plugins.InstanceID) ([]plugins.Instance, error) {
	info, err := h.Info(ctx)
	if err != nil {
		return nil, err
	}
	if !info.Abilities.ListOnly {
		return h.List(ctx, cluster)
	}
	return ask(ctx, h, "list-only", func(c *plugins.Client) ([]plugins.Instance, error) { return c.ListOnly(ctx, cluster, ids) })
}

// NoteSuccessor is [plugins.PartialLister.NoteSuccessor].
func (h *Host) NoteSuccessor(ctx context.Context, id plugins.InstanceID, mark plugins.Mark, successor plugins.InstanceID) error {
	return h.do(ctx, "note-successor", func(c *plugins.Client) error { return c.NoteSuccessor(ctx, id, mark, successor) })
}

// Inspect is [plugins.Inspector.Inspect].
func (h *Host) Inspect(ctx context.Context, id plugins.InstanceID, claim plugins.Claim) (plugins.Instance, error) {
	return ask(ctx, h, "inspect", func(c *plugins.Client) (plugins.Instance, error) { return c.Inspect(ctx, id, claim) })
}

// EraseOnRelease is [plugins.Eraser.EraseOnRelease].
func (h *Host) EraseOnRelease(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	return h.do(ctx, "erase-on-release", func(c *plugins.Client) error { return c.EraseOnRelease(ctx, id, mark) })
}

// PowerOff is [plugins.PowerSwitcher.PowerOff].
func (h *Host) PowerOff(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.PowerProgress, error) {
	return ask(ctx, h, "power-off", func(c *plugins.Client) (plugins.PowerProgress, error) { return c.PowerOff(ctx, id, mark) })
}

// PowerOn is [plugins.PowerSwitcher.PowerOn].
func (h *Host) PowerOn(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.PowerProgress, error) {
	return ask(ctx, h, "power-on", func(c *plugins.Client) (plugins.PowerProgress, error) { return c.PowerOn(ctx, id, mark) })
}

// CheckReinstall is [plugins.ReinstallChecker.CheckReinstall].
func (h *Host) CheckReinstall(ctx context.Context, req plugins.ReinstallRequest) error {
	return h.do(ctx, "check-reinstall", func(c *plugins.Client) error { return c.CheckReinstall(ctx, req) })
}

// Candidates is [plugins.CandidateLister.Candidates].
func (h *Host) Candidates(ctx context.Context, spec plugins.Spec) (plugins.Offer, error) {
	return ask(ctx, h, "candidates", func(c *plugins.Client) (plugins.Offer, error) { return c.Candidates(ctx, spec) })
}

// Zones is [plugins.ZoneLister.Zones].
func (h *Host) Zones(ctx context.Context) ([]string, error) {
	return ask(ctx, h, "zones", func(c *plugins.Client) ([]string, error) { return c.Zones(ctx) })
}

// Spaces is [plugins.SpaceLister.Spaces].
func (h *Host) Spaces(ctx context.Context) ([]plugins.Space, error) {
	return ask(ctx, h, "spaces", func(c *plugins.Client) ([]plugins.Space, error) { return c.Spaces(ctx) })
}

// Install is [plugins.Installer.Install].
func (h *Host) Install(ctx context.Context, req plugins.InstallRequest) error {
	return h.do(ctx, "install", func(c *plugins.Client) error { return c.Install(ctx, req) })
}

// Delegate is [plugins.Delegator.Delegate].
func (h *Host) Delegate(ctx context.Context, cluster plugins.ClusterID) (plugins.Cloud, error) {
	return ask(ctx, h, "delegate", func(c *plugins.Client) (plugins.Cloud, error) { return c.Delegate(ctx, cluster) })
}

// Revoke is [plugins.Delegator.Revoke].
func (h *Host) Revoke(ctx context.Context, cluster plugins.ClusterID) error {
	return h.do(ctx, "revoke", func(c *plugins.Client) error { return c.Revoke(ctx, cluster) })
}

// FindAdoptees is [plugins.AdopteeFinder.FindAdoptees].
func (h *Host) FindAdoptees(ctx context.Context, query plugins.AdopteeQuery) ([]plugins.Adoptee, error) {
	return ask(ctx, h, "adoptees", func(c *plugins.Client) ([]plugins.Adoptee, error) { return c.FindAdoptees(ctx, query) })
}

// Adopt is [plugins.Adopter.Adopt].
func (h *Host) Adopt(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.Instance, error) {
	return ask(ctx, h, "acquire", func(c *plugins.Client) (plugins.Instance, error) { return c.Adopt(ctx, id, mark) })
}

func (h *Host) do(ctx context.Context, name string, call func(*plugins.Client) error) (err error) {
	began := h.config.Clock.Now()
	defer func() { countCall(name, h.config.Clock.Now().Sub(began), err) }()
	client, _, err := h.ready(ctx)
	if err != nil {
		return err
	}
	return h.watch(client, func() error { return call(client) })
}

func ask[Reply any](ctx context.Context, h *Host, name string, call func(*plugins.Client) (Reply, error)) (Reply, error) {
	var reply Reply
	err := h.do(ctx, name, func(client *plugins.Client) (err error) {
		reply, err = call(client)
		return err
	})
	return reply, err
}
