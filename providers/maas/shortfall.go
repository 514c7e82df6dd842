package maas

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

// explain says why a search found no node. To count the Ready nodes that meet each
// constraint takes a listing of them all, so it does that only on a site where there may
// be few, and not for a typing mistake. That listing may show a match after all.
func (s search) explain(ctx context.Context, found searchResult, likelyTypo bool) (matches []api.Node, reasons []string) {
	if found.noImage {
		reasons = append(reasons, "MAAS has no image for "+s.spec.Constraints.Arch)
	}
	shortfall := nearestMisses(found.near, s.spec)
	if queryFor(s.spec).key() == everyReadyNode.key() || s.listedAll(ctx, likelyTypo) {
		matches, shortfall = matchNodes(s.listings.cache.snapshot().free(), s.spec)
	}
	reasons = append(reasons, shortfall)
	if pause := rereadInterval(len(found.near)); pause > 0 {
		reasons = append(reasons, fmt.Sprintf("to spare MAAS, %d nodes that come close are read only every %s", len(found.near), pause))
	}
	return matches, reasons
}

// listedAll reports whether the cache has every Ready node, as of just now.
func (s search) listedAll(ctx context.Context, onlyIfSmall bool) bool {
	l := s.listings.listAllReady(ctx, onlyIfSmall)
	if l == nil {
		return false
	}
	ctx, cancel := context.WithDeadline(ctx, l.began.Add(slowListing))
	defer cancel()
	return s.wait(ctx, l) == nil && !l.large()
}

// nearestMisses is a shortfall that counts only the nodes that MAAS's filters let through.
func nearestMisses(near []api.Node, spec plugins.Spec) string {
	wanted := nodeRequirements(spec)
	if len(near) == 0 {
		return "no ready node " + strings.Join(describeRequested(wanted), " and ")
	}
	_, shortfall := applyRequirements(near, verb{"ready node comes close", "ready nodes come close"}, wanted)
	return shortfall
}

// whyNotNamed says what is wrong with the nodes that a placement names.
func whyNotNamed(nodes []api.Node, spec plugins.Spec) string {
	wanted := nodeRequirements(spec)
	absent := "no ready node " + describeRequested(wanted)[0] + "; "
	switch {
	case len(nodes) == 0:
		return absent + "MAAS has no such node, or another user has it"
	case nodes[0].Status != api.Ready:
		return absent + nodes[0].Hostname + " is " + statusName(nodes[0])
	default:
		_, shortfall := applyRequirements(nodes[:1], verb{one: "such node is ready"}, wanted[1:])
		return nodes[0].Hostname + ": " + shortfall
	}
}

// unknownNames finds what the spec asks for that MAAS has never heard of, which
// is likely a typing mistake. unsatisfiable says that nothing can match until MAAS has it.
func (r *reader) unknownNames(ctx context.Context, spec plugins.Spec) (unknown []string, unsatisfiable bool, err error) {
	for _, wanted := range []struct {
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
		if len(wanted.names) == 0 {
			continue
		}
		known, err := r.client.Names(ctx, wanted.catalogue)
		if status := api.RefusalOf(err).Status; status == http.StatusForbidden || status == http.StatusNotFound {
			// The shortfall names it anyway, as something that no node has.
			continue
		}
		if err != nil {
			return nil, false, failure("listing "+wanted.noun+"s", err)
		}
		for _, name := range wanted.names {
			if !slices.Contains(known, name) {
				unknown = append(unknown, fmt.Sprintf("MAAS has no %s %q", wanted.noun, name))
				unsatisfiable = unsatisfiable || !wanted.alternative
			}
		}
	}
	return unknown, unsatisfiable, nil
}
