package maas

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

// errUnconfirmed means that our user owns a node, and MAAS has yet to show for
// which claim. It has no kind, so it is Transient.
var errUnconfirmed = errors.New("MAAS does not list it")

// staleMarkTime is how long listings must contradict a node's mark before the
// mark is taken to be left over from an earlier allocation.
const staleMarkTime = time.Minute

func (p *provider) Inspect(ctx context.Context, id plugins.InstanceID, claim plugins.Claim) (plugins.Instance, error) {
	s, err := p.site()
	if err != nil {
		return plugins.Instance{}, err
	}
	node, held, err := s.holding(ctx, api.SystemID(id), claim)
	if err != nil {
		return plugins.Instance{}, err
	}
	if !held {
		return plugins.Instance{}, notHeld(id)
	}
	instances, err := s.instances(ctx, []api.Node{node}, func(api.Node) plugins.Claim { return claim })
	if err != nil {
		return plugins.Instance{}, err
	}
	return instances[0], nil
}

// holding reads a node if the claim holds it. Only a filtered listing shows an
// agent_name, and a MAAS in trouble may answer any listing with nothing. So an
// empty one decides nothing until the node itself has been read.
func (s *site) holding(ctx context.Context, id api.SystemID, claim plugins.Claim) (node api.Node, held bool, err error) {
	node, listed, held, err := s.listByName(ctx, id, claim)
	if err != nil || listed {
		return node, held, err
	}
	node, visible, err := s.readNode(ctx, id)
	switch {
	case err != nil || !visible || node.Owner != s.user:
		return api.Node{}, false, err
	case adopter(node) != "" || adoptedFrom(node, claim):
		return node, adopter(node) == claim, nil
	}
	// Either the node has another agent_name, or the listings were wrong. They
	// are believed only between two others that do show the node.
	if err := s.checkListed(ctx, node); err != nil {
		return api.Node{}, false, err
	}
	if again, listed, held, err := s.listByName(ctx, id, claim); err != nil || listed {
		return again, held, err
	}
	if err := s.checkListed(ctx, node); err != nil {
		return api.Node{}, false, err
	}
	if claim != "" && markedClaim(node) == claim && s.memory.contradict(tenancy{id, claim}) < staleMarkTime {
		return api.Node{}, false, fmt.Errorf("%s bears this machine's mark, but %w under this machine's agent name", node.Hostname, errUnconfirmed)
	}
	return api.Node{}, false, nil
}

// listByName looks for a node under the claim's agent_name, and under none. A node
// can lose its agent_name between two reads but not gain it, so the name comes first.
func (s *site) listByName(ctx context.Context, id api.SystemID, claim plugins.Claim) (node api.Node, listed, held bool, err error) {
	for _, name := range []string{agentName(claim), ""} {
		nodes, err := s.owned(ctx, url.Values{"id": {string(id)}, "agent_name": {name}})
		if err != nil {
			return api.Node{}, false, false, err
		}
		if node, found := find(nodes, id); found {
			s.memory.contradicted.Delete(tenancy{id, claim})
			held := name != "" || claim != "" && adopter(node) == claim
			if !held {
				held, err = s.provenWithoutName(ctx, node, claim)
			}
			return node, true, held && !adoptedFrom(node, claim), err
		}
	}
	return api.Node{}, false, false, nil
}

// readNode reads a node, unless MAAS says that it does not exist or is another user's.
func (s *site) readNode(ctx context.Context, id api.SystemID) (node api.Node, visible bool, err error) {
	node, err = s.client.Node(ctx, id)
	switch cause := api.RefusalOf(err).Cause; {
	case cause == api.NoSuchNode, cause == api.NotPermitted:
		return api.Node{}, false, nil
	case err != nil:
		return api.Node{}, false, failure("reading node "+string(id), err)
	}
	return node, true, nil
}

// checkListed fails unless a listing shows a node that our user owns.
func (s *site) checkListed(ctx context.Context, node api.Node) error {
	nodes, err := s.owned(ctx, url.Values{"id": {string(node.ID)}})
	if _, listed := find(nodes, node.ID); err == nil && !listed {
		return fmt.Errorf("%s is still allocated, but %w", node.Hostname, errUnconfirmed)
	}
	return err
}

// allOwned lists every node of the key's user. After a release, a caller expects an
// empty list and has no node left to check it by. So one is believed only between
// two listings that show the released node.
func (s *site) allOwned(ctx context.Context) ([]api.Node, error) {
	filter, witness := url.Values{"owner": {s.user}}, s.memory.lastReleased.Load()
	nodes, err := s.owned(ctx, filter)
	if err != nil || len(nodes) > 0 || witness == nil {
		return nodes, err
	}
	if err := s.checkWitness(ctx, *witness); err != nil {
		return nil, err
	}
	if nodes, err = s.owned(ctx, filter); err != nil || len(nodes) > 0 {
		return nodes, err
	}
	return nil, s.checkWitness(ctx, *witness)
}

// checkWitness fails if a listing lacks a node that is free, or our user's.
func (s *site) checkWitness(ctx context.Context, id api.SystemID) error {
	nodes, err := s.client.Nodes(ctx, url.Values{"id": {string(id)}})
	if err != nil {
		return failure("listing nodes", err)
	}
	if _, listed := find(nodes, id); listed {
		return nil
	}
	node, visible, err := s.readNode(ctx, id)
	if visible && (node.Owner == "" || node.Owner == s.user) {
		return fmt.Errorf("%s exists, but %w, so its listings cannot be trusted", node.Hostname, errUnconfirmed)
	}
	return err
}
