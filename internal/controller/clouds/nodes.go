package clouds

import (
	"context"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/quarantine"
	"github.com/muster-ha/muster/plugins"
)

// renoteAfter keeps a node that stays on offer counted, with few writes.
const renoteAfter = quarantine.NodeLifetime / 2

// NearLimit implements attempt.Census.
func (l Ledger) NearLimit(ctx context.Context, name domain.CloudName, more int, now time.Time) (bool, error) {
	return store.Read(ctx, l.Store, func(r store.Reader) (bool, error) { return r.NearQuarantineLimit(name, more, now) })
}

// NoteOffer records the offered nodes that the state lacks, so that the limit on
// automatic quarantine seldom needs a listing of the whole cloud.
func (l Ledger) NoteOffer(ctx context.Context, name domain.CloudName, offered []plugins.Candidate, now time.Time) error {
	offered = lists.Filter(offered, func(c plugins.Candidate) bool { return !c.Create })
	if len(offered) == 0 {
		return nil
	}
	command := store.NoteNodes{Cloud: name}
	err := l.Store.View(ctx, func(r store.Reader) error {
		if has, err := r.HasFormat(2); !has {
			return err
		}
		cloud, err := r.Cloud(name)
		if err != nil || !domain.HasNodes(cloud.Description.Traits) {
			return err
		}
		site, err := r.Nodes(name)
		current := make(map[domain.NodeName]bool, len(site))
		for _, node := range site {
			current[domain.NodeName{ID: node.ID, Name: node.Name}] = now.Sub(node.Seen) < renoteAfter
		}
		for _, candidate := range offered {
			if node := (domain.NodeName{ID: plugins.InstanceID(candidate.ID), Name: candidate.Name}); !current[node] {
				command.Nodes = append(command.Nodes, node)
			}
		}
		return err
	})
	if err == nil && len(command.Nodes) > 0 {
		_, err = store.Do(ctx, l.Proposer, command)
	}
	return err
}
