package simulation

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// rollingChecks are the invariants of a cluster's rolling operations. They judge by what
// the operator asked for and what the machines went through, and use none of the roller's code.
type rollingChecks struct{ *cluster }

var rollingCommands = []store.Kind{
	store.KindOf(store.StartRolling{}), store.KindOf(store.ResumeOperation{}), store.KindOf(store.CancelTasks{}),
	store.KindOf(store.BeginTasks{}), store.KindOf(store.AdvanceTask{}), store.KindOf(store.ReapModel{}),
}

// rollOf finds an operation that this generation is carrying out.
func (c *cluster) rollOf(model domain.ModelUUID, id domain.OperationID) *roll {
	for _, r := range c.rolls() {
		if r.Model == model && r.ID == id {
			return r
		}
	}
	c.failf("operation %d goes on, though it is from before a restore or a recovery", id)
	return nil
}

func (r *roll) refresh() {
	r.tasks = read(r.cluster, func(reader store.Reader) ([]domain.Task, error) {
		operation, err := reader.Operation(r.asked.Model, r.ID)
		if domain.IsNotFound(err) {
			return nil, nil
		}
		r.Operation = operation
		return reader.Tasks(r.Model, r.ID)
	})
}

// checkTasks runs after each commit, on the tasks that it has changed.
func (c rollingChecks) checkTasks(envelope store.Envelope, outcome store.Outcome) {
	if outcome.Refusal != nil || !slices.Contains(rollingCommands, envelope.Kind) {
		return
	}
	if c.leader != nil {
		c.leader.roller.passes.wakeBy(envelope.At)
	}
	var begin store.BeginTasks
	if envelope.Kind == store.KindOf(begin) && c.ok(json.Unmarshal(envelope.Body, &begin)) {
		if r := c.rollOf(begin.Model, begin.Operation); r != nil {
			c.rollingChecks.checkBatch(r, where(r.tasks, func(task domain.Task) bool { return slices.Contains(begin.Tasks, task.ID) }))
		}
	}
	for _, r := range c.rolls() {
		before := r.tasks
		r.refresh()
		for i, task := range r.tasks {
			switch was := before[i]; {
			case task.Status == domain.TaskCompleted && was.Status != task.Status:
				c.rollingChecks.checkCompleted(r, task)
			case task.Status.Ended() && was.Status != task.Status:
				c.rollingChecks.checkGivenUp(r, task, envelope.User != "")
			case task.Progress.Step == domain.StepAct && was.Progress.Step != domain.StepAct && r.interrupts():
				c.rollingChecks.checkTurn(r, task)
			}
		}
	}
}

// checkBatch runs as a batch begins, with the operation as it was before.
func (c rollingChecks) checkBatch(r *roll, batch []domain.Task) {
	// A controller that is down may pass those that could be waiting for it.
	loop := c.leader.roller
	passes := len(batch) == 1 && slices.Contains(loop.unreachable, loop.controllers[batch[0].Machine])
	switch {
	case slices.ContainsFunc(r.tasks, hasFailed):
		c.failf("operation %d begins a batch after a task has failed", r.ID)
	case slices.ContainsFunc(r.tasks, func(task domain.Task) bool {
		return underWay(task) && (!passes || loop.controllers[task.Machine] == "")
	}):
		c.failf("operation %d begins a batch before the last has ended", r.ID)
	}
	// A container that goes down with its host does not count.
	counted := where(batch, func(task domain.Task) bool {
		host := r.taskOf(task.Machine.Host())
		return !r.interrupts() || host.Progress.Step == "" && !slices.ContainsFunc(batch, func(t domain.Task) bool { return t.ID == host.ID })
	})
	if pace := r.asked.Pace; pace.Batch > 0 && len(counted) > pace.Batch {
		c.failf("operation %d takes %d machines in a batch of %d", r.ID, len(counted), pace.Batch)
	}
	c.reached[severalAtOnce] += max(len(counted)-1, 0)
	c.reached[containerCarried] += len(batch) - len(counted)
	for _, task := range batch {
		if task.Progress.Step == "" {
			c.rollingChecks.checkOrder(r, task, counted)
			if m := c.records[task.Machine].Machine; m != nil {
				r.targets[task.Machine].readyIn = m.Boot()
			}
		}
	}
}

// checkOrder judges a task's first beginning by who were controllers when that was decided.
func (c rollingChecks) checkOrder(r *roll, task domain.Task, batch []domain.Task) {
	controllers := c.leader.roller.controllers
	member, isController := controllers[task.Machine]
	if isController && len(batch) > 1 {
		c.failf("controller %s is taken with other machines", task.Machine)
	}
	for _, other := range r.tasks {
		m := c.records[other.Machine].Machine
		_, alsoController := controllers[other.Machine]
		_, onController := controllers[other.Machine.Host()]
		_, besideController := controllers[task.Machine.Host()]
		switch {
		case other.Status != domain.TaskPending || other.ID == task.ID || m == nil || m.Life != domain.Alive || r.interrupts() && (onController || besideController):
		case isController && member == c.leader.member:
			c.failf("the leader, machine %s, is taken before machine %s", task.Machine, other.Machine)
		case isController && !alsoController:
			c.failf("controller %s is taken before machine %s", task.Machine, other.Machine)
		case isController || alsoController || !r.asked.Pace.ByZone:
		case slices.ContainsFunc(batch, func(t domain.Task) bool { return t.ID == other.ID }) && r.zoneOf(other) != r.zoneOf(task), r.zoneOf(other) < r.zoneOf(task):
			c.failf("machine %s is taken before the zone of machine %s is done", task.Machine, other.Machine)
		case r.zoneOf(other) != r.zoneOf(task):
			c.reached[zoneByZone]++
		}
	}
	if isController && member == c.leader.member && len(r.tasks) > 1 {
		c.reached[leaderTakenLast]++
	}
}

// zoneOf goes by the cloud, where the machine had a node.
func (r *roll) zoneOf(task domain.Task) string {
	switch n := r.targets[task.Machine].node; {
	case n == nil || n.deleted && n.host != "":
		return task.Zone
	case n.host != "":
		return r.cluster.region.node(n.host).zone
	default:
		return n.zone
	}
}

// checkTurn runs as a machine is told to go down. It goes by who answered when that was decided: no leader can know of a later fault.
func (c rollingChecks) checkTurn(r *roll, task domain.Task) {
	member, loop := c.leader.roller.controllers[task.Machine], c.leader.roller
	if !c.membership.Votes(member) || slices.Contains(loop.unreachable, member) || len(c.membership.Voters()) == 1 {
		return
	}
	c.reached[voterTaken]++
	stays := func(id domain.MemberID) bool {
		return id != member && !slices.Contains(loop.unreachable, id) && !c.toldToGo(id)
	}
	switch {
	case member == c.leader.member:
		c.failf("operation %d takes machine %s down while it leads", r.ID, task.Machine)
	case !majority(c.membership, stays):
		c.failf("operation %d takes machine %s down, which costs quorum: %v, of which %v did not answer", r.ID, task.Machine, c.membership.Voters(), loop.unreachable)
	}
}

// toldToGo reports whether a member has yet to carry out an order to reboot, or is down for an operation.
func (c *cluster) toldToGo(member domain.MemberID) bool {
	n := c.host(member)
	if n == nil {
		return false
	}
	m := c.machineOf(n)
	return n.agent.takenDown || m != nil && m.Activity != nil && m.Activity.RebootFrom == n.agent.boot()
}

// checkOutage runs as an operation reboots a machine, or cuts its power.
func (c rollingChecks) checkOutage(r *roll, n *node, machine domain.MachineID) {
	r.targets[machine].outages++
	for _, guest := range c.agents.guestsOf(n) {
		// One whose host's task came later than its own is rightly down twice.
		if id := c.history.machineOf[guest.agent.claim]; underWay(r.taskOf(id)) && r.taskOf(id).Progress.Step == domain.StepWait && r.targets[id].outages == 0 {
			r.targets[id].outages++
		}
	}
	task, member := r.taskOf(machine), n.agent.member
	stays := func(id domain.MemberID) bool {
		return id != member && (c.host(id) == nil || !c.host(id).agent.takenDown)
	}
	switch {
	case r.targets[machine].outages > 1:
		c.failf("operation %d takes machine %s down a second time", r.ID, machine)
	case task.Status == domain.TaskCompleted && r.Kind == domain.PowerCycleOperation:
		c.failf("operation %d takes machine %s down after its task has completed", r.ID, machine)
	case r.asked.Scripts.Before != "" && r.Kind == domain.RebootOperation && !r.targets[machine].succeeded[script{text: r.asked.Scripts.Before}]:
		c.failf("operation %d reboots machine %s without its command before", r.ID, machine)
	case n.agent.up && c.membership.Votes(member) && len(c.membership.Voters()) > 1 && !majority(c.membership, stays):
		c.failf("operation %d takes machine %s down, and operations alone have now cost quorum", r.ID, machine)
	case slices.Equal(c.membership.Voters(), []domain.MemberID{member}):
		c.reached[soleVoterRebooted]++
	}
}

// checkCommand runs as an agent begins a command, whose text begins with its operation's seed.
func (c rollingChecks) checkCommand(n *node, machine domain.MachineID, s script, succeeds bool) {
	rolls := c.rolls()
	i := slices.IndexFunc(rolls, func(r *roll) bool { return strings.HasPrefix(s.text, string(r.asked.Seed)+" ") })
	if i < 0 || rolls[i].targets[machine] == nil {
		c.failf("machine %s runs %q, which this generation was not asked for", machine, s.text)
		return
	}
	r, t := rolls[i], rolls[i].targets[machine]
	t.runs[s]++
	t.succeeded[s] = t.succeeded[s] || succeeds
	switch scripts := r.asked.Scripts; {
	case len(r.tasks) > 0 && r.taskOf(machine).Progress.Step == "":
		c.failf("machine %s runs %q before its turn", machine, s.text)
	case s.text != scripts.Check && t.runs[s] > 1+t.reruns[s]:
		c.failf("machine %s runs %q again, which no operator asked for", machine, s.text)
	case s.text == scripts.Command && scripts.Before != "" && !t.succeeded[script{text: scripts.Before}]:
		c.failf("machine %s runs %q without its command before", machine, s.text)
	case s.text == scripts.Before && underWay(r.taskOf(machine)) && r.taskOf(machine).Progress.Step == domain.StepBefore:
		t.readyIn = n.agent.boot()
	}
}

// checkCompleted runs as a task completes.
func (c rollingChecks) checkCompleted(r *roll, task domain.Task) {
	t, id := r.targets[task.Machine], task.Machine
	if check := r.asked.Scripts.Check; check != "" && !t.succeeded[script{text: check}] {
		c.failf("the task of machine %s completes, and its check never passed", id)
	}
	c.reached[completionOf[r.Kind]]++
	switch n := c.nodeSpeakingFor(c.history.keyOf[id]); r.Kind {
	case domain.ExecOperation:
		for _, unit := range r.asked.Contexts[id] {
			exists := unit == "" || slices.ContainsFunc(c.allUnits(), func(u domain.Unit) bool { return u.Key.Name == unit })
			if exists && !t.succeeded[script{r.asked.Scripts.Command, unit}] {
				c.failf("the task of machine %s completes, and its command never succeeded (for unit %q)", id, unit)
			}
		}
	case domain.ReprovisionOperation:
		c.rollingChecks.checkReinstalled(r, id, n)
	default:
		if n != nil && n.agent.boot() == t.readyIn {
			c.failf("the task of machine %s completes, and it is still in boot %s", id, t.readyIn)
		}
	}
}

// checkGivenUp runs as a task ends without completing.
func (c rollingChecks) checkGivenUp(r *roll, task domain.Task, byOperator bool) {
	m := c.records[task.Machine].Machine
	removed := m == nil || m.Life != domain.Alive
	switch {
	case task.Reason == "":
		c.failf("the task of machine %s is %s, with no reason", task.Machine, task.Status)
	case task.Status == domain.TaskCancelled && !byOperator && !removed:
		c.failf("machine %s is left out, which no operator asked for", task.Machine)
	case hasFailed(task) && !r.Rolling.Stopped && r.Rolling.Closed == "":
		c.failf("the task of machine %s is %s, and operation %d does not stop", task.Machine, task.Status, r.ID)
	}
	for reason, p := range pathOfReason {
		if strings.Contains(task.Reason, reason) {
			c.reached[p]++
		}
	}
}

// checkSettled runs at the end of a run, when the operator has resumed whatever had stopped.
func (c rollingChecks) checkSettled() {
	for _, operation := range read(c.cluster, store.Reader.UnfinishedRolling) {
		c.failf("operation %d never ends", operation.ID)
	}
	for _, m := range c.machines(func(m *domain.Machine) bool { return m.Activity != nil || m.Reprovisioning != nil }) {
		c.failf("machine %s is left with an order: %+v, %+v", m.Key.ID, m.Activity, m.Reprovisioning)
	}
	if old := c.clusters[0]; old != c.cluster && slices.ContainsFunc(old.rolls(), (*roll).unfinished) {
		c.reached[rollOvertaken]++
	}
}
