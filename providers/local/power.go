package local

import (
	"context"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
)

var _ plugins.PowerSwitcher = (*provider)(nil)

// PowerOff kills the agent, and whatever its hooks started.
func (p *provider) PowerOff(ctx context.Context, id plugins.InstanceID, m plugins.Mark) (plugins.PowerProgress, error) {
	return p.switchPower(ctx, id, m, func(i *locked) error {
		if err := i.dir.killAgent(ctx); err != nil {
			return err
		}
		return i.dir.killWorkloads(ctx)
	})
}

// PowerOn launches the agent again, unless it is running.
func (p *provider) PowerOn(ctx context.Context, id plugins.InstanceID, m plugins.Mark) (plugins.PowerProgress, error) {
	return p.switchPower(ctx, id, m, func(i *locked) error {
		if _, running, err := i.dir.agent(); err != nil || running {
			return err
		}
		if err := providerutil.NewBootID(string(i.dir)); err != nil {
			return err
		}
		return i.launch(0)
	})
}

func (p *provider) switchPower(ctx context.Context, id plugins.InstanceID, m plugins.Mark, apply func(*locked) error) (plugins.PowerProgress, error) {
	err := p.change(ctx, id, m, func(i *locked) error {
		switch {
		case i.record.Releasing:
			return plugins.Errorf(plugins.NotFound, "instance %s is being released", id)
		case !i.dir.booted():
			return plugins.Errorf(plugins.Invalid, "instance %s has never booted", id)
		default:
			return apply(i)
		}
	})
	return plugins.PowerProgress{Done: err == nil}, err
}
