package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/controller/clouds"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/workers/containerreaper"
	"github.com/muster-ha/muster/workers/instancepoller"
	"github.com/muster-ha/muster/workers/peergrouper"
	"github.com/muster-ha/muster/workers/reaper"
)

// deposedSteps is how long a deposed leader's workers run before they are told.
const deposedSteps = 8

// term is one leader's workers, with all that they hold in memory.
type term struct {
	crew
	cluster *cluster
	number  uint64
	member  domain.MemberID
	began   time.Time
	// last is the index of the last entry that it committed.
	last uint64
	// overtime counts the steps taken since it was deposed.
	overtime int
	remarked bool
	// looked means that its poller has listed the cloud.
	looked bool
	// inGate means that a worker may be holding one of the gate's locks.
	inGate bool

	peergrouper, reaper, containerReaper, poller *task
	provisioner                                  runner
	gate                                         *clouds.Gate
	// units is nil in a run without units.
	units *unitWorkers
	// roller is nil in a run without rolling operations.
	roller *rollerLoop

	joined map[domain.MemberID]time.Time
	// health and offered are what the passes under way were told.
	health  map[domain.MemberID]domain.Health
	resting map[domain.MemberID]bool
	offered []*node
}

// termLedger reads the term's own replica, and leaves out the making of user data.
type termLedger struct{ *term }

func (l termLedger) books() clouds.Ledger { return clouds.Ledger{Store: l.Store(), Proposer: l.term} }

func (l termLedger) Job(ctx context.Context, machine domain.MachineKey) (attempt.Job, error) {
	return l.books().Job(ctx, machine)
}

func (l termLedger) Record(ctx context.Context, event domain.Event) error {
	return l.books().Record(ctx, event)
}

func (l termLedger) Usage(ctx context.Context, machine domain.Machine) (attempt.Usage, error) {
	return l.books().Usage(ctx, machine)
}

func (l termLedger) Reserved(ctx context.Context, cloud domain.CloudName, node plugins.InstanceID) (bool, error) {
	return l.books().Reserved(ctx, cloud, node)
}

func (termLedger) Boot(context.Context, domain.Attempt) (attempt.Boot, error) {
	return attempt.Boot{}, nil
}

func (c consensus) beginTerm(member domain.MemberID) *term {
	t := &term{cluster: c.cluster, number: c.lastTerm, member: member, began: time.Now(), joined: map[domain.MemberID]time.Time{}}
	t.crew = crew{world: c.world, host: c.host(member), stepped: t.countOvertime}
	t.gate = &clouds.Gate{
		Cluster: c.identity(),
		Provider: func(context.Context, domain.CloudName) (clouds.Provider, error) {
			return provider{world: c.world, term: t}, nil
		},
		Records: func(ctx context.Context) (clouds.Records, error) {
			return store.Read(ctx, t.Store(), clouds.ReadRecords)
		},
		Confirm: t.confirm,
		Clock:   clock.WallClock,
	}
	stopwatch := peergrouper.NewStopwatch(clock.WallClock)
	t.peergrouper = t.start(func(ctx context.Context) error {
		t.beginPlan()
		_, err := peergrouper.Pass(ctx, t, stopwatch)
		return err
	}, c.store.Watch(store.Controllers()))
	t.reaper = t.start(func(ctx context.Context) error {
		_, err := reaper.Pass(ctx, t, t)
		return err
	}, c.store.Watch(store.Controllers(), store.DyingMachines()))
	sweeper := &containerreaper.Sweeper{Config: containerreaper.Config{Leader: t, Presence: t, Clock: clock.WallClock, Logger: slog.New(slog.DiscardHandler)}}
	t.containerReaper = t.start(func(ctx context.Context) error {
		waiting := c.operator.awaitingContainers()
		if len(waiting) == 0 {
			return nil
		}
		// The real worker ticks. Only a forced removal runs out of patience.
		if slices.ContainsFunc(waiting, func(m *domain.Machine) bool { return m.Forced }) {
			t.containerReaper.wakeBy(time.Now().Add(20 * time.Second))
		}
		return sweeper.Pass(ctx)
	}, nil)
	poller := instancepoller.Poller{Config: instancepoller.Config{Leader: t, Lister: t.gate, Presence: t, Cloud: t.open, Clock: clock.WallClock}}
	t.poller = t.start(func(ctx context.Context) error {
		result, err := poller.Pass(ctx)
		c.reached[unknownReported] += len(result.Unknown)
		if plugins.KindOf(err) == plugins.Fenced {
			c.reached[fenced]++
			c.superseded = true
			return nil
		}
		t.looked = t.looked || err == nil
		c.reached[leftForLater] += result.Unread
		if c.reported = result.Unknown; c.missesInstance() || result.Unread > 0 {
			t.poller.wakeBy(time.Now().Add(attempt.IdlePollInterval))
		}
		return err
	}, nil)
	t.provisioner = runner{task: t.start(t.provision, nil), poller: t.poller, jobs: map[domain.MachineID]*job{}, driver: &attempt.Driver{
		Ledger: termLedger{t}, Cloud: t.open, NewClaim: c.newClaim, Clock: clock.WallClock, Logger: slog.New(slog.DiscardHandler),
	}}
	if c.workloads != nil {
		t.startUnitWorkers()
	}
	if c.rolling != nil {
		t.startRoller()
	}
	for _, id := range c.ids {
		// A look at a machine that is simply running changes nothing, and is most of the cost.
		if !id.IsContainer() && needsWork(c.records[id]) {
			t.provisioner.kick(id)
		}
	}
	return t
}

func needsWork(record domain.Provisioning) bool {
	return record.Machine != nil && !inService(record) || slices.ContainsFunc(record.Attempts, unsettled)
}

func inService(record domain.Provisioning) bool {
	return record.Machine.Life == domain.Alive && record.Machine.Started()
}

func unsettled(a domain.Attempt) bool {
	if a.Phase == domain.Joined && a.Instance.ID == "" && !a.Lost {
		return true
	}
	return a.Doubt.Any() || a.Phase != domain.Joined && !a.Phase.Over()
}

func (t *term) String() string          { return fmt.Sprintf("term %d.%d", t.cluster.generation, t.number) }
func (t *term) Member() domain.MemberID { return t.member }

// HealthChanged is for the real loop. Here healthChanged wakes the task.
func (t *term) HealthChanged() <-chan struct{} { return nil }

func (t *term) provision(ctx context.Context) error {
	if t.cluster.generation > 1 && !t.remarked && (t.remark(ctx) != nil || !t.remarked) {
		t.provisioner.task.wakeBy(time.Now().Add(time.Second))
	}
	t.offered = nil
	return t.provisioner.pass(ctx)
}

// enterGate lets one worker at a time into the gate's locks. A second that
// waited on one would stop the world, since only one coroutine runs at a time.
func (t *term) enterGate(ctx context.Context) (leave func(), err error) {
	for t.inGate {
		if err := t.cluster.giveWay(ctx); err != nil {
			return nil, err
		}
	}
	t.inGate = true
	return func() { t.inGate = false }, nil
}

func (t *term) open(ctx context.Context, name domain.CloudName) (attempt.Cloud, error) {
	leave, err := t.enterGate(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	return t.gate.Open(ctx, name)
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
	envelope.Term = t.number
	if t.unaware() && (!c.serving() || c.chance(50)) {
		t.appendInVain(envelope)
		return store.Outcome{}, errDeposed
	}
	if !c.serving() {
		return store.Outcome{}, errNoQuorum
	}
	outcome := c.commit(t.String(), envelope)
	if outcome.Refusal == nil {
		c.stateChecks.checkDecision(t, envelope)
	}
	return outcome, nil
}

// Snapshot implements presence.Reader.
func (t *term) Snapshot(ctx context.Context, _ domain.ModelUUID, _ []domain.MachineID) (presence.Snapshot, error) {
	c := t.cluster
	snapshot := presence.Snapshot{States: map[domain.MachineID]presence.State{}, Otherwise: presence.Absent}
	for _, n := range c.nodes {
		if m := c.machineOf(n); m != nil && n.agent.up {
			snapshot.States[m.Key.ID] = presence.Attached
		}
	}
	return snapshot, c.giveWay(ctx)
}

func (t *term) countOvertime() {
	if t.cluster.leader != t {
		if t.overtime++; t.overtime >= deposedSteps {
			t.stop()
		}
	}
}

func (t *term) stop() {
	c := t.cluster
	t.kill()
	c.terms = slices.DeleteFunc(c.terms, func(other *term) bool { return other == t })
	if c.leader == t {
		c.leader = nil
	}
}
