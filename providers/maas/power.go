package maas

import (
	"context"
	"fmt"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

var _ plugins.PowerSwitcher = (*provider)(nil)

func (p *provider) PowerOff(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.PowerProgress, error) {
	return p.switchPower(ctx, id, mark, api.PowerOff)
}

func (p *provider) PowerOn(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.PowerProgress, error) {
	return p.switchPower(ctx, id, mark, api.PowerOn)
}

func (p *provider) switchPower(ctx context.Context, id plugins.InstanceID, mark plugins.Mark, wanted api.Power) (plugins.PowerProgress, error) {
	s, end, err := p.begin(ctx, mark.Claim)
	if err != nil {
		return plugins.PowerProgress{}, plugins.Settled(err)
	}
	defer end()
	node, err := s.readSwitchable(ctx, id, mark)
	if err != nil {
		return plugins.PowerProgress{}, plugins.Settled(err)
	}
	if progress, err := s.comparePower(ctx, node, mark.Claim, wanted); err != nil || progress.Done {
		return progress, err
	}
	// A BMC can take a minute to answer, and MAAS switches whatever allocation the node has by then.
	if node, err = s.readSwitchable(ctx, id, mark); err != nil {
		return plugins.PowerProgress{}, plugins.Settled(err)
	}
	if err := s.client.SwitchPower(ctx, node.ID, wanted, comment(mark)); err != nil {
		return plugins.PowerProgress{}, settledIf(err, s.ownership.whyRefused(ctx, "switching "+string(wanted), node, mark.Claim, err))
	}
	return s.comparePower(ctx, node, mark.Claim, wanted)
}

// readSwitchable reads a node that the mark may switch off and on without harm to what is installed on it.
func (s *site) readSwitchable(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (api.Node, error) {
	node, claimed, err := s.ownership.readClaimed(ctx, api.SystemID(id), mark.Claim)
	if err != nil {
		return node, err
	}
	if !claimed {
		return node, notClaimed(id)
	}
	if err := checkGeneration(node, mark); err != nil {
		return node, err
	}
	switch {
	case node.Status != api.Deployed:
		return node, plugins.Errorf(plugins.Invalid, "%s is %s in MAAS, and muster switches the power only of a node that is Deployed", node.Hostname, statusName(node))
	case node.Locked:
		return node, plugins.Errorf(plugins.Invalid, "%s is locked in MAAS; unlock it so that muster can switch its power", node.Hostname)
	case node.InMemory, len(node.Disks) == 0:
		return node, plugins.Errorf(plugins.Invalid, "%s was deployed to memory, so MAAS would deploy it afresh when it is switched on", node.Hostname)
	default:
		return node, nil
	}
}

// comparePower asks the node's BMC whether its power is as wanted.
func (s *site) comparePower(ctx context.Context, node api.Node, claim plugins.Claim, wanted api.Power) (plugins.PowerProgress, error) {
	switch power, err := s.client.QueryPower(ctx, node.ID); {
	case err != nil:
		return plugins.PowerProgress{}, plugins.Settled(s.ownership.whyRefused(ctx, "reading the power of", node, claim, err))
	case power == wanted:
		return plugins.PowerProgress{Done: true}, nil
	case power == api.PowerOn, power == api.PowerOff:
		return plugins.PowerProgress{Message: fmt.Sprintf("MAAS has yet to switch %s %s", node.Hostname, wanted)}, nil
	case power == api.PowerUnknown:
		return plugins.PowerProgress{}, plugins.Errorf(plugins.Invalid, "MAAS cannot read the power of %s; check its power type, or switch it by hand", node.Hostname)
	default:
		return plugins.PowerProgress{}, plugins.Settled(fmt.Errorf("MAAS gives the power of %s as %q; check its BMC", node.Hostname, api.OneLine(string(power))))
	}
}
