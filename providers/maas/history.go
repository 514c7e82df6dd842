package maas

import (
	"context"
	"strings"

	"github.com/muster-ha/muster/providers/maas/internal/api"
)

// allocator is who made an allocation.
type allocator int

const (
	// unlogged means that the event log does not go back so far.
	unlogged allocator = iota
	byMuster
	byAnother
)

// allocation is what MAAS's event log shows of a node's latest one.
type allocation struct {
	allocator allocator
	// deployed says that a deployment has finished since it began.
	deployed bool
}

// latestAllocation reads a node's events back to the last time that it was allocated.
// Unlike an agent_name, they outlast a release; unlike annotations, they show the next tenant.
func (r *reader) latestAllocation(ctx context.Context, node api.Node) (latest allocation, err error) {
	for event, err := range r.client.History(ctx, node.ID) {
		switch {
		case err != nil:
			return allocation{}, failure("reading the events of "+node.Name(), err)
		case event.Type == api.EventDeployed:
			latest.deployed = true
		case event.Type == api.EventAllocated && strings.Contains(event.Description, commentPrefix):
			latest.allocator = byMuster
			return latest, nil
		case event.Type == api.EventAllocated:
			latest.allocator = byAnother
			return latest, nil
		}
	}
	return latest, nil
}
