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
	node, claimed, err := s.ownership.readClaimed(ctx, api.SystemID(id), claim)
	if err != nil {
		return plugins.Instance{}, err
	}
	if !claimed {
		return plugins.Instance{}, notClaimed(id)
	}
	return s.reader.instance(ctx, node, claim)
}

// readClaimed reads a node if the claim holds it. Only a filtered listing shows an
// agent_name, and a MAAS in trouble may answer any listing with nothing. So an
// empty one decides nothing until the node itself has been read.
func (o *ownership) readClaimed(ctx context.Context, id api.SystemID, claim plugins.Claim) (node api.Node, claimed bool, err error) {
	node, listed, claimed, err := o.listByName(ctx, id, claim)
	if err != nil || listed {
		return node, claimed, err
	}
	node, visible, err := o.reader.readNode(ctx, id)
	switch {
	case err != nil || !visible || node.Owner != o.user:
		return api.Node{}, false, err
	case adopter(node) != "" || adoptedFrom(node, claim):
		return node, adopter(node) == claim, nil
	}
	// Either the node has another agent_name, or the listings were wrong. They
	// are believed only between two others that do show the node.
	if err := o.checkListed(ctx, node); err != nil {
		return api.Node{}, false, err
	}
	if again, listed, claimed, err := o.listByName(ctx, id, claim); err != nil || listed {
		return again, claimed, err
	}
	if err := o.checkListed(ctx, node); err != nil {
		return api.Node{}, false, err
	}
	if claim != "" && markedClaim(node) == claim && o.memory.contradict(nodeClaim{id, claim}) < staleMarkTime {
		return api.Node{}, false, fmt.Errorf("%s has this machine's muster-* workload annotations, but %w under this machine's agent name", node.Hostname, errUnconfirmed)
	}
	return api.Node{}, false, nil
}

// listByName looks for a node under the claim's agent_name, and under none. A node
// can lose its agent_name between two reads but not gain it, so the name comes first.
func (o *ownership) listByName(ctx context.Context, id api.SystemID, claim plugins.Claim) (node api.Node, listed, claimed bool, err error) {
	for _, name := range []string{agentName(claim), ""} {
		nodes, err := o.owned(ctx, url.Values{"id": {string(id)}, "agent_name": {name}})
		if err != nil {
			return api.Node{}, false, false, err
		}
		if node, found := find(nodes, id); found {
			o.memory.contradicted.Delete(nodeClaim{id, claim})
			claimed := name != "" || claim != "" && adopter(node) == claim
			if !claimed {
				claimed, err = o.provenWithoutName(ctx, node, claim)
			}
			return node, true, claimed && !adoptedFrom(node, claim), err
		}
	}
	return api.Node{}, false, false, nil
}

// checkListed fails unless a listing shows a node that our user owns.
func (o *ownership) checkListed(ctx context.Context, node api.Node) error {
	nodes, err := o.owned(ctx, url.Values{"id": {string(node.ID)}})
	if _, listed := find(nodes, node.ID); err == nil && !listed {
		return fmt.Errorf("%s is still allocated, but %w", node.Hostname, errUnconfirmed)
	}
	return err
}

// allOwned lists every node of the key's user. After a release, a caller expects an
// empty list and has no node left to check it by. So one is believed only between
// two listings that show the released node.
func (o *ownership) allOwned(ctx context.Context) ([]api.Node, error) {
	filter, witness := url.Values{"owner": {o.user}}, o.memory.lastReleased.Load()
	nodes, err := o.owned(ctx, filter)
	if err != nil || len(nodes) > 0 || witness == nil {
		return nodes, err
	}
	if err := o.checkWitness(ctx, *witness); err != nil {
		return nil, err
	}
	if nodes, err = o.owned(ctx, filter); err != nil || len(nodes) > 0 {
		return nodes, err
	}
	return nil, o.checkWitness(ctx, *witness)
}

// checkWitness tests MAAS's listings on a known node. It fails if they lack the
// node although it is free, or our user's.
func (o *ownership) checkWitness(ctx context.Context, id api.SystemID) error {
	nodes, err := o.reader.list(ctx, url.Values{"id": {string(id)}})
	if _, listed := find(nodes, id); listed || err != nil {
		return err
	}
	node, visible, err := o.reader.readNode(ctx, id)
	if visible && (node.Owner == "" || node.Owner == o.user) {
		return fmt.Errorf("%s exists, but %w, so its listings cannot be trusted", node.Hostname, errUnconfirmed)
	}
	return err
}
