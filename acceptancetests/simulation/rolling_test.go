package simulation

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// rollingEvery is how many seeds there are to each that has rolling operations.
// It shares no factor with unitsEvery, so some of those have units and relations too.
const rollingEvery = 7

func hasRolling(seed uint64) bool { return seed%rollingEvery == 0 }

// rolling is what a run with rolling operations has besides the clusters and the cloud.
type rolling struct {
	// failRate is the chance, in percent, that a command fails or that a machine does not boot.
	failRate int
	// calm means that the faults have stopped.
	calm  bool
	rolls []*roll
	// commands is the agents' journals, which outlast them.
	commands map[commandKey]*commandRun
	// removed has the machines that an operator has removed, in any generation.
	removed map[domain.MachineID]bool
}

// roll is an operation that the operator started, with what has really happened because of it.
type roll struct {
	cluster *cluster
	asked   store.StartRolling
	// Operation and tasks mirror the store. tasks is empty once their model has gone.
	domain.Operation
	tasks   []domain.Task
	targets map[domain.MachineID]*target
	// retries counts the times that it was resumed with nothing left to go wrong.
	retries int
}

// target is what an operation has done to one machine.
type target struct {
	// claim is the one that the operator agreed to lose, and node where it was. node is nil if it had none.
	claim plugins.Claim
	node  *node
	// amended means that the operator has since asked for another node.
	amended bool
	// readyIn is the boot on record when its task began or, later, the one that its command before ran in.
	readyIn domain.BootID
	// outages counts the reboots, cuts of power and wipes.
	outages int
	// runs counts each command's runs, and reruns those that the operator has asked for by resuming.
	runs, reruns map[script]int
	succeeded    map[script]bool
}

// script is one of an operation's commands, in one context.
type script struct {
	text string
	unit domain.UnitName
}

func (r *roll) taskOf(id domain.MachineID) domain.Task {
	if i := slices.IndexFunc(r.tasks, func(task domain.Task) bool { return task.Machine == id }); i >= 0 {
		return r.tasks[i]
	}
	return domain.Task{}
}

func (r *roll) interrupts() bool { return r.Kind != domain.ExecOperation }

func underWay(task domain.Task) bool {
	return task.Status == domain.TaskRunning || task.Status == domain.TaskAborting
}

func hasFailed(task domain.Task) bool {
	return task.Status == domain.TaskFailed || task.Status == domain.TaskAborted
}

// rolls returns the operations that were started in this generation.
func (c *cluster) rolls() []*roll {
	if c.rolling == nil {
		return nil
	}
	return where(c.rolling.rolls, func(r *roll) bool { return r.cluster == c })
}

// goesWrong is chance for what commands and boots do only until the faults stop.
func (w *world) goesWrong() bool { return !w.rolling.calm && w.chance(w.rolling.failRate) }

// fleetOpenings adds four machines and two containers to one, three and five controllers.
func (r *rig) fleetOpenings(t *testing.T) (openings []opening) {
	w := r.newWorld(0, true)
	defer w.close()
	w.open(r.openings[0])
	for _, zone := range []string{"a", "a", "b", "b", "c", "c", "a", "b"} {
		w.region.addNode(zone)
	}
	c := w.latest()
	added, _ := order(c, store.AddMachines{Model: modelID, Count: 4})
	c.operator.addContainer(added.IDs[0])
	c.operator.addContainer(added.IDs[0])
	one := w.rest(t)
	c.operator.enableHA(store.EnableHA{Count: 3})
	three := w.rest(t)
	c.operator.enableHA(store.EnableHA{Count: 5})
	return []opening{one, three, three, three, w.rest(t)}
}

// stormWithRolling starts an operation, and has things happen to it. others are the incidents of any run.
func (w *world) stormWithRolling(others []incident) {
	w.rolling.failRate = pick(w, []int{0, 0, 10, 30})
	own := []incident{
		startRolling, repeatRolling, resumeRolling, resumeRolling, resumeRolling, cancelRolling, cancelRollingTask,
		lockTarget, removeTarget, crashTarget, crashTarget, bootTarget, bootTarget, takeAwaitedNode, moveToNewNode,
		crashLeader, pauseLeader, cutPower, takeBackup,
	}
	own = append(where(own, func(incident) bool { return w.chance(70) }), resumeRolling)
	startRolling(w)
	for range 3 + w.rand.IntN(6) {
		if w.proceed(w.rand.IntN(pick(w, []int{8, 32, 96}))); w.failure != "" {
			return
		}
		if w.chance(25) {
			pick(w, others)(w)
		} else {
			pick(w, own)(w)
		}
	}
}

// calmRolling gives the cloud the nodes that reprovisioning may be waiting for. That wait never comes to rest.
func (w *world) calmRolling() {
	w.rolling.calm = true
	for _, n := range w.nodes {
		n.foreign = false
	}
	for _, r := range w.rolling.rolls {
		for _, id := range r.asked.Machines {
			if r.asked.NewNode || r.targets[id].amended {
				w.region.addNode("a")
			}
		}
	}
}

// The timeouts of a task. Only the second is enough for every wait that the simulation has without a fault.
const shortTimeout, longTimeout = 45 * time.Second, 10 * time.Minute
