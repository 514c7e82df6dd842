package simulation

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/attempt"
	"github.com/muster-ha/muster/internal/cloudgate"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/ledger"
	"github.com/muster-ha/muster/internal/presence"
	"github.com/muster-ha/muster/internal/store"
	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/workers/instancepoller"
	"github.com/muster-ha/muster/workers/peergrouper"
	"github.com/muster-ha/muster/workers/reaper"
)

// deposedSteps is how long a deposed leader's workers run before they are told.
const deposedSteps = 8

var errCrashed = errors.New("the process has ended")

// term is one leader's workers, with all that they hold in memory.
type term struct {
	cluster *cluster
	number  uint64
	member  domain.MemberID
	host    *node
	began   time.Time
	// overtime counts the steps taken since it was deposed.
	overtime int
	remarked bool

	tasks                                    []*task
	peergrouper, reaper, provisioner, poller *task
	gate                                     *cloudgate.Gate
	driver                                   *attempt.Driver
	jobs                                     map[domain.MachineID]*job

	joined map[domain.MemberID]time.Time
	// health and offered are what the passes under way were told.
	health  map[domain.MemberID]domain.Health
	resting map[domain.MemberID]bool
	offered []*node
}

// job is a machine that the provisioner is not done with.
type job struct {
	memory attempt.Memory
	due    time.Time
}

// quickLedger leaves out the making of user data.
type quickLedger struct{ ledger.Ledger }

func (quickLedger) Boot(context.Context, domain.Attempt) (attempt.Boot, error) {
	return attempt.Boot{}, nil
}

func (c *cluster) beginTerm(member domain.MemberID) *term {
	t := &term{
		cluster: c, number: c.lastTerm, member: member, host: c.host(member), began: time.Now(),
		jobs: map[domain.MachineID]*job{}, joined: map[domain.MemberID]time.Time{},
	}
	t.gate = &cloudgate.Gate{
		Cluster:  domain.Cluster{UUID: clusterID, Generation: c.generation},
		Provider: func(context.Context, domain.CloudName) (cloudgate.Provider, error) { return provider{c.world, t}, nil },
		Confirm:  t.confirm,
		Clock:    clock.WallClock,
	}
	t.driver = &attempt.Driver{
		Ledger: quickLedger{ledger.Ledger{Store: c.store, Proposer: t}},
		Cloud:  t.gate.Open, NewClaim: c.newClaim, Clock: clock.WallClock, Logger: slog.New(slog.DiscardHandler),
	}
	for _, id := range c.ids {
		// A look at a machine that is simply running changes nothing, and is most of the cost.
		if record := c.records[id]; record.Machine != nil && !inService(record) || slices.ContainsFunc(record.Attempts, unsettled) {
			t.jobs[id] = &job{due: t.began}
		}
	}
	stopwatch := peergrouper.NewStopwatch(clock.WallClock)
	t.peergrouper = t.start(func(ctx context.Context) error {
		t.beginPlan()
		_, err := peergrouper.Pass(ctx, t, stopwatch)
		return err
	}, store.Controllers())
	t.reaper = t.start(func(ctx context.Context) error {
		_, err := reaper.Pass(ctx, t, t)
		return err
	}, store.Controllers(), store.DyingMachines())
	t.provisioner = t.start(t.provision, store.AnyMachine())
	poller := instancepoller.Poller{Config: instancepoller.Config{Leader: t, List: t.gate.List, Cloud: t.gate.Open, Clock: clock.WallClock}}
	t.poller = t.start(func(ctx context.Context) error {
		result, err := poller.Pass(ctx)
		c.reached[unknownReported] += len(result.Unknown)
		if plugins.KindOf(err) == plugins.Fenced {
			c.reached[fenced]++
			return nil
		}
		return err
	})
	return t
}

func inService(record domain.Provisioning) bool {
	return record.Machine.Life == domain.Alive && record.Machine.Started()
}

func unsettled(a domain.Attempt) bool {
	return a.Doubt.Any() || a.Phase != domain.Joined && !a.Phase.Over()
}

func (t *term) String() string          { return fmt.Sprintf("term %d.%d", t.cluster.generation, t.number) }
func (t *term) Store() *store.Store     { return t.cluster.store }
func (t *term) Member() domain.MemberID { return t.member }

// HealthChanged is for the real loop. Here healthChanged wakes the task.
func (t *term) HealthChanged() <-chan struct{} { return nil }

// provision takes one step for one machine, and keeps the books as attempt.Runner does.
func (t *term) provision(ctx context.Context) error {
	if t.cluster.generation > 1 && !t.remarked && t.remark(ctx) != nil {
		t.provisioner.wakeBy(time.Now().Add(time.Second))
	}
	changed, _ := t.provisioner.watch.Take()
	for _, key := range changed {
		if t.jobs[key.ID] == nil {
			t.jobs[key.ID] = &job{}
		}
		t.jobs[key.ID].due = time.Now()
	}
	ids := slices.SortedFunc(maps.Keys(t.jobs), domain.MachineID.Compare)
	if due := where(ids, func(id domain.MachineID) bool { return !t.jobs[id].due.After(time.Now()) }); len(due) > 0 {
		id := pick(t.cluster.world, due)
		t.offered = nil
		switch step, err := t.driver.Step(ctx, domain.MachineKey{Model: modelID, ID: id}, &t.jobs[id].memory); {
		case err != nil:
			t.jobs[id].due = time.Now().Add(time.Second)
		case step.Action == attempt.Wait:
			t.jobs[id].due = step.At
		case step.Action == attempt.Rest:
			delete(t.jobs, id)
		case step.Action == attempt.Start:
			t.poller.wakeBy(time.Now().Add(10 * time.Second))
		}
	}
	for _, job := range t.jobs {
		t.provisioner.wakeBy(job.due)
	}
	return nil
}

func (t *term) confirm(ctx context.Context) error {
	if err := t.cluster.giveWay(ctx); err != nil {
		return err
	}
	if t.cluster.leader != t {
		t.cluster.reached[exLeaderStopped]++
		return errDeposed
	}
	return nil
}

// Propose forwards a deposed leader's command, if there is anyone to take it:
// the store must refuse it by its term.
func (t *term) Propose(ctx context.Context, envelope store.Envelope) (store.Outcome, error) {
	c := t.cluster
	if err := c.giveWay(ctx); err != nil {
		return store.Outcome{}, err
	}
	if !c.serving() {
		return store.Outcome{}, errNoQuorum
	}
	envelope.Term = t.number
	outcome := c.commit(t.String(), envelope)
	if outcome.Refusal == nil {
		c.checkDecision(t, envelope)
	}
	return outcome, nil
}

// Roll implements reaper.Presence.
func (t *term) Roll(ctx context.Context, _ domain.ModelUUID, _ []domain.MachineID) (presence.Roll, error) {
	c := t.cluster
	roll := presence.Roll{States: map[domain.MachineID]presence.State{}, Otherwise: presence.Absent}
	for _, n := range c.nodes {
		if m := c.machineOf(n); m != nil && n.agent.up {
			roll.States[m.Key.ID] = presence.Attached
		}
	}
	return roll, c.giveWay(ctx)
}

// stop ends the workers wherever they are, and their memory with them.
func (t *term) stop() {
	c := t.cluster
	for _, task := range t.tasks {
		if task.busy {
			c.reached[stoppedMidPass]++
		}
		c.running = task
		task.kill()
		task.watch.Close()
	}
	c.running = nil
	c.terms = slices.DeleteFunc(c.terms, func(other *term) bool { return other == t })
	if c.leader == t {
		c.leader = nil
	}
}

// task is one worker, as a coroutine. It gives way before each commit and each
// call, so only one runs at a time and anything may happen between two steps.
type task struct {
	term  *term
	watch *store.Watch
	due   time.Time
	// busy means that it is part of the way through a pass.
	busy bool
	// stepping means that it is the code now running.
	stepping bool
	resume   func() (struct{}, bool)
	yield    func(struct{}) bool
	kill     func()
}

func (t *term) start(pass func(context.Context) error, topics ...store.Topic) *task {
	k := &task{term: t, watch: t.Store().Watch(topics...), due: time.Now()}
	k.resume, k.kill = iter.Pull(func(yield func(struct{}) bool) {
		k.yield = yield
		for more := true; more; more = yield(struct{}{}) {
			k.busy, k.due = true, time.Time{}
			if err := pass(context.Background()); err != nil {
				k.wakeBy(time.Now().Add(time.Second))
			}
			k.busy = false
		}
	})
	t.tasks = append(t.tasks, k)
	return k
}

func (k *task) wakeBy(at time.Time) {
	if k.due.IsZero() || at.Before(k.due) {
		k.due = at
	}
}

func (k *task) ready() bool {
	if !k.term.host.agent.up {
		return false
	}
	select {
	case <-k.watch.Changed():
		k.wakeBy(time.Now())
	default:
	}
	return k.busy || !k.due.IsZero() && !k.due.After(time.Now())
}

func (k *task) run() {
	t := k.term
	t.cluster.running = k
	k.stepping = true
	k.resume()
	k.stepping = false
	if t.cluster.leader != t {
		if t.overtime++; t.overtime >= deposedSteps {
			t.stop()
		}
	}
}

// giveWay ends the running task's step. It returns when the task's next begins.
func (w *world) giveWay(ctx context.Context) error {
	if !w.running.yield(struct{}{}) {
		return errCrashed
	}
	return ctx.Err()
}
