package attempt

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/core/domain"
)

// errorPause is how soon a step that could not be committed is tried again.
const errorPause = time.Second

// Runner works on machines as they change or fall due, a few at a time. It
// remembers only those that are not at rest.
type Runner struct {
	driver *Driver
	wake   notify.Signal

	mu     sync.Mutex
	tasks  map[domain.MachineKey]*task
	queue  []domain.MachineKey
	active int
}

type task struct {
	memory          Memory
	timer           clock.Timer
	queued, running bool
}

// NewRunner returns a runner that does nothing until Run.
func NewRunner(driver *Driver) *Runner {
	return &Runner{driver: driver, wake: notify.NewSignal(), tasks: map[domain.MachineKey]*task{}}
}

// Kick has the machines looked at again. It never blocks.
func (r *Runner) Kick(machines ...domain.MachineKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, machine := range machines {
		t := r.tasks[machine]
		if t == nil {
			t = &task{}
			r.tasks[machine] = t
		}
		if !t.queued && !t.running {
			r.queue = append(r.queue, machine)
		}
		t.queued = true
	}
	r.wake.Notify()
}

// Unsettled returns the machines that are being worked on or waiting.
func (r *Runner) Unsettled() []domain.MachineKey {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Keys(r.tasks), func(a, b domain.MachineKey) int { return a.ID.Compare(b.ID) })
}

// Run works until ctx ends, on at most limit() machines at once.
func (r *Runner) Run(ctx context.Context, limit func() int) {
	var working sync.WaitGroup
	defer r.stopTimers()
	defer working.Wait()
	for {
		r.mu.Lock()
		for most := limit(); len(r.queue) > 0 && r.active < most; r.queue = r.queue[1:] {
			machine := r.queue[0]
			t := r.tasks[machine]
			t.queued, t.running = false, true
			r.active++
			working.Go(func() { r.finish(machine, t, r.work(ctx, machine, &t.memory)) })
		}
		r.mu.Unlock()
		select {
		case <-r.wake:
		case <-ctx.Done():
			return
		}
	}
}

// work takes steps until none is due, and returns when the next is, if ever.
func (r *Runner) work(ctx context.Context, machine domain.MachineKey, memory *Memory) time.Time {
	for ctx.Err() == nil {
		step, err := r.driver.Step(ctx, machine, memory)
		switch {
		case err != nil:
			if ctx.Err() == nil && !errors.Is(err, apierror.Conflict) {
				r.driver.Logger.WarnContext(ctx, "step failed", "machine", machine.ID, "step", step.Action, "error", err)
			}
			return r.driver.Clock.Now().Add(errorPause)
		case step.Action == Wait, step.Action == Rest:
			return step.At
		}
	}
	return time.Time{}
}

func (r *Runner) finish(machine domain.MachineKey, t *task, due time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.wake.Notify()
	r.active--
	t.running = false
	if t.timer != nil {
		t.timer.Stop()
	}
	switch {
	case t.queued:
		r.queue = append(r.queue, machine)
	case due.IsZero():
		delete(r.tasks, machine)
	default:
		t.timer = r.driver.Clock.AfterFunc(due.Sub(r.driver.Clock.Now()), func() { r.Kick(machine) })
	}
}

func (r *Runner) stopTimers() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.tasks {
		if t.timer != nil {
			t.timer.Stop()
		}
	}
}
