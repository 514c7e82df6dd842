package roller

import (
	"github.com/muster-ha/muster/internal/controller/batching"
	"github.com/muster-ha/muster/internal/core/domain"
)

// NextBatch returns the tasks to begin now, if any.
func NextBatch(v View) []domain.TaskID {
	records := make(map[domain.MachineID]domain.Machine, len(v.Machines))
	for id, machine := range v.Machines {
		records[id] = machine.Machine
	}
	return batching.Next(batching.View{
		Operation: v.Operation, Tasks: v.Tasks, Machines: records, Leader: v.Cluster.Leader, Unreachable: v.Cluster.Unreachable,
	})
}
