package simulation

import (
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

var rollingKinds = []domain.OperationKind{
	domain.RebootOperation, domain.RebootOperation, domain.ExecOperation, domain.PowerCycleOperation, domain.ReprovisionOperation, domain.ReprovisionOperation,
}

func startRolling(w *world) {
	c, name := w.latest(), w.unique("roll-")
	command := store.StartRolling{Model: modelID, Kind: pick(w, rollingKinds), Seed: domain.Stamp(name), Pace: domain.Pace{
		Batch: 1 + w.rand.IntN(3), ByZone: w.chance(30), Timeout: pick(w, []time.Duration{shortTimeout, longTimeout, longTimeout}), CheckTimeout: 10 * time.Second,
	}}
	if w.workloads != nil && w.chance(80) {
		command.Model = secondModel
	}
	if command.Pace.ByZone && w.chance(50) {
		command.Pace.Batch = 0
	}
	if w.chance(50) {
		command.Scripts.Before = name + " before"
	}
	if w.chance(40) {
		command.Scripts.Check = name + " check"
	}
	command.NewNode = command.Kind == domain.ReprovisionOperation && w.chance(30)
	// The shares of the controllers and of the other machines that it takes.
	shares := pick(w, []map[bool]int{{true: 100}, {true: 70, false: 30}, {false: 80}, {true: 30, false: 60}})
	if command.Model == secondModel {
		shares = map[bool]int{false: 80}
	}
	for _, m := range c.machines(func(m *domain.Machine) bool {
		return m.Key.Model == command.Model && m.Life == domain.Alive && m.EverStarted()
	}) {
		needsHost := command.NewNode || command.Kind == domain.PowerCycleOperation
		if w.chance(shares[isController(m)]) && (isHost(m) || !needsHost) {
			command.Machines = append(command.Machines, m.Key.ID)
		}
	}
	if command.Kind == domain.ExecOperation {
		command.Scripts.Command, command.Contexts = name+" exec", c.operator.contexts(command.Machines)
	}
	c.operator.startRolling(command)
}

// contexts has a command run for each of a machine's units, or on the machine itself if it has none.
func (c operator) contexts(machines []domain.MachineID) map[domain.MachineID][]domain.UnitName {
	contexts, units := map[domain.MachineID][]domain.UnitName{}, c.allUnits()
	for _, id := range machines {
		for _, unit := range where(units, func(u domain.Unit) bool { return u.Machine == id }) {
			contexts[id] = append(contexts[id], unit.Key.Name)
		}
		if contexts[id] == nil {
			contexts[id] = []domain.UnitName{""}
		}
	}
	return contexts
}

func (c operator) startRolling(command store.StartRolling) {
	started, accepted := order(c.cluster, command)
	switch {
	case !accepted:
		return
	case started.Repeated:
		c.reached[rollRepeated]++
		return
	}
	for _, earlier := range c.rolls() {
		for _, id := range command.Machines {
			if target := earlier.targets[id]; target != nil && command.NewNode {
				target.amended = true
			}
		}
	}
	if started.Amended {
		c.reached[orderAmended]++
		return
	}
	r := &roll{cluster: c.cluster, asked: command, Operation: domain.Operation{ID: started.Operation}, targets: map[domain.MachineID]*target{}}
	for _, id := range command.Machines {
		m := c.records[id].Machine
		t := &target{claim: m.Claim, runs: map[script]int{}, reruns: map[script]int{}, succeeded: map[script]bool{}}
		if r.targets[id] = t; m.Started() {
			t.node = c.agents.nodeFor(m.Claim)
		} else {
			t.claim = m.Reprovisioning.Replaces
		}
	}
	c.rolling.rolls = append(c.rolling.rolls, r)
	r.refresh()
}

// repeatRolling gives a command again while its operation is unfinished, as an operator does who has lost the client.
func repeatRolling(w *world) {
	c := w.latest()
	withAny(w, where(c.rolls(), (*roll).unfinished), func(r *roll) {
		command := r.asked
		if r.Rolling.Stopped || r.Rolling.Closed != "" {
			// It may become an operation of its own, whose commands must be told from the first's.
			command.Seed, command.Scripts.Before, command.Scripts.Check = domain.Stamp(w.unique("roll-")), "", ""
			if command.Kind == domain.ExecOperation {
				command.Scripts.Command = string(command.Seed) + " exec"
			}
		}
		c.operator.startRolling(command)
	})
}

func (r *roll) unfinished() bool {
	return len(r.tasks) > 0 && (r.Rolling.Stopped || !domain.OperationStatus(r.tasks).Ended())
}

func (r *roll) stopped() bool { return len(r.tasks) > 0 && r.Rolling.Stopped }

func resumeRolling(w *world) {
	c := w.latest()
	withAny(w, where(c.rolls(), (*roll).stopped), func(r *roll) { c.operator.resume(r, w.chance(25)) })
}

// resume is the operator's word that the command at which each task failed may run again.
func (c operator) resume(r *roll, skipFailed bool) bool {
	failed := where(r.tasks, hasFailed)
	if _, accepted := order(c.cluster, store.ResumeOperation{Model: r.Model, Operation: r.ID, SkipFailed: skipFailed}); !accepted {
		return false
	}
	if skipFailed {
		c.reached[failureSkipped]++
		return true
	}
	c.reached[rollResumed]++
	for _, task := range failed {
		switch reruns, progress := r.targets[task.Machine].reruns, task.Progress; {
		case progress.Step == domain.StepBefore:
			reruns[script{text: r.asked.Scripts.Before}]++
		case progress.Step == domain.StepAct && progress.Done < len(task.Contexts):
			reruns[script{r.asked.Scripts.Command, task.Contexts[progress.Done]}]++
		}
	}
	return true
}

func cancelRolling(w *world) {
	c := w.latest()
	withAny(w, where(c.rolls(), (*roll).unfinished), func(r *roll) { order(c, store.CancelTasks{Model: r.Model, Operation: r.ID}) })
}

// withTask calls do with a task that has not ended. It prefers one that is under way.
func (c *cluster) withTask(do func(*roll, domain.Task)) {
	withAny(c.world, where(c.rolls(), (*roll).unfinished), func(r *roll) {
		tasks := where(r.tasks, underWay)
		if len(tasks) == 0 || c.chance(30) {
			tasks = where(r.tasks, func(task domain.Task) bool { return !task.Status.Ended() })
		}
		withAny(c.world, tasks, func(task domain.Task) { do(r, task) })
	})
}

func cancelRollingTask(w *world) {
	c := w.latest()
	c.withTask(func(r *roll, task domain.Task) {
		order(c, store.CancelTasks{Model: r.Model, Tasks: []domain.TaskID{task.ID}})
	})
}

// lockTarget locks a machine that an operation has yet to finish with, or one of its containers.
func lockTarget(w *world) {
	c := w.latest()
	c.withTask(func(r *roll, task domain.Task) {
		id := pick(w, append(c.containersOn(w.history.keyOf[task.Machine]), task.Machine))
		order(c, store.LockMachines{Model: r.Model, IDs: []domain.MachineID{id}})
	})
}

func removeTarget(w *world) {
	c := w.latest()
	c.withTask(func(_ *roll, task domain.Task) { c.operator.remove(task.Machine, w.chance(50), w.chance(20)) })
}

// crashTarget stops the agent of a task's machine, or the whole machine.
func crashTarget(w *world) {
	c := w.latest()
	c.withTask(func(r *roll, task domain.Task) {
		n := c.answering(domain.MachineKey{Model: r.Model, ID: task.Machine})
		if n == nil {
			return
		}
		if w.chance(40) {
			w.logf("%s (%s) loses power", n.id, n.agent.member)
			w.agents.switchOff(n)
		} else {
			w.logf("the agent on %s crashes", n.id)
			w.agents.stopAgent(n)
		}
		n.agent.backAt = w.absence()
	})
}

// bootTarget has a machine boot just before its turn.
func bootTarget(w *world) {
	c := w.latest()
	withAny(w, where(c.rolls(), (*roll).unfinished), func(r *roll) {
		for _, task := range where(r.tasks, func(task domain.Task) bool { return task.Progress.Step == "" && !task.Status.Ended() }) {
			if n := c.answering(domain.MachineKey{Model: r.Model, ID: task.Machine}); n != nil && n.agent.member == "" {
				w.logf("%s reboots by itself", n.id)
				w.agents.switchOff(n)
				w.agents.bringBack(n)
				return
			}
		}
	})
}

// takeAwaitedNode has another user of the cloud take a node between its release and its allocation.
func takeAwaitedNode(w *world) {
	c := w.latest()
	for range 60 {
		for _, m := range c.machines(func(m *domain.Machine) bool { return m.BeingReinstalled() && m.Reprovisioning.SameNode() != "" }) {
			if n := w.region.node(m.Reprovisioning.SameNode()); n.free() {
				w.logf("another user takes %s", n.id)
				w.reached[awaitedNodeTaken]++
				n.foreign = true
				return
			}
		}
		if w.failure != "" || !w.step() {
			return
		}
	}
}

func moveToNewNode(w *world) {
	c := w.latest()
	withAny(w, c.machines(func(m *domain.Machine) bool { return m.BeingReinstalled() && isHost(m) }), c.operator.moveToNewNode)
}

func (c operator) moveToNewNode(m *domain.Machine) {
	c.operator.startRolling(store.StartRolling{
		Model: m.Key.Model, Kind: domain.ReprovisionOperation, Machines: []domain.MachineID{m.Key.ID}, NewNode: true,
		Pace: domain.Pace{Batch: 1, Timeout: longTimeout}, Seed: domain.Stamp(c.unique("roll-")),
	})
}
