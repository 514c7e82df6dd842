package api

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/adoption"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// mostNodesNamed bounds one request to quarantine.
const mostNodesNamed = 1000

// findNodes resolves hostnames and instance ids in the models' cloud. It asks the cloud only
// about names that the cluster is not using, so a quarantine can end while the cloud is down.
func (s *QuarantineService) findNodes(ctx context.Context, names []string) (domain.CloudName, []domain.NodeName, error) {
	switch {
	case len(names) == 0 || len(names) > mostNodesNamed:
		return "", nil, domain.NotValidf("name from 1 to %d nodes", mostNodesNamed)
	case slices.ContainsFunc(names, func(name string) bool { return name == "" || len(name) > maxReportedLength }):
		return "", nil, domain.NotValidf("a node's name must have from 1 to %d bytes", maxReportedLength)
	}
	home, err := findModel(ctx, s.Store, domain.ControllerModelName)
	if err != nil {
		return "", nil, err
	}
	cloud := home.Cloud
	if !domain.HasNodes(cloud.Description.Traits) {
		return "", nil, domain.NotValidf("cloud %q has no nodes to quarantine: it never picks an existing server for a machine", cloud.Name)
	}
	var inUse, remembered nodeIndex
	err = s.Store.View(ctx, func(r store.Reader) (err error) {
		inUse, remembered, err = readNodeNames(r, cloud.Name)
		return err
	})
	if err != nil {
		return "", nil, err
	}
	chosen, misses := adoption.Select(inUse, names, nil)
	if len(misses) > 0 {
		unknown := lists.Map(misses, func(miss adoption.Miss) string { return miss.Host })
		shown, err := s.askCloud(ctx, home, unknown)
		if err != nil {
			return "", nil, err
		}
		// A remembered node may be one that the cloud hides, because another user has it now.
		var more []plugins.Adoptee
		if more, misses = adoption.Select(shown.with(remembered), unknown, nil); len(misses) > 0 {
			return "", nil, domain.NotFoundf("node %q not found: %s", misses[0].Host, misses[0].Reason)
		}
		chosen = append(chosen, more...)
	}
	return cloud.Name, lists.Map(chosen, func(found plugins.Adoptee) domain.NodeName {
		hostname, _, _ := strings.Cut(found.Instance.Name, ".")
		return domain.NodeName{ID: found.Instance.ID, Name: hostname}
	}), nil
}

// nodeIndex is nodes with their names, in the form that adoption.Select searches.
type nodeIndex []plugins.Adoptee

func indexEntry(id plugins.InstanceID, name string) plugins.Adoptee {
	hostname, _, _ := strings.Cut(name, ".")
	return plugins.Adoptee{Instance: plugins.Instance{ID: id, Name: hostname}, Aliases: []string{name}}
}

// with adds the others whose ids the index lacks.
func (index nodeIndex) with(others nodeIndex) nodeIndex {
	has := map[plugins.InstanceID]bool{}
	return lists.Filter(slices.Concat(index, others), func(node plugins.Adoptee) bool {
		first := !has[node.Instance.ID]
		has[node.Instance.ID] = true
		return first
	})
}

// readNodeNames returns the nodes that are held or flagged, and all that the cluster knows of.
func readNodeNames(r store.Reader, cloud domain.CloudName) (inUse, remembered nodeIndex, _ error) {
	attempts, err := r.Attempts()
	if err != nil {
		return nil, nil, err
	}
	for _, a := range attempts {
		if a.Cloud == cloud && a.Phase.Open() && a.Instance.ID != "" && !a.Machine.ID.IsContainer() {
			inUse = append(inUse, indexEntry(a.Instance.ID, cmp.Or(a.Instance.Name, a.Candidate.Name)))
		}
	}
	nodes, err := r.Nodes(cloud)
	var flagged nodeIndex
	for _, node := range nodes {
		if remembered = append(remembered, indexEntry(node.ID, node.Name)); node.Quarantine != nil {
			flagged = append(flagged, indexEntry(node.ID, node.Name))
		}
	}
	return inUse.with(flagged), inUse.with(remembered), err
}

// askCloud returns at least the nodes that the names may mean. A cloud that cannot adopt shows only its free ones.
func (s *QuarantineService) askCloud(ctx context.Context, home store.ModelContext, names []string) (shown nodeIndex, _ error) {
	arches, err := store.Read(ctx, s.Store, store.Reader.Arches)
	if err != nil {
		return nil, err
	}
	err = s.Clouds.consultWithin(ctx, siteListTimeout, home.Cloud, func(ctx context.Context, host *pluginhost.Host, info pluginhost.Info) (err error) {
		if info.Abilities.Adopt {
			shown, err = host.FindAdoptees(ctx, plugins.AdopteeQuery{Names: names})
			return err
		}
		anything := domain.Machine{}.Spec(home.Model.EffectiveConfig(home.Cluster), info.Description, arches)
		offer, err := attempt.Offer(ctx, host, info.Abilities, anything)
		for _, candidate := range offer.Candidates {
			if !candidate.Create {
				shown = append(shown, indexEntry(plugins.InstanceID(candidate.ID), candidate.Name))
			}
		}
		return err
	})
	return shown, err
}
