package maas

import (
	"context"
	"errors"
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
	if spec.Placement.Host != "" || spec.Placement.Instance != "" {
		return s.offerNamed(ctx, spec)
	}
	offer, err := search{site: s, spec: spec}.offer(ctx)
	if errors.Is(err, errListing) && spec.Polling {
		return plugins.Offer{Pending: true, Shortfall: err.Error()}, nil
	}
	return offer, err
}

// offerNamed asks about one node, so it never waits behind a listing of many.
func (s *site) offerNamed(ctx context.Context, spec plugins.Spec) (plugins.Offer, error) {
	nodes, err := s.placedOn(ctx, spec.Placement)
	if err != nil {
		return plugins.Offer{}, err
	}
	if matches, _ := matchNodes(nodes, spec); len(matches) > 0 {
		return offerNodes(matches), nil
	}
	unknown, _, err := s.reader.unknownNames(ctx, spec)
	return plugins.Offer{Shortfall: strings.Join(append(unknown, whyNotNamed(nodes, spec)), "; ")}, err
}

// placedOn reads the nodes that a placement may mean, in whatever state.
func (s *site) placedOn(ctx context.Context, placement plugins.Placement) ([]api.Node, error) {
	if placement.Host == "" {
		return s.reader.listWithZones(ctx, url.Values{"id": {string(placement.Instance)}})
	}
	hostnames := spellings(placement.Host)
	for _, seen := range s.listings.cache.snapshot() {
		if answersTo(seen.node, placement.Host) {
			hostnames = append(hostnames, seen.node.Hostname)
		}
	}
	if len(hostnames) == 0 {
		return nil, nil
	}
	nodes, err := s.reader.listWithZones(ctx, url.Values{"hostname": hostnames})
	return slices.DeleteFunc(nodes, func(n api.Node) bool { return !answersTo(n, placement.Host) }), err
}

// offer returns the nodes that match, or VM hosts if there are none and it may, or
// else the reason for neither.
func (s search) offer(ctx context.Context) (plugins.Offer, error) {
	found, err := s.run(ctx)
	if err != nil {
		return plugins.Offer{}, err
	}
	if matches := s.listings.cache.snapshot().matches(s.spec); len(matches) > 0 {
		return offerNodes(matches), nil
	}
	unknown, unsatisfiable, err := s.reader.unknownNames(ctx, s.spec)
	if err != nil {
		return plugins.Offer{}, err
	}
	var noVM []string
	if mayCompose(s.spec) && !unsatisfiable {
		hosts, err := s.reader.vmHosts(ctx)
		if err != nil {
			return plugins.Offer{}, err
		}
		suitable, noRoom := matchHosts(hosts, s.spec, &s.memory.composes, time.Now())
		switch {
		case len(suitable) > 0 && found.stale && !s.thorough:
			// A node that did not match may have been fixed since.
			s.thorough = true
			return s.offer(ctx)
		case len(suitable) > 0:
			return offerHosts(suitable, s.spec), nil
		case len(hosts) > 0 || s.spec.Constraints.VirtType == virtualMachine:
			noVM = []string{noRoom}
		}
	}
	matches, noNode := s.explain(ctx, found, unsatisfiable || found.noImage)
	if len(matches) > 0 {
		return offerNodes(matches), nil
	}
	return plugins.Offer{Shortfall: strings.Join(slices.Concat(unknown, noNode, noVM), "; ")}, nil
}

func offerNodes(nodes []api.Node) (offer plugins.Offer) {
	for _, node := range nodes {
		offer.Candidates = append(offer.Candidates, plugins.Candidate{ID: string(node.ID), Name: node.Hostname, Hardware: hardware(node)})
	}
	return offer
}
