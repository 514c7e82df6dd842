package maas

import (
	"context"
	"net/url"
	"slices"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

// ownership decides which nodes a claim holds. It changes nothing in MAAS.
type ownership struct {
	reader *reader
	// user is the owner of the API key.
	user   string
	memory *memory
}

func agentName(claim plugins.Claim) string { return "muster-" + string(claim) }

// owned lists the nodes of the key's user. An admin's key can see and release
// everyone's, so every decision starts from this list.
func (o *ownership) owned(ctx context.Context, filter url.Values) ([]api.Node, error) {
	nodes, err := o.reader.list(ctx, filter)
	return slices.DeleteFunc(nodes, func(n api.Node) bool { return n.Owner != o.user }), err
}

// named lists the nodes whose agent_name is the claim's, and that no other has adopted.
func (o *ownership) named(ctx context.Context, claim plugins.Claim) ([]api.Node, error) {
	nodes, err := o.owned(ctx, url.Values{"agent_name": {agentName(claim)}})
	return slices.DeleteFunc(nodes, func(n api.Node) bool { return adoptedFrom(n, claim) }), err
}

// nameless lists the user's nodes that have no agent_name, among those that a candidate
// can have become. With no candidate, that is every node that was deployed by hand.
func (o *ownership) nameless(ctx context.Context, candidate plugins.Candidate) ([]api.Node, error) {
	filter := url.Values{"agent_name": {""}, "owner": {o.user}}
	if !candidate.Create {
		filter["id"] = ifSet(candidate.ID)
		return o.owned(ctx, filter)
	}
	filter["pod"] = ifSet(candidate.ID)
	nodes, err := o.owned(ctx, filter)
	if api.RefusalOf(err).Fields["pod"] != "" {
		// MAAS after 3.8 has no VM hosts.
		return nil, nil
	}
	return nodes, err
}

// claimedWithoutName says whether a node that our user owns, with no agent_name,
// is still the claim's. The mark alone does not show it: a node that was marked
// broken can take the mark into someone's next allocation by hand. So the node
// must also be in the middle of a release, or show one that MAAS did not finish.
func claimedWithoutName(node api.Node, claim plugins.Claim) bool {
	mayBeLeaving := node.Status.Leaving() || !node.Status.Known()
	releaseUnfinished := releasing.reached(node, claim) || halfReleased(node)
	return claim != "" && markedClaim(node) == claim && (mayBeLeaving || releaseUnfinished)
}

// provenWithoutName is claimedWithoutName for an answer that a change may rest on. The next
// tenant of a node that kept the mark can leave it half released too, as only the events show.
func (o *ownership) provenWithoutName(ctx context.Context, node api.Node, claim plugins.Claim) (bool, error) {
	if claimed := claimedWithoutName(node, claim); !claimed || node.Status.Leaving() || adopter(node) == claim {
		return claimed, nil
	}
	latest, err := o.reader.latestAllocation(ctx, node)
	return err == nil && latest.allocator != byAnother, err
}

// halfReleased says that MAAS began to release a node, and left it with its owner.
// Marking it broken does that from 3.6, as does a release that cannot switch the
// power off. The node may since have been marked fixed, tested or rescued. It has
// lost its image, which a new allocation lacks only while it is Allocated.
func halfReleased(node api.Node) bool {
	return node.Status == api.Broken || node.ImageCleared && node.Status != api.Allocated
}

func find(nodes []api.Node, id api.SystemID) (api.Node, bool) {
	if i := slices.IndexFunc(nodes, func(n api.Node) bool { return n.ID == id }); i >= 0 {
		return nodes[i], true
	}
	return api.Node{}, false
}

func notClaimed(id plugins.InstanceID) error {
	return plugins.Errorf(plugins.NotFound, "node %s is no longer allocated to this machine", id)
}

// whyRefused explains a failed change to a node that the claim held a moment ago.
func (o *ownership) whyRefused(ctx context.Context, doing string, node api.Node, claim plugins.Claim, refused error) error {
	doing += " " + node.Hostname
	if refusal := api.RefusalOf(refused); !refusal.MayNotOwn() {
		return failure(doing, refused)
	}
	now, claimed, err := o.readClaimed(ctx, node.ID, claim)
	switch {
	case err != nil:
		return err
	case !claimed:
		return notClaimed(plugins.InstanceID(node.ID))
	case now.Locked:
		return plugins.Errorf(plugins.Transient, "%s: it is locked in MAAS; unlock it", doing)
	default:
		return failure(doing, refused)
	}
}

func (p *provider) Lookup(ctx context.Context, req plugins.LookupRequest) ([]plugins.Instance, error) {
	s, err := p.site()
	if err != nil {
		return nil, err
	}
	nodes, err := s.ownership.named(ctx, req.Claim)
	if err != nil {
		return nil, err
	}
	nameless, err := s.ownership.nameless(ctx, req.Candidate)
	if err != nil {
		return nil, err
	}
	for _, node := range nameless {
		if _, listed := find(nodes, node.ID); listed {
			continue
		}
		if claimed, err := s.ownership.provenWithoutName(ctx, node, req.Claim); err != nil {
			return nil, err
		} else if claimed {
			nodes = append(nodes, node)
		}
	}
	if len(nodes) == 0 && req.Candidate.ID != "" && !req.Candidate.Create {
		node, claimed, err := s.ownership.readClaimed(ctx, api.SystemID(req.Candidate.ID), req.Claim)
		if err != nil || !claimed {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return s.reader.instances(ctx, nodes, func(api.Node) plugins.Claim { return req.Claim })
}
