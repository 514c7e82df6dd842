package maas

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/muster-ha/muster/providers/maas/internal/api"
)

// reader reads nodes, VM hosts and events from MAAS, whoever they belong to. It
// changes nothing and remembers nothing.
type reader struct{ client *api.Client }

// list returns the nodes that pass a filter.
func (r *reader) list(ctx context.Context, filter url.Values) ([]api.Node, error) {
	nodes, err := r.client.Nodes(ctx, filter)
	if err != nil {
		return nil, failure("listing nodes", err)
	}
	return nodes, nil
}

// listWithZones is list for nodes that are to be matched against a spec.
func (r *reader) listWithZones(ctx context.Context, filter url.Values) ([]api.Node, error) {
	nodes, err := r.list(ctx, filter)
	if err != nil {
		return nil, err
	}
	return nodes, r.correctZones(ctx, nodes)
}

// readNode reads a node, unless MAAS says that it does not exist or is another user's.
func (r *reader) readNode(ctx context.Context, id api.SystemID) (node api.Node, visible bool, err error) {
	node, err = r.client.Node(ctx, id)
	switch cause := api.RefusalOf(err).Cause; {
	case cause == api.NoSuchNode, cause == api.NotPermitted:
		return api.Node{}, false, nil
	case err != nil:
		return api.Node{}, false, failure("reading node "+string(id), err)
	}
	return node, true, nil
}

// correctZones puts VMs in their hosts' zones. MAAS records every VM that it
// composes on a miss in the default zone; any other zone is somebody's choice.
func (r *reader) correctZones(ctx context.Context, nodes []api.Node) error {
	misplaced := func(n api.Node) bool { return n.VMHost.Name != "" && n.Zone.Name == api.DefaultZone }
	if !slices.ContainsFunc(nodes, misplaced) {
		return nil
	}
	hosts, err := r.vmHosts(ctx)
	for _, host := range hosts {
		for i, node := range nodes {
			if misplaced(node) && node.VMHost.Name == host.Name {
				nodes[i].Zone = host.Zone
			}
		}
	}
	return err
}

func (r *reader) vmHosts(ctx context.Context) ([]api.VMHost, error) {
	hosts, err := r.client.VMHosts(ctx)
	switch status := api.RefusalOf(err).Status; {
	case status == http.StatusNotFound, status == http.StatusForbidden, status == http.StatusGone:
		// A MAAS that shows this key no VM hosts, or has none after 3.8, still has nodes to offer.
		return nil, nil
	case err != nil:
		return nil, failure("listing VM hosts", err)
	}
	return hosts, nil
}

func (r *reader) zones(ctx context.Context) ([]string, error) {
	zones, err := r.client.Names(ctx, api.Zones)
	if err != nil {
		return nil, failure("listing zones", err)
	}
	return zones, nil
}
