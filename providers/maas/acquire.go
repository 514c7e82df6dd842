package maas

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

func (p *provider) Acquire(ctx context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	s, end, err := p.begin(ctx, req.Mark.Claim)
	if err != nil {
		return plugins.Instance{}, err
	}
	defer end()
	claimed, err := s.ownership.named(ctx, req.Mark.Claim)
	if err == nil && len(claimed) == 0 {
		claimed, err = s.acquireNew(ctx, req)
	}
	if err != nil {
		return plugins.Instance{}, err
	}
	node := preferredNode(claimed, req.Mark.Claim)
	if err := checkGeneration(node, req.Mark); err != nil {
		return plugins.Instance{}, err
	}
	instance, err := s.finishAcquire(ctx, node, claimed, req.Mark)
	if err != nil {
		return plugins.Instance{}, asTransient(err)
	}
	return instance, nil
}

// asTransient makes an error Transient, for when the claim may hold a node: any other
// kind would let it conclude that there is nothing to release.
func asTransient(err error) error { return plugins.Errorf(plugins.Transient, "%w", err) }

// acquireNew allocates for a claim that held nothing a moment ago, and returns all
// that it holds now.
func (s *site) acquireNew(ctx context.Context, req plugins.AcquireRequest) ([]api.Node, error) {
	if err := checkSpec(req.Spec); err != nil {
		return nil, err
	}
	if req.Candidate.ID == "" {
		return nil, plugins.Errorf(plugins.Invalid, "the request names no node and no VM host")
	}
	take := s.allocate
	if req.Candidate.Create {
		take = s.compose
	}
	claimed, missed := take(ctx, req)
	if missed == nil || plugins.KindOf(missed) == plugins.Transient {
		return claimed, missed
	}
	// Losing the node to our own earlier request looks like losing it to anyone.
	claimed, err := s.ownership.named(ctx, req.Mark.Claim)
	if err != nil || len(claimed) > 0 {
		return claimed, err
	}
	if !req.Candidate.Create {
		// NoCapacity says that the claim holds nothing, which an empty listing does not prove.
		if node, ours, err := s.ownership.readClaimed(ctx, api.SystemID(req.Candidate.ID), req.Mark.Claim); err != nil {
			return nil, asTransient(err)
		} else if ours && !claimedWithoutName(node, req.Mark.Claim) {
			return []api.Node{node}, nil
		}
	}
	return nil, missed
}

// allocate takes an existing node. However often the request lands, it names
// one node, so it can take no more than that and composes nothing.
func (s *site) allocate(ctx context.Context, req plugins.AcquireRequest) ([]api.Node, error) {
	id := api.SystemID(req.Candidate.ID)
	nodes, err := s.reader.listWithZones(ctx, url.Values{"id": {string(id)}})
	if err != nil {
		return nil, err
	}
	// Whoever gets it, it is no longer the one to suggest.
	defer s.listings.cache.take(id)
	node, found := find(nodes, id)
	if !found || node.Status != api.Ready {
		return nil, plugins.Errorf(plugins.NoCapacity, "node %s is no longer free", id)
	}
	if _, shortfall := matchNodes([]api.Node{node}, req.Spec); shortfall != "" {
		return nil, plugins.Errorf(plugins.NoCapacity, "%s no longer matches: %s", node.Hostname, shortfall)
	}
	form := claimForm(req.Mark)
	form.Set("system_id", string(id))
	// Operators take nodes out of use with these, so MAAS checks them again under its lock.
	form["tags"] = req.Spec.Constraints.Tags.Include
	form["not_tags"] = req.Spec.Constraints.Tags.Exclude
	form["pool"] = ifSet(req.Spec.Settings[settingPool])
	allocated, err := s.client.Allocate(ctx, form)
	if err != nil {
		return nil, allocationFailure("allocating "+node.Hostname, err)
	}
	return []api.Node{allocated}, nil
}

func claimForm(mark plugins.Mark) url.Values {
	return url.Values{"agent_name": {agentName(mark.Claim)}, "comment": {comment(mark)}}
}

// commentPrefix tells muster's requests, of any release, from other people's.
const commentPrefix = "muster machine "

// comment is what MAAS's event log shows of a request.
func comment(mark plugins.Mark) string {
	return fmt.Sprintf("%s%s of model %s", commentPrefix, mark.Machine, mark.Model)
}

func allocationFailure(doing string, err error) error {
	refusal := api.RefusalOf(err)
	// A tag, zone, pool, image or space that is missing now may turn up later.
	missing := refusal.Status == http.StatusNotFound || namesUnknown(refusal)
	switch {
	case refusal.Cause == api.NoMatch, missing:
		return plugins.Errorf(plugins.NoCapacity, "%s: %w", doing, err)
	case len(refusal.Fields) > 0:
		return plugins.Errorf(plugins.Invalid, "%s: %w", doing, err)
	default:
		return failure(doing, err)
	}
}

// preferredNode chooses among a claim's nodes, of which a late request can make
// several. Every process must choose alike: the one that has come furthest,
// and then the oldest.
func preferredNode(claimed []api.Node, claim plugins.Claim) api.Node {
	progress := func(n api.Node) int {
		switch {
		case n.Status.Leaving() || releasing.reached(n, claim):
			return 0
		case n.Status != api.Allocated || started.reached(n, claim):
			return 3
		case bearsMark(n, claim):
			return 2
		default:
			return 1
		}
	}
	return slices.MaxFunc(claimed, func(a, b api.Node) int { return progress(a) - progress(b) })
}

// finishAcquire marks the node at once, so that List finds it even if muster never
// gets the reply. Then it releases any other nodes that the claim holds.
func (s *site) finishAcquire(ctx context.Context, node api.Node, claimed []api.Node, mark plugins.Mark) (plugins.Instance, error) {
	node, err := s.record(ctx, node, mark)
	if err != nil {
		return plugins.Instance{}, err
	}
	if err := s.releaseSurplus(ctx, claimed, node.ID, mark); err != nil {
		return plugins.Instance{}, err
	}
	return s.reader.instance(ctx, node, markedClaim(node))
}

// releaseSurplus gives back what late requests added to a claim. It spares
// anything that was ever deployed.
func (s *site) releaseSurplus(ctx context.Context, claimed []api.Node, keep api.SystemID, mark plugins.Mark) error {
	var failures []error
	for _, node := range claimed {
		if node.ID != keep && node.Status == api.Allocated && !started.reached(node, mark.Claim) {
			_, err := s.release(ctx, node.ID, mark)
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
