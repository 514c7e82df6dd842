package maas

import (
	"context"
	"strconv"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

func (p *provider) Zones(ctx context.Context) ([]string, error) {
	s, err := p.site()
	if err != nil {
		return nil, err
	}
	return s.reader.zones(ctx)
}

func (p *provider) Spaces(ctx context.Context) ([]plugins.Space, error) {
	s, err := p.site()
	if err != nil {
		return nil, err
	}
	listed, err := s.client.Spaces(ctx)
	if err != nil {
		return nil, failure("listing spaces", err)
	}
	var spaces []plugins.Space
	for _, found := range listed {
		// Its subnets have nothing in common, and need not reach each other.
		if found.Name == api.NoSpace {
			continue
		}
		space := plugins.Space{ID: strconv.Itoa(found.ID), Name: found.Name}
		for _, subnet := range found.Subnets {
			space.Subnets = append(space.Subnets, plugins.Subnet{ID: strconv.Itoa(subnet.ID), CIDR: subnet.CIDR, VLANTag: subnet.VLAN.Tag})
		}
		spaces = append(spaces, space)
	}
	return spaces, nil
}
