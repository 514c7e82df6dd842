package maas

import (
	"context"
	"net/url"
	"slices"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

// namesPerRequest is how many names of 63 characters fit within nginx's 8 KB for a request's line.
const namesPerRequest = 100

var _ plugins.AdopteeFinder = (*provider)(nil)

func (p *provider) Adoptees(ctx context.Context) ([]plugins.Adoptee, error) {
	return p.adoptees(ctx, []url.Values{nil})
}

func (p *provider) FindAdoptees(ctx context.Context, query plugins.AdopteeQuery) ([]plugins.Adoptee, error) {
	var filters []url.Values
	if len(query.Tags) > 0 {
		filters = append(filters, url.Values{"tags": query.Tags, "status": {"deployed"}})
	}
	var names []string
	for _, name := range query.Names {
		names = append(names, spellings(name)...)
	}
	for some := range slices.Chunk(names, namesPerRequest) {
		filters = append(filters, url.Values{"hostname": some}, url.Values{"id": some})
	}
	return p.adoptees(ctx, filters)
}

// adoptees describes, once each, the nodes that pass any of the filters.
func (p *provider) adoptees(ctx context.Context, filters []url.Values) ([]plugins.Adoptee, error) {
	s, err := p.site()
	if err != nil {
		return nil, err
	}
	var nodes []api.Node
	listed := map[api.SystemID]bool{}
	for _, filter := range filters {
		some, err := s.reader.list(ctx, filter)
		if err != nil && !namesUnknown(api.RefusalOf(err)) {
			return nil, err
		}
		for _, node := range some {
			if !listed[node.ID] {
				listed[node.ID], nodes = true, append(nodes, node)
			}
		}
	}
	instances, err := s.reader.instances(ctx, nodes, markedClaim)
	adoptees := make([]plugins.Adoptee, len(instances))
	for i, instance := range instances {
		adoptees[i] = plugins.Adoptee{Instance: instance, Aliases: ifSet(nodes[i].FQDN), Obstacle: s.adoptionObstacle(nodes[i])}
	}
	return adoptees, err
}
