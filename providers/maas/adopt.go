package maas

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

// adopter returns the claim that has adopted a node, or "". Only annotations
// show it: the agent_name is whoever deployed the node's, and cannot be changed.
// On a node that has yet to be deployed, they are left over from an earlier allocation.
func adopter(node api.Node) plugins.Claim {
	if claim := markedClaim(node); adopted.reached(node, claim) && node.Status != api.Allocated && node.Status != api.Deploying {
		return claim
	}
	return ""
}

// adoptedFrom says that a claim whose agent_name is on a node has lost it to an
// adoption, even one that has ended.
func adoptedFrom(node api.Node, claim plugins.Claim) bool {
	return adopter(node) != claim && (adopter(node) != "" || superseded.reached(node, claim))
}

// deployer returns the claim that a node's annotations say deployed it, or "".
func deployer(node api.Node) plugins.Claim {
	if claim := markedClaim(node); claim != "" && !adopted.reached(node, claim) {
		return claim
	}
	return plugins.Claim(node.Annotations[string(started)])
}

func (s *site) adoptionObstacle(node api.Node) string {
	switch claim := markedClaim(node); {
	case node.Status != api.Deployed:
		return fmt.Sprintf("it is %s, not Deployed", statusName(node))
	case node.Owner != s.user:
		return fmt.Sprintf("it belongs to MAAS user %q, and muster's key to %q", node.Owner, s.user)
	case claim != "" && !bearsMark(node, claim):
		return "its muster-* workload annotations are damaged"
	case node.Locked:
		return "it is locked in MAAS, so cannot be annotated; unlock it until it is adopted"
	}
	return ""
}

func (p *provider) Adopt(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.Instance, error) {
	s, end, err := p.begin(ctx, mark.Claim)
	if err != nil {
		return plugins.Instance{}, err
	}
	defer end()
	node, visible, err := s.reader.readNode(ctx, api.SystemID(id))
	if err != nil {
		return plugins.Instance{}, err
	}
	if !visible {
		return plugins.Instance{}, plugins.Errorf(plugins.Invalid, "MAAS shows user %q no node %s", s.user, id)
	}
	if node.Owner == s.user && adopter(node) == mark.Claim {
		err = checkGeneration(node, mark)
	} else {
		node, err = s.adopt(ctx, node, mark)
	}
	if err != nil {
		return plugins.Instance{}, err
	}
	return s.reader.instance(ctx, node, markedClaim(node))
}

func (s *site) adopt(ctx context.Context, node api.Node, mark plugins.Mark) (api.Node, error) {
	if obstacle := s.adoptionObstacle(node); obstacle != "" {
		return node, plugins.Errorf(plugins.Invalid, "cannot adopt %s: %s", node.Hostname, obstacle)
	}
	if err := plugins.CheckAdoption(readMark(node, markedClaim(node)), mark); err != nil {
		return node, fmt.Errorf("cannot adopt %s: %w", node.Hostname, err)
	}
	// In one request, so that the mark is never seen without its tenure.
	notes := annotations(mark)
	notes.Set(string(adopted), string(mark.Claim))
	if claim := deployer(node); claim != "" {
		notes.Set(string(superseded), string(claim))
	}
	if erase.reached(node, markedClaim(node)) {
		// The disks hold what they held before.
		notes.Set(string(erase), string(mark.Claim))
	}
	return s.writeNotes(ctx, node, notes)
}

// unmark takes the mark off a node, and leaves everyone else's annotations.
func (s *site) unmark(ctx context.Context, node api.Node) (plugins.ReleaseProgress, error) {
	if node.Locked {
		return plugins.ReleaseProgress{Message: statusWith(node, "locked in MAAS; unlock it to let muster's annotations be removed")}, nil
	}
	erased := url.Values{}
	for key := range annotations(plugins.Mark{}) {
		erased.Set(key, "")
	}
	for _, m := range []milestone{adopted, started, releasing, erase} {
		erased.Set(string(m), "")
	}
	for key := range node.Annotations {
		if strings.HasPrefix(key, successorPrefix) {
			erased.Set(key, "")
		}
	}
	if _, err := s.client.Annotate(ctx, node.ID, erased); err != nil {
		return plugins.ReleaseProgress{}, plugins.Errorf(plugins.Transient, "unmarking %s: %w", node.Hostname, err)
	}
	return released, nil
}
