package cloudtest

import (
	"cmp"
	"context"
	"encoding/json"
	"net/netip"
	"slices"
	"sync"

	"github.com/muster-ha/muster/plugins"
)

const nodesKey = "nodes"

// Node is one server of the pool, and how it misbehaves.
type Node struct {
	ID plugins.InstanceID
	// Mark, if set, means that the node is held and running from the start.
	Mark plugins.Mark
	// Stale means that List shows Mark, though the claim holds nothing.
	Stale bool
	// Unreadable means that List cannot read the node's mark.
	Unreadable bool
	// Snatched means that the node is offered, but someone else gets it first.
	Snatched bool
	// Arch is what the node turns out to be, though it is offered as amd64.
	Arch string
	// LostReplies and FailedDeploys count how often each is yet to happen.
	LostReplies, FailedDeploys int
	// RefusedStarts counts the starts that are yet to fail. With Silent, they get no answer.
	RefusedStarts int
	Silent        bool
	// Erasing is how many releases are answered with "not yet". Below 0, all are.
	Erasing int
	// LateAfter, if set, is how many look-ups miss the node before it shows.
	LateAfter int
	// Appears means that the node is held only once another has been released.
	Appears bool
	// Unlisted is how many listings and look-ups miss the node. Below 0, all do.
	Unlisted int
	// UnlistedLater becomes Unlisted once another node has been released.
	UnlistedLater int
	// Secret means that a release fails unless it would erase the disks.
	Secret bool

	state plugins.State
	erase bool
}

type provider struct {
	mu    sync.Mutex
	nodes []*Node
}

func (p *provider) Describe(context.Context) (plugins.Description, error) {
	return plugins.Description{
		Type: Type, Constraints: []string{"arch"},
		Credentials: []plugins.CredentialSchema{
			{AuthType: "empty"},
			{AuthType: "key", Attributes: []plugins.CredentialAttribute{{Name: "secret"}}},
		},
	}, nil
}

func (p *provider) Configure(_ context.Context, cloud plugins.Cloud) (plugins.Site, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := json.Unmarshal([]byte(cloud.Config[nodesKey]), &p.nodes)
	for _, node := range p.nodes {
		node.state = plugins.StateRunning
	}
	return plugins.Site{RequestLifetime: RequestLifetime}, err
}

func (n *Node) holds(claim plugins.Claim) bool {
	return n.Mark.Claim == claim && !n.Stale && !n.Appears
}

func (n *Node) missed() bool {
	if n.Unlisted > 0 {
		n.Unlisted--
		return true
	}
	return n.Unlisted < 0
}

func (n *Node) instance() plugins.Instance {
	if n.Unreadable {
		return plugins.Instance{ID: n.ID, State: plugins.StateUnknown, Message: "damaged mark"}
	}
	instance := plugins.Instance{
		ID: n.ID, State: n.state, Mark: n.Mark, Hardware: plugins.Hardware{Arch: n.Arch},
		Interfaces: []plugins.Interface{{Name: "lo", Addresses: []netip.Addr{netip.MustParseAddr("127.0.0.1")}}},
	}
	if n.state == plugins.StateFailed {
		instance.Message = "no boot disk"
	}
	return instance
}

func (p *provider) node(id plugins.InstanceID) *Node {
	return p.nodes[slices.IndexFunc(p.nodes, func(n *Node) bool { return n.ID == id })]
}

func (p *provider) Candidates(context.Context, plugins.Spec) (plugins.Offer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var offer plugins.Offer
	for _, node := range p.nodes {
		if node.Mark.Claim == "" {
			offer.Candidates = append(offer.Candidates, plugins.Candidate{ID: string(node.ID), Name: string(node.ID)})
		}
	}
	if len(offer.Candidates) == 0 {
		offer.Shortfall = "0 nodes ready"
	}
	return offer, nil
}

func (p *provider) Acquire(_ context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	node := p.node(plugins.InstanceID(req.Candidate.ID))
	switch {
	case node.holds(req.Mark.Claim):
	case node.Snatched || node.Mark.Claim != "":
		return plugins.Instance{}, plugins.Errorf(plugins.NoCapacity, "%s is taken", node.ID)
	default:
		node.Mark, node.state = req.Mark, plugins.StateHeld
	}
	if node.LostReplies > 0 {
		node.LostReplies--
		return plugins.Instance{}, plugins.Errorf(plugins.Transient, "connection reset")
	}
	return node.instance(), nil
}

func (p *provider) Lookup(_ context.Context, req plugins.LookupRequest) ([]plugins.Instance, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var held []plugins.Instance
	for _, node := range p.nodes {
		switch {
		case !node.holds(req.Claim):
		case node.missed():
		case node.LateAfter > 0:
			node.LateAfter--
		default:
			held = append(held, node.instance())
		}
	}
	return held, nil
}

func (p *provider) List(_ context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var marked []plugins.Instance
	for _, node := range p.nodes {
		if node.Mark.Cluster == cluster && !node.Appears && !node.missed() {
			marked = append(marked, node.instance())
		}
	}
	return marked, nil
}

// inspector is the pool with the calls that later versions of the SDK added.
type inspector struct{ *provider }

func (p inspector) Inspect(_ context.Context, id plugins.InstanceID, claim plugins.Claim) (plugins.Instance, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if node := p.node(id); node.holds(claim) {
		return node.instance(), nil
	}
	return plugins.Instance{}, plugins.Errorf(plugins.NotFound, "the claim does not hold %s", id)
}

func (p inspector) EraseOnRelease(_ context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	return p.change(id, mark, func(node *Node) { node.erase = true })
}

func (p *provider) change(id plugins.InstanceID, mark plugins.Mark, apply func(*Node)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch node := p.node(id); {
	case !node.holds(mark.Claim):
		return plugins.Errorf(plugins.NotFound, "the claim does not hold %s", id)
	case node.Mark.Generation > mark.Generation:
		return plugins.Errorf(plugins.Fenced, "%s belongs to a newer generation", id)
	default:
		apply(node)
		return nil
	}
}

func (p *provider) Mark(_ context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	return p.change(id, mark, func(node *Node) { node.Mark = mark })
}

func (p *provider) Start(_ context.Context, req plugins.StartRequest) error {
	var refusal error
	err := p.change(req.Instance, req.Mark, func(node *Node) {
		if node.RefusedStarts > 0 {
			node.RefusedStarts--
			if refusal = plugins.Errorf(plugins.Transient, "no power"); !node.Silent {
				refusal = plugins.Settled(refusal)
			}
			return
		}
		node.state = plugins.StateRunning
		if node.FailedDeploys > 0 {
			node.FailedDeploys--
			node.state = plugins.StateFailed
		}
	})
	return cmp.Or(refusal, err)
}

func (p *provider) Install(_ context.Context, req plugins.InstallRequest) error {
	return p.change(req.Instance, req.Mark, func(*Node) {})
}

func (p *provider) Release(_ context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.ReleaseProgress, error) {
	progress := plugins.ReleaseProgress{Done: true}
	var refusal error
	err := p.change(id, mark, func(node *Node) {
		if node.Secret && !node.erase {
			refusal = plugins.Errorf(plugins.Invalid, "%s would go back to the pool with its secrets", id)
			return
		}
		if node.Erasing != 0 {
			node.Erasing--
			progress = plugins.ReleaseProgress{Message: "erasing its disks"}
			return
		}
		node.Mark = plugins.Mark{}
		for _, other := range p.nodes {
			other.Appears = false
			other.Unlisted, other.UnlistedLater = cmp.Or(other.UnlistedLater, other.Unlisted), 0
		}
	})
	if plugins.KindOf(err) == plugins.NotFound {
		err = nil
	}
	return progress, cmp.Or(refusal, err)
}
