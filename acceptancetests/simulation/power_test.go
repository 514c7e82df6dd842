package simulation

import (
	"context"

	"github.com/muster-ha/muster/plugins"
)

// The simulated cloud does not list power among its abilities, and refuses as the SDK then does.
var errNoPower = plugins.Errorf(plugins.Invalid, "this cloud cannot switch an instance off or on")

func (provider) PowerOff(context.Context, plugins.InstanceID, plugins.Mark) (plugins.PowerProgress, error) {
	return plugins.PowerProgress{}, errNoPower
}

func (provider) PowerOn(context.Context, plugins.InstanceID, plugins.Mark) (plugins.PowerProgress, error) {
	return plugins.PowerProgress{}, errNoPower
}
