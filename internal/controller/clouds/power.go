package clouds

import (
	"context"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// PowerOff is [plugins.PowerSwitcher.PowerOff] for an attempt's instance. The caller sets the deadline.
func (g *Gate) PowerOff(ctx context.Context, of domain.Attempt) (plugins.PowerProgress, error) {
	provider, err := g.confirmed(ctx, of.Cloud)
	if err != nil {
		return plugins.PowerProgress{}, err
	}
	return provider.PowerOff(ctx, of.Instance.ID, g.Cluster.Mark(of))
}

// PowerOn is [plugins.PowerSwitcher.PowerOn] for an attempt's instance. The caller sets the deadline.
func (g *Gate) PowerOn(ctx context.Context, of domain.Attempt) (plugins.PowerProgress, error) {
	provider, err := g.confirmed(ctx, of.Cloud)
	if err != nil {
		return plugins.PowerProgress{}, err
	}
	return provider.PowerOn(ctx, of.Instance.ID, g.Cluster.Mark(of))
}

// RequestLifetime returns a cloud's [plugins.Site.RequestLifetime].
func (g *Gate) RequestLifetime(ctx context.Context, name domain.CloudName) (time.Duration, error) {
	provider, err := g.Provider(ctx, name)
	if err != nil {
		return 0, err
	}
	info, err := provider.Info(ctx)
	return info.Site.RequestLifetime, err
}

// confirmed returns a provider that may make one change, at once. After its error nothing has been sent.
func (g *Gate) confirmed(ctx context.Context, name domain.CloudName) (Provider, error) {
	provider, err := g.current(ctx, name)
	if err != nil {
		return nil, plugins.Settled(err)
	}
	return provider, plugins.Settled(g.confirm(ctx))
}
