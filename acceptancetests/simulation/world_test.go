package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing/synctest"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// The product's long waits are scaled down, since idle passes cost time too.
const (
	callTimeout         = 4 * time.Second
	requestLifetime     = 30 * time.Second
	provisioningTimeout = 90 * time.Second
	replaceAfter        = 40 * time.Second

	// settleSteps is several times what any run has needed.
	settleSteps = 5000
)

// world is one run. It lives in a synctest bubble, so the time package and
// every context's deadline follow the simulated clock.
type world struct {
	agents      agents
	region      region
	cloudChecks cloudChecks

	rig   *rig
	rand  *rand.Rand
	began time.Time
	// serial makes claims, member ids and names that are never used twice.
	serial int

	nodes []*node
	late  []request
	// composes says whether the cloud can create instances.
	composes bool
	// inspects says whether the cloud's plugin has the SDK's optional Inspect.
	inspects bool
	// listsPartly says whether it has ListOnly and NoteSuccessor too.
	listsPartly bool
	// blankUntil is when the cloud's latest period of empty answers ends.
	blankUntil time.Time
	// faultRate is the chance, in percent, that a call or a deployment goes wrong.
	faultRate int
	// doomed is how many more deployments fail, whatever the rate.
	doomed int
	// stall holds up the next request of its kind, whatever the rate.
	stall path

	// clusters has the original, then the one recovered or restored from it.
	clusters []*cluster
	backup   []byte
	// recovery is nil unless the second cluster was recovered.
	recovery *recovery
	hostings []*hosting
	// workloads is nil in a run without units.
	workloads *workloads
	deployers []*deployer
	// rolling is nil in a run without rolling operations.
	rolling *rolling
	// staleReader is the term whose replica the rig's staleSlot holds.
	staleReader *term
	running     *task

	// polledAt is the length of the log at the last pollAtRest.
	polledAt int

	history history
	reached tally
	tracing bool
	trace   []string
	failure string
}

// latest is the cluster that the operator uses.
func (w *world) latest() *cluster { return w.clusters[len(w.clusters)-1] }

func (w *world) chance(percent int) bool { return w.rand.IntN(100) < percent }

func (w *world) within(most time.Duration) time.Duration {
	return time.Duration(w.rand.Int64N(most.Milliseconds())+1) * time.Millisecond
}

func pick[T any](w *world, from []T) T { return from[w.rand.IntN(len(from))] }

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

func (w *world) unique(prefix string) string {
	w.serial++
	return fmt.Sprint(prefix, w.serial)
}

func (w *world) newClaim() plugins.Claim { return plugins.Claim(w.unique("claim-")) }

func (w *world) newMember(machine domain.MachineID) domain.MemberID {
	return domain.MemberID(w.unique("m" + string(machine) + "."))
}

func (w *world) logf(format string, args ...any) {
	if w.tracing && w.failure == "" {
		w.trace = append(w.trace, fmt.Sprintf("%8.3fs  ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
	}
}

// failf ends the run after this step. Only the first failure counts.
func (w *world) failf(format string, args ...any) {
	if w.failure == "" {
		w.logf("FAILED: "+format, args...)
		w.failure = fmt.Sprintf(format, args...)
	}
}

// ok fails the run for an error that no fault explains.
func (w *world) ok(err error) bool {
	if err != nil {
		w.failf("unexpected error: %v", err)
	}
	return err == nil
}

// storm has a few incidents happen, each a few steps after the last.
func (w *world) storm() {
	w.faultRate, w.composes = pick(w, []int{0, 10, 25, 45}), w.chance(40)
	w.inspects = w.chance(60)
	w.listsPartly = w.inspects && w.chance(60)
	w.logf("the plugin has Inspect: %t, and ListOnly: %t", w.inspects, w.listsPartly)
	incidents := w.chooseIncidents()
	switch {
	case w.rolling != nil && w.workloads != nil:
		w.stormWithRolling(slices.Concat(incidents, w.unitIncidents()))
		return
	case w.rolling != nil:
		w.stormWithRolling(incidents)
		return
	case w.workloads != nil:
		w.stormWithUnits(incidents)
		return
	}
	for range 2 + w.rand.IntN(5) {
		pick(w, incidents)(w)
		if w.proceed(w.rand.IntN(pick(w, []int{4, 16, 48}))); w.failure != "" {
			return
		}
	}
}

// proceed lets so many steps be taken.
func (w *world) proceed(steps int) {
	for range steps {
		switch {
		case w.failure != "":
			return
		case w.chance(3):
			// Time also passes while there is work to do.
			w.advance(w.within(2 * callTimeout))
		case !w.step():
			w.awaitTimer()
		}
	}
}

// settle stops the faults, and runs until nothing more would ever happen.
func (w *world) settle() {
	w.logf("faults stop")
	w.faultRate, w.composes = 0, true
	if w.workloads != nil {
		w.calmUnits()
	}
	if w.rolling != nil {
		w.calmRolling()
	}
	for range settleSteps {
		if w.failure != "" {
			return
		}
		if w.latest().operator.endWaitsForNodes(); !w.step() && !w.awaitTimer() && !w.doChore() && !w.pollAtRest() {
			w.cloudChecks.checkSettled()
			return
		}
	}
	w.failf("still busy %d steps after the faults stopped", settleSteps)
}

// pollAtRest has a later generation's poller make one of its idle passes, unless
// nothing has been committed since the last. It reports whether it did.
func (w *world) pollAtRest() bool {
	c := w.latest()
	if c.generation == 1 || !c.serving() || w.polledAt == len(c.log) {
		return false
	}
	w.polledAt = len(c.log)
	c.leader.poller.wakeBy(time.Now())
	return true
}

// step lets one of the things that can happen now happen, if there is any.
func (w *world) step() bool {
	// Bursts reach deep states, and leave the other workers far behind.
	if t := w.running; t != nil && w.chance(75) && t.ready() {
		t.run()
		return true
	}
	var moves []func()
	for _, c := range w.clusters {
		if c.leader == nil && c.raft.hasQuorum() {
			moves = append(moves, c.raft.elect)
		}
		for _, term := range c.terms {
			for _, t := range term.tasks {
				if t.ready() {
					moves = append(moves, t.run)
				}
			}
		}
	}
	for _, t := range w.agentTasks() {
		if t.ready() {
			moves = append(moves, t.run)
		}
	}
	for _, n := range w.nodes {
		if move := w.agents.agentMove(n); move != nil {
			moves = append(moves, move)
		}
	}
	if len(moves) == 0 {
		return false
	}
	pick(w, moves)()
	return true
}

// agentTasks returns the workers that run outside any leader's term.
func (w *world) agentTasks() (tasks []*task) {
	for _, h := range w.hostings {
		tasks = append(tasks, h.tasks...)
	}
	for _, d := range w.deployers {
		tasks = append(tasks, d.tasks...)
		for _, u := range d.uniters {
			tasks = append(tasks, u.task)
		}
	}
	return tasks
}

// awaitTimer moves the clock to the next thing that is due, or somewhat past it.
func (w *world) awaitTimer() bool {
	var timers []time.Time
	for _, r := range w.late {
		timers = append(timers, r.at)
	}
	for _, n := range w.nodes {
		timers = append(timers, n.doneAt, n.agent.backAt, n.agent.catchesUpAt, n.agent.reportsAt)
	}
	for _, c := range w.clusters {
		// A cluster that has been superseded may retry for ever.
		if c.leader != nil && !c.leader.host.agent.frozen && (c == w.latest() || c.leader.gate.Fenced() == nil) {
			for _, t := range c.leader.tasks {
				timers = append(timers, t.due)
			}
		}
	}
	for _, t := range w.agentTasks() {
		if t.crew.mayRun() {
			timers = append(timers, t.due)
		}
	}
	timers = slices.DeleteFunc(timers, time.Time.IsZero)
	if len(timers) == 0 {
		return false
	}
	w.advance(max(time.Until(slices.MinFunc(timers, time.Time.Compare)), w.within(pick(w, []time.Duration{time.Second, 12 * time.Second}))))
	return true
}

// advance moves the clock, and lets everything but muster keep up with it.
func (w *world) advance(by time.Duration) {
	time.Sleep(by)
	synctest.Wait()
	w.region.landLateRequests()
	for _, n := range w.nodes {
		if passed(&n.doneAt) {
			w.region.finishOperation(n)
		}
		if passed(&n.agent.backAt) {
			w.agents.bringBack(n)
		}
		passed(&n.agent.reportsAt)
		if passed(&n.agent.catchesUpAt) {
			w.healthChanged()
		}
	}
}

// passed reports whether a timer has run out, and clears it if so.
func passed(timer *time.Time) bool {
	if timer.IsZero() || timer.After(time.Now()) {
		return false
	}
	*timer = time.Time{}
	return true
}
