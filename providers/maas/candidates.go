package maas

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

func (p *provider) Candidates(ctx context.Context, spec plugins.Spec) (plugins.Offer, error) {
	s, err := p.site()
	if err != nil {
		return plugins.Offer{}, err
	}
	if err := checkSpec(spec); err != nil {
		return plugins.Offer{}, err
	}
	if arch := spec.Constraints.Arch; arch != "" && !slices.Contains(spec.Arches, arch) {
		return plugins.Offer{Shortfall: noAgent(arch)}, nil
	}
	nodes, err := s.read(ctx, url.Values{"status": {"ready"}})
	if err != nil {
		return plugins.Offer{}, err
	}
	matches, shortfall := matchNodes(nodes, spec)
	if len(matches) == 0 {
		return s.offerWithoutNodes(ctx, spec, shortfall)
	}
	var offer plugins.Offer
	for _, node := range matches {
		offer.Candidates = append(offer.Candidates, plugins.Candidate{ID: string(node.ID), Name: node.Hostname, Hardware: hardware(node)})
	}
	return offer, nil
}

// read lists nodes as they are to be matched.
func (s *site) read(ctx context.Context, filter url.Values) ([]api.Node, error) {
	nodes, err := s.client.Nodes(ctx, filter)
	if err != nil {
		return nil, failure("listing nodes", err)
	}
	return nodes, s.correctZones(ctx, nodes)
}

// offerWithoutNodes offers VM hosts if it may, or else completes the shortfall.
func (s *site) offerWithoutNodes(ctx context.Context, spec plugins.Spec, shortfall string) (plugins.Offer, error) {
	unknown, hopeless, err := s.unknownNames(ctx, spec)
	if err != nil {
		return plugins.Offer{}, err
	}
	reasons := append(unknown, shortfall)
	if mayCompose(spec) && !hopeless {
		hosts, err := s.vmHosts(ctx)
		if err != nil {
			return plugins.Offer{}, err
		}
		suitable, noRoom := matchHosts(hosts, spec, &s.memory.composes, time.Now())
		if len(suitable) > 0 {
			return offerHosts(suitable, spec), nil
		}
		if len(hosts) > 0 || spec.Constraints.VirtType == virtualMachine {
			reasons = append(reasons, noRoom)
		}
	}
	busy, err := s.whereIs(ctx, spec.Placement)
	return plugins.Offer{Shortfall: strings.Join(append(reasons, busy...), "; ")}, err
}

// unknownNames finds what the spec asks for that MAAS has never heard of, which
// is likely a typing mistake. It is hopeless if nothing can match until then.
func (s *site) unknownNames(ctx context.Context, spec plugins.Spec) (unknown []string, hopeless bool, err error) {
	for _, wish := range []struct {
		noun        string
		catalogue   api.Catalogue
		names       []string
		alternative bool
	}{
		{noun: "pool", catalogue: api.Pools, names: ifSet(spec.Settings[settingPool])},
		{noun: "tag", catalogue: api.Tags, names: spec.Constraints.Tags.Include},
		{noun: "zone", catalogue: api.Zones, names: append(ifSet(spec.Placement.Zone), spec.Constraints.Zones.Include...), alternative: true},
		{noun: "space", catalogue: api.Spaces, names: spec.Constraints.Spaces.Include},
	} {
		if len(wish.names) == 0 {
			continue
		}
		known, err := s.client.Names(ctx, wish.catalogue)
		if status := api.RefusalOf(err).Status; status == http.StatusForbidden || status == http.StatusNotFound {
			// The shortfall names it anyway, as something that no node has.
			continue
		}
		if err != nil {
			return nil, false, failure("listing "+wish.noun+"s", err)
		}
		for _, name := range wish.names {
			if !slices.Contains(known, name) {
				unknown = append(unknown, fmt.Sprintf("MAAS has no %s %q", wish.noun, name))
				hopeless = hopeless || !wish.alternative
			}
		}
	}
	return unknown, hopeless, nil
}

func ifSet(name string) []string {
	if name == "" {
		return nil
	}
	return []string{name}
}

// whereIs says what keeps a node that was asked for by name from being Ready.
func (s *site) whereIs(ctx context.Context, placement plugins.Placement) ([]string, error) {
	filter := url.Values{"id": {string(placement.Instance)}}
	if placement.Host != "" {
		hostname, _, _ := strings.Cut(strings.ToLower(placement.Host), ".")
		filter = url.Values{"hostname": {hostname}}
	} else if placement.Instance == "" {
		return nil, nil
	}
	nodes, err := s.client.Nodes(ctx, filter)
	switch {
	case err != nil:
		return nil, failure("listing nodes", err)
	case len(nodes) == 0:
		return []string{"MAAS has no such node, or another user has it"}, nil
	case nodes[0].Status != api.Ready:
		return []string{nodes[0].Hostname + " is " + statusName(nodes[0])}, nil
	default:
		return nil, nil
	}
}
