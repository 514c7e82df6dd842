package simulation

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
)

var errCrashed = errors.New("the process has ended")

// crew is some workers on one node that start and stop together: a leader's,
// or those that a host runs for its containers.
type crew struct {
	world *world
	host  *node
	tasks []*task
	// blocked reports whether their calls would hang just now. It may be nil.
	blocked func() bool
	// stepped follows each step of a worker. It may be nil.
	stepped func()
}

func (c *crew) mayRun() bool { return c.host.agent.up && (c.blocked == nil || !c.blocked()) }

// kill ends the workers wherever they are, and their memory with them.
func (c *crew) kill() {
	w, running := c.world, c.world.running
	// A worker may start another on its way out.
	for i := 0; i < len(c.tasks); i++ {
		task := c.tasks[i]
		if task.busy {
			w.reached[stoppedMidPass]++
		}
		w.running = task
		task.kill()
		if task.watch != nil {
			task.watch.Close()
		}
	}
	if w.running = nil; running != nil && running.stepping {
		w.running = running
	}
}

// stepping reports whether one of the workers is the code now running. A
// coroutine cannot stop itself.
func (c *crew) stepping() bool {
	return slices.ContainsFunc(c.tasks, func(k *task) bool { return k.stepping })
}

// task is one worker, as a coroutine. It gives way before each commit and each
// call, so only one runs at a time and anything may happen between two steps.
type task struct {
	crew *crew
	// watch may be nil.
	watch *store.Watch
	due   time.Time
	// busy means that it is part of the way through a pass, and asleep that it goes on only once it is due.
	busy, asleep bool
	// stepping means that it is the code now running.
	stepping bool
	resume   func() (struct{}, bool)
	yield    func(struct{}) bool
	kill     func()
}

func (c *crew) start(pass func(context.Context) error, watch *store.Watch) *task {
	k := &task{crew: c, watch: watch, due: time.Now()}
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
	c.tasks = append(c.tasks, k)
	return k
}

func (k *task) wakeBy(at time.Time) {
	if k.due.IsZero() || at.Before(k.due) {
		k.due = at
	}
}

func (k *task) ready() bool {
	if !k.crew.mayRun() {
		return false
	}
	if k.watch != nil {
		select {
		case <-k.watch.Changed():
			k.wakeBy(time.Now())
		default:
		}
	}
	return k.busy && !k.asleep || !k.due.IsZero() && !k.due.After(time.Now())
}

func (k *task) run() {
	k.crew.world.running = k
	k.stepping = true
	k.resume()
	k.stepping = false
	if k.crew.stepped != nil {
		k.crew.stepped()
	}
}

// giveWay ends the running task's step. It returns when the task's next begins.
func (w *world) giveWay(ctx context.Context) error {
	if !w.running.yield(struct{}{}) {
		return errCrashed
	}
	return ctx.Err()
}

// sleep is giveWay, with the task's next step no sooner than a while from now.
func (w *world) sleep(d time.Duration) {
	k := w.running
	k.asleep, k.due = true, time.Now().Add(d)
	k.yield(struct{}{})
	k.asleep, k.due = false, time.Time{}
}

// runner keeps the books as attempt.Runner does, for one task.
type runner struct {
	driver *attempt.Driver
	task   *task
	// poller is woken once an instance is started.
	poller *task
	jobs   map[domain.MachineID]*job
}

// job is a machine that a runner is not done with.
type job struct {
	memory attempt.Memory
	due    time.Time
	// kicked means that it has changed since its step began.
	kicked bool
}

func (r *runner) kick(id domain.MachineID) {
	if r.jobs[id] == nil {
		r.jobs[id] = &job{}
	}
	r.jobs[id].due, r.jobs[id].kicked = time.Now(), true
	r.task.wakeBy(time.Now())
}

// pass takes one step for one machine.
func (r *runner) pass(ctx context.Context) error {
	ids := slices.SortedFunc(maps.Keys(r.jobs), domain.MachineID.Compare)
	if due := where(ids, func(id domain.MachineID) bool { return !r.jobs[id].due.After(time.Now()) }); len(due) > 0 {
		id := pick(r.task.crew.world, due)
		job := r.jobs[id]
		job.kicked = false
		step, err := r.driver.Step(ctx, r.task.crew.world.history.keyOf[id], &job.memory)
		switch {
		case err == nil && step.Action == attempt.Start:
			r.poller.wakeBy(time.Now().Add(10 * time.Second))
		case job.kicked:
		case err != nil:
			job.due = time.Now().Add(time.Second)
		case step.Action == attempt.Wait:
			job.due = step.At
		case step.Action == attempt.Rest:
			delete(r.jobs, id)
		}
	}
	for _, job := range r.jobs {
		r.task.wakeBy(job.due)
	}
	return nil
}
