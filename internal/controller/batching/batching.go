// Package batching decides in which order a rolling operation takes its machines, for the roller and for dry runs.
package batching

import (
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// View is all that the order is decided from.
type View struct {
	domain.Operation
	Tasks []domain.Task
	// Machines has those of the tasks that have not ended, unless they have been removed.
	Machines map[domain.MachineID]domain.Machine
	Leader   domain.MemberID
	// Unreachable has the members that did not answer just now.
	Unreachable []domain.MemberID
}

// All returns the batches of an operation that has not begun, if every task completes and the lead stays where it is.
func All(v View) (batches [][]domain.Task) {
	for ids := Next(v); len(ids) > 0; ids = Next(v) {
		taken := func(task domain.Task) bool { return slices.Contains(ids, task.ID) }
		batches = append(batches, lists.Filter(v.Tasks, taken))
		v.Tasks = slices.DeleteFunc(slices.Clone(v.Tasks), taken)
	}
	return batches
}

// Next returns the tasks to begin now, if any.
//
// Tasks that were resumed come first. Then come ordinary machines, in the order of their tasks, and then the
// controllers: one at a time, and the leader last, so that the lead moves only once. One that is down goes first, if the
// task would bring it back. A container that its host's task takes down goes with that task, whatever the size of the batch.
func Next(v View) []domain.TaskID {
	if v.Rolling.Stopped {
		return nil
	}
	pending := lists.Filter(v.Tasks, func(task domain.Task) bool {
		return task.Status == domain.TaskPending && v.Machines[task.Machine].Life == domain.Alive
	})
	if slices.ContainsFunc(v.Tasks, domain.Task.UnderWay) {
		return v.rescue(pending)
	}
	traits, _ := v.Kind.Traits()
	carriers := map[domain.MachineID]bool{}
	for _, task := range pending {
		carriers[task.Machine] = traits.Interrupts
	}
	chosen := map[domain.MachineID]bool{}
	for _, task := range v.choose(lists.Filter(pending, func(task domain.Task) bool { return !carriers[task.Machine.Host()] })) {
		chosen[task.Machine] = true
	}
	batch := lists.Filter(pending, func(task domain.Task) bool {
		return chosen[task.Machine] || traits.Interrupts && chosen[task.Machine.Host()]
	})
	return lists.Map(batch, func(task domain.Task) domain.TaskID { return task.ID })
}

func (v View) choose(pending []domain.Task) []domain.Task {
	isOrdinary := func(task domain.Task) bool { return v.Machines[task.Machine].Controller == nil }
	switch resumed := lists.Filter(pending, func(task domain.Task) bool { return task.Progress.Step != "" }); {
	case len(pending) == 0, slices.ContainsFunc(resumed, isOrdinary):
		return resumed
	case len(resumed) > 0:
		// Two controllers' tasks may have failed together, if one passed the other.
		pending = resumed
	}
	ordinary := lists.Filter(pending, isOrdinary)
	if len(ordinary) == 0 {
		if down := slices.IndexFunc(pending, v.revives); down >= 0 {
			return pending[down:][:1]
		}
		follower := slices.IndexFunc(pending, func(task domain.Task) bool { return v.Machines[task.Machine].Member() != v.Leader })
		return pending[max(follower, 0):][:1]
	}
	size := v.Rolling.Batch
	if zone := ordinary[0].Zone; v.Rolling.ByZone {
		ordinary = lists.Filter(ordinary, func(task domain.Task) bool { return task.Zone == zone })
		// Nothing says that machines with no zone may fail together.
		if size == 0 && zone != "" {
			size = len(ordinary)
		}
	}
	return ordinary[:min(max(size, 1), len(ordinary))]
}

// revives reports whether a task would bring back a controller that is down. No other can be spared until it has.
func (v View) revives(task domain.Task) bool {
	traits, _ := v.Kind.Traits()
	machine := v.Machines[task.Machine]
	return !traits.NeedsAgent && machine.Controller != nil && slices.Contains(v.Unreachable, machine.Member())
}

// rescue lets such a task pass those of controllers that wait for their turn, which would otherwise wait for it in vain.
func (v View) rescue(pending []domain.Task) []domain.TaskID {
	busy := slices.ContainsFunc(v.Tasks, func(task domain.Task) bool {
		return task.UnderWay() && (v.Machines[task.Machine].Controller == nil || task.Progress.Step != domain.StepWait || v.revives(task))
	})
	if task, found := lists.Find(pending, v.revives); found && !busy {
		return []domain.TaskID{task.ID}
	}
	return nil
}
