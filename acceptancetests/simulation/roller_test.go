package simulation

import (
	"context"
	"log/slog"
	"maps"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/workers/roller"
)

// hangUpGrace is as in package presence.
const hangUpGrace = 5 * time.Second

// rollerLoop stands for the loop of workers/roller, and for the goroutines of its jobs.
type rollerLoop struct {
	*term
	driver *roller.Driver
	passes *task
	// idle means that the last pass found no operation to go on with.
	idle bool

	jobs    map[roller.JobID]context.CancelFunc
	results map[roller.JobID]domain.CommandOutput

	// controllers and unreachable are what the pass under way was told.
	controllers map[domain.MachineID]domain.MemberID
	unreachable []domain.MemberID
}

func (t *term) startRoller() {
	l := &rollerLoop{term: t, jobs: map[roller.JobID]context.CancelFunc{}, results: map[roller.JobID]domain.CommandOutput{}}
	l.driver = &roller.Driver{Jobs: l, Config: roller.Config{
		Leader: l, Presence: l, Unreachable: l.ping, Relay: relay{t}, Power: powerGate{t},
		Clock: sleepingClock{clock.WallClock, t.world}, Logger: slog.New(slog.DiscardHandler),
	}}
	l.passes = t.start(l.pass, nil)
	t.roller = l
}

// nudge stands for the tick that follows a change to the records, or to which agents are up.
func (l *rollerLoop) nudge() {
	if l != nil && !l.idle {
		l.passes.wakeBy(time.Now().Add(250 * time.Millisecond))
	}
}

func (l *rollerLoop) pass(ctx context.Context) (err error) {
	c := l.cluster
	l.controllers = map[domain.MachineID]domain.MemberID{}
	for _, m := range c.machines(isController) {
		l.controllers[m.Key.ID] = m.Member()
	}
	l.idle = false
	if l.idle, err = l.driver.Pass(ctx); !l.idle {
		l.passes.wakeBy(time.Now().Add(tick))
	}
	return err
}

// Health leaves what the peergrouper was told as it is.
func (l *rollerLoop) Health(membership domain.Membership) map[domain.MemberID]domain.Health {
	defer func(told map[domain.MemberID]domain.Health) { l.health = told }(l.health)
	return l.term.Health(membership)
}

func (l *rollerLoop) ping(ctx context.Context) ([]domain.MemberID, error) {
	l.unreachable = l.cluster.operator.unreachable()
	return l.unreachable, l.cluster.giveWay(ctx)
}

// Snapshot gives an agent that has just gone a little time to come back.
func (l *rollerLoop) Snapshot(ctx context.Context, _ domain.ModelUUID, _ []domain.MachineID) (presence.Snapshot, error) {
	snapshot := presence.Snapshot{States: map[domain.MachineID]presence.State{}, Otherwise: presence.Absent}
	for _, n := range l.cluster.nodes {
		if m := l.cluster.machineOf(n); m != nil {
			snapshot.States[m.Key.ID] = n.agent.presence()
		}
	}
	return snapshot, l.cluster.giveWay(ctx)
}

func (a agent) presence() presence.State {
	switch {
	case a.up:
		return presence.Attached
	case time.Since(a.silentSince) < hangUpGrace:
		return presence.Expected
	}
	return presence.Absent
}

// Start gives the job a task of its own. A job that has no result yet is made again a little later.
func (l *rollerLoop) Start(id roller.JobID, job roller.Job) {
	if l.jobs[id] != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	l.jobs[id] = cancel
	var calling *task
	calling = l.start(func(context.Context) error {
		if ctx.Err() != nil {
			return nil
		}
		switch result, err := job(ctx); {
		case ctx.Err() != nil:
		case err != nil:
			calling.wakeBy(time.Now().Add(2 * time.Second))
		default:
			l.results[id] = result
			l.passes.wakeBy(time.Now())
		}
		return nil
	}, nil)
}

func (l *rollerLoop) Results() map[roller.JobID]domain.CommandOutput { return maps.Clone(l.results) }

func (l *rollerLoop) Keep(wanted map[roller.JobID]bool) {
	for id, cancel := range l.jobs {
		if !wanted[id] {
			cancel()
			delete(l.jobs, id)
			delete(l.results, id)
		}
	}
}

// sleepingClock has a task that sets a timer sleep until it is due, as a coroutine that waited on one would stop the world.
type sleepingClock struct {
	clock.Clock
	world *world
}

func (c sleepingClock) NewTimer(d time.Duration) clock.Timer {
	c.world.sleep(d)
	return c.Clock.NewTimer(0)
}
