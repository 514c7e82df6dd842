package api

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

const cloudTimeout = 30 * time.Second

// CloudReader asks a cloud questions on behalf of a call, with a plugin of its own.
// Only a dry run's offers come from the leader's plugin.
type CloudReader struct {
	Store   *store.Store
	Replica Members
	Blobs   blobs.Dir
	Clock   clock.Clock
	Logger  *slog.Logger

	// power holds, by cloud, whether its plugin had the power calls when it was last consulted.
	power sync.Map
}

// switchesPower launches no plugin, so it is false until the cloud has been consulted.
func (c *CloudReader) switchesPower(cloud domain.CloudName) bool {
	switches, _ := c.power.Load(cloud)
	return switches == true
}

// consult launches a plugin for one request. Any controller may, since the
// request only reads from the cloud.
func (c *CloudReader) consult(ctx context.Context, cloud domain.Cloud, ask func(context.Context, *pluginhost.Host, pluginhost.Info) error) error {
	return c.consultWithin(ctx, cloudTimeout, cloud, ask)
}

func (c *CloudReader) consultWithin(ctx context.Context, timeout time.Duration, cloud domain.Cloud, ask func(context.Context, *pluginhost.Host, pluginhost.Info) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	pool := &clouds.Pool{Store: c.Store, Blobs: c.Blobs, Clock: c.Clock, Logger: c.Logger}
	defer pool.Close()
	host, err := pool.Try(ctx, cloud)
	if err != nil {
		return err
	}
	// A cloud that is down is given no longer for being large.
	reaching, cancel := context.WithTimeout(ctx, cloudTimeout)
	defer cancel()
	info, err := host.Info(reaching)
	if err == nil {
		c.power.Store(cloud.Name, info.Abilities.Power)
		err = ask(ctx, host, info)
	}
	return fromCloud(cloud.Name, err)
}

// fromCloud marks an error as the cloud's, which no other controller would be spared.
func fromCloud(cloud domain.CloudName, err error) error {
	if err == nil {
		return nil
	}
	return domain.Conflictf("cloud %q: %v", cloud, err)
}

// parseConstraints reads a request's constraints and placements, gives spaces the
// cloud's spelling, and refuses a zone that the cloud does not have.
func (c *CloudReader) parseConstraints(ctx context.Context, cloud domain.Cloud, constraintText string, placementTexts ...string) (constraints.Value, []placement.Directive, error) {
	value, err := constraints.Parse(constraintText)
	if err != nil {
		return value, nil, invalid(err)
	}
	if value, err = cloud.SpaceNames().ResolveConstraints(value); err != nil {
		return value, nil, err
	}
	directives := make([]placement.Directive, len(placementTexts))
	for i, text := range placementTexts {
		if text == "" {
			continue
		}
		if directives[i], err = placement.Parse(text); err != nil {
			return value, nil, invalid(err)
		}
	}
	return value, directives, c.checkZones(ctx, cloud, value, directives)
}

// checkZones refuses a zone that the cloud does not have. A cloud that cannot
// be asked does not stop the request: the machine will say what is wrong.
func (c *CloudReader) checkZones(ctx context.Context, cloud domain.Cloud, wanted constraints.Value, directives []placement.Directive) error {
	var named, zones []string
	if slices.Contains(cloud.Description.Constraints, "zones") {
		named = slices.Clone(wanted.Plugin().Zones.Include)
	}
	for _, to := range directives {
		if to.Kind == placement.Zone {
			named = append(named, to.Value)
		}
	}
	if len(named) == 0 {
		return nil
	}
	err := c.consult(ctx, cloud, func(ctx context.Context, host *pluginhost.Host, info pluginhost.Info) (err error) {
		if info.Abilities.Zones {
			zones, err = host.Zones(ctx)
		}
		return err
	})
	if err != nil {
		c.Logger.WarnContext(ctx, "could not check zones", "error", err)
		return nil
	}
	for _, zone := range named {
		switch {
		case len(zones) == 0:
			return domain.NotValidf("zone %q not found: cloud %q has no zones", zone, cloud.Name)
		case !slices.Contains(zones, zone):
			return domain.NotValidf("zone %q not found: cloud %q has %s", zone, cloud.Name, domain.JoinIDs(zones))
		}
	}
	return nil
}
