package succession

import (
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// ParallelNotes is how many of the old controllers' instances are given word of a successor at once.
const ParallelNotes = 4

// Suspects returns the listed instances that may be controllers of a generation
// before the cluster's. An old log or backup cannot say which are: any machine of the
// controller model may have become one since, unless it was adopted or has been let go.
func Suspects(cluster domain.Cluster, listed []plugins.Instance) []plugins.Instance {
	return slices.DeleteFunc(slices.Clone(listed), func(instance plugins.Instance) bool {
		mark := instance.Mark
		return mark.Claim == "" || mark.Model != string(cluster.ControllerModel) || mark.Generation >= cluster.Generation ||
			mark.Tenure != plugins.Acquired || mark.Keep || instance.State == plugins.StateReleasing
	})
}
