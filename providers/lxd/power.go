package lxd

import (
	"context"
	"fmt"
	"net/http"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

var _ plugins.PowerSwitcher = (*provider)(nil)

func (p *provider) PowerOff(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.PowerProgress, error) {
	isStopped := func(inst rest.Instance) bool { return inst.Status == statusStopped }
	return p.switchPower(ctx, id, mark, rest.Power{Action: "stop", Force: true}, isStopped)
}

func (p *provider) PowerOn(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.PowerProgress, error) {
	return p.switchPower(ctx, id, mark, rest.Power{Action: "start"}, isRunning)
}

// switchPower sends a request, unless the instance is already as that would leave it.
func (p *provider) switchPower(
	ctx context.Context, id plugins.InstanceID, mark plugins.Mark, request rest.Power, reached func(rest.Instance) bool,
) (plugins.PowerProgress, error) {
	unanswered := false
	err := p.change(ctx, id, mark.Claim, func(s *site, r ref) error {
		inst, _, err := s.readClaimed(ctx, r, mark.Claim)
		if err != nil {
			return err
		}
		if err := checkGeneration(inst, mark); err != nil {
			return err
		}
		switch {
		case !everStarted(inst):
			return plugins.Errorf(plugins.Invalid, "%s has never been started", id)
		case inst.Ephemeral:
			return plugins.Errorf(plugins.Invalid, "%s is ephemeral, so LXD would delete it when it stops", id)
		case reached(inst):
			return nil
		}
		if _, err := s.api.Change(ctx, http.MethodPut, r.path("state"), request); err != nil {
			unanswered = !rest.OperationFailed(err)
			return fmt.Errorf("asking LXD to %s %s: %w", request.Action, id, err)
		}
		return nil
	})
	if !unanswered {
		err = plugins.Settled(err)
	}
	return plugins.PowerProgress{Done: err == nil}, err
}
