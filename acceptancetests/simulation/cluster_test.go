package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

var (
	errNoQuorum = errors.New("no quorum")
	errDeposed  = errors.New("no longer the leader")
	errStale    = errors.New("the configuration has changed since")
)

// cluster is a model of raft around one real store, which holds what is
// committed. A commit needs a leader and a majority of the voters.
type cluster struct {
	*world
	raft          consensus
	operator      operator
	stateChecks   stateChecks
	unitChecks    unitChecks
	rollingChecks rollingChecks

	generation uint64
	store      *store.Store
	// base is a snapshot, and log every entry that has been committed since.
	base       []byte
	log        []store.Entry
	membership domain.Membership
	lastTerm   uint64
	leader     *term
	// terms are those whose workers have yet to stop, deposed or not.
	terms []*term

	// records mirrors the store for the agents, the operator and the checks.
	records map[domain.MachineID]domain.Provisioning
	ids     []domain.MachineID
	changes *store.Watch
	// superseded means that a leader has seen a newer generation.
	superseded bool
	// reported is what the instance-poller last found with no record.
	reported []plugins.Instance
	// wanted is how many controllers the operator's last command left.
	wanted int
	// lastStandIn is the latest replacement ordered for each member.
	lastStandIn map[domain.MemberID]domain.MachineID
	// restsUntil is the earliest that each maintenance may run out.
	restsUntil map[domain.MachineID]time.Time
}

// openCluster loads a snapshot and the log after it, or with none starts from an empty store.
func (w *world) openCluster(generation uint64, snapshot []byte, log ...store.Entry) *cluster {
	s, err := w.rig.load(len(w.clusters), snapshot, log)
	w.ok(err)
	c := &cluster{world: w, generation: generation, store: s, base: snapshot, log: log, records: map[domain.MachineID]domain.Provisioning{}, changes: s.Watch(store.AnyMachine())}
	c.raft, c.operator, c.stateChecks, c.unitChecks = consensus{c}, operator{c}, stateChecks{c}, unitChecks{c}
	c.rollingChecks = rollingChecks{c}
	c.lastStandIn, c.restsUntil = map[domain.MemberID]domain.MachineID{}, map[domain.MachineID]time.Time{}
	w.clusters = append(w.clusters, c)
	w.ok(s.View(context.Background(), func(r store.Reader) error {
		keys, err := r.MachineKeys()
		if err == nil {
			c.membership, err = r.Membership()
		}
		return errors.Join(err, c.mirror(r, keys))
	}))
	c.wanted = len(c.wantedControllers())
	for _, a := range c.attempts() {
		if c.records[a.Machine.ID].Machine == nil {
			// Its machine's removal was over, so no later word can have changed it.
			w.history.condemned[intent{generation, a.Claim}] = true
		}
	}
	return c
}

func (c *cluster) close() {
	for len(c.terms) > 0 {
		c.terms[0].stop()
	}
	c.changes.Close()
}

func (c *cluster) mirror(r store.Reader, keys []domain.MachineKey) error {
	for _, key := range keys {
		record, err := r.Provisioning(key)
		if err != nil {
			return err
		}
		c.records[key.ID] = record
		c.stateChecks.remember(record)
	}
	c.ids = slices.SortedFunc(maps.Keys(c.records), domain.MachineID.Compare)
	return nil
}

func (c *cluster) machines(keep func(*domain.Machine) bool) []*domain.Machine {
	var machines []*domain.Machine
	for _, id := range c.ids {
		if m := c.records[id].Machine; m != nil && keep(m) {
			machines = append(machines, m)
		}
	}
	return machines
}

func (c *cluster) attempts() []domain.Attempt {
	var attempts []domain.Attempt
	for _, id := range c.ids {
		attempts = append(attempts, c.records[id].Attempts...)
	}
	return attempts
}

func (c *cluster) standsIn(m *domain.Machine) bool {
	if !m.WantsRole() {
		return false
	}
	original := c.records[m.Controller.Replaces].Machine
	return original != nil && original.WantsRole()
}

func (c *cluster) wantedControllers() []*domain.Machine {
	return c.machines(func(m *domain.Machine) bool { return (m.WantsRole() || m.AwaitsWipe()) && !c.standsIn(m) })
}

// host returns the node that has a member's replica, or nil if that is lost.
func (c *cluster) host(member domain.MemberID) *node {
	for _, n := range c.nodes {
		if n.agent.member == member && n.agent.generation == c.generation {
			return n
		}
	}
	return nil
}

func (c consensus) live(member domain.MemberID) bool {
	n := c.host(member)
	return n != nil && n.agent.up
}

func majority(of domain.Membership, counts func(domain.MemberID) bool) bool {
	voters := of.Voters()
	return 2*len(where(voters, counts)) > len(voters)
}

func (c consensus) hasQuorum() bool { return majority(c.membership, c.raft.live) }

// serving reports whether a command can be committed now.
func (c *cluster) serving() bool { return c.leader != nil && c.leader.host.agent.up }

func (c consensus) elect() { c.raft.lead(pick(c.world, c.raft.electable())) }

func (c consensus) lead(member domain.MemberID) {
	c.lastTerm++
	c.leader = c.raft.beginTerm(member)
	c.terms = append(c.terms, c.leader)
	c.leader.last, _ = c.store.Applied()
	c.leader.host.agent.replica = replica{last: c.leader.last}
	c.logf("%s leads on %s", c.leader, member)
}

// review deposes a leader that is silent, or has lost its majority.
func (c consensus) review() {
	if c.leader != nil && (!c.raft.live(c.leader.member) || !c.raft.hasQuorum()) {
		c.logf("%s is over", c.leader)
		c.leader = nil
	}
}

func (c *cluster) apply(entry store.Entry) store.Outcome {
	applied, _ := c.store.Applied()
	entry.Index, entry.Term = applied+1, c.lastTerm
	outcomes, err := c.store.Apply([]store.Entry{entry})
	if !c.ok(err) {
		return store.Outcome{Refusal: &domain.Refusal{Message: err.Error()}}
	}
	if entry.Command == nil {
		// It touches the controllers' machines, but leaves their records as they are.
		c.membership = domain.Membership{Index: entry.Index, Members: entry.Members}
		c.changes.Take()
	} else if keys, _ := c.changes.Take(); len(keys) > 0 {
		c.ok(c.store.View(context.Background(), func(r store.Reader) error { return c.mirror(r, keys) }))
		c.announce(keys)
	}
	c.log = append(c.log, entry)
	c.raft.replicate(entry.Index)
	if c.leader != nil {
		c.leader.roller.nudge()
	}
	return outcomes[0]
}

// announce tells the workers that drive attempts which machines have changed.
func (c *cluster) announce(keys []domain.MachineKey) {
	for _, key := range keys {
		if !key.ID.IsContainer() && c.leader != nil {
			c.leader.provisioner.kick(key.ID)
		}
		for _, h := range c.hostings {
			if key.ID.IsContainer() && h.machine == key.Host() && h.cluster() == c {
				h.kick(key.ID)
			}
		}
	}
	if c.leader != nil {
		c.leader.wakeUnitWorkers()
	}
	if c.leader != nil && len(c.operator.awaitingContainers()) > 0 {
		c.leader.containerReaper.wakeBy(time.Now().Add(time.Second))
	}
}

// commit logs a command, and checks the state that it leaves.
func (c *cluster) commit(who string, envelope store.Envelope) store.Outcome {
	envelope.At = time.Now()
	command, err := json.Marshal(envelope)
	c.ok(err)
	checkWipes := c.rollingChecks.beforeWipes()
	outcome := c.apply(store.Entry{Command: command})
	if c.tracing {
		c.logf("%s: %s", who, describe(envelope, outcome))
	}
	if checkWipes(); c.rolling != nil {
		c.rollingChecks.checkTasks(envelope, outcome)
	}
	if envelope.Kind == store.KindOf(store.MoveLead{}) || envelope.Kind == store.KindOf(store.BeginUnit{}) {
		c.unitChecks.checkLeads()
	}
	if envelope.User != "" {
		c.wanted = len(c.wantedControllers())
	} else {
		c.stateChecks.checkRecords()
	}
	return outcome
}

// caller is an agent or the operator, whose commands any leader takes.
type caller struct {
	cluster *cluster
	name    string
}

func (c caller) Propose(_ context.Context, envelope store.Envelope) (store.Outcome, error) {
	if !c.cluster.serving() {
		return store.Outcome{}, errNoQuorum
	}
	return c.cluster.commit(c.name, envelope), nil
}

// reconfigure changes the membership as hashicorp/raft does, if it is still
// the one that the change was planned from.
func (t *term) reconfigure(ctx context.Context, verb path, member domain.MemberID, from uint64) error {
	if err := t.confirm(ctx); err != nil {
		return err
	}
	c := t.cluster
	if from != c.membership.Index {
		c.logf("%s: %s %s is out of date", t, verb, member)
		c.reached[stalePlan]++
		return errStale
	}
	members := slices.Clone(c.membership.Members)
	switch i := slices.IndexFunc(members, func(m domain.Member) bool { return m.ID == member }); {
	case i < 0 && (verb == learnerAdded || verb == promoted):
		members = append(members, domain.Member{ID: member, Voter: verb == promoted})
		t.joined[member] = time.Now()
		if n := c.host(member); n != nil {
			c.agents.beginCatchingUp(n)
		}
	case i < 0, verb == learnerAdded:
	case verb == dropped:
		members = slices.Delete(members, i, i+1)
	default:
		members[i].Voter = verb == promoted
	}
	c.logf("%s: %s %s, leaving %v", t, verb, member, members)
	c.stateChecks.checkReconfiguration(t, domain.Membership{Members: members})
	c.reached[verb]++
	c.apply(store.Entry{Members: members})
	c.raft.review()
	return nil
}

func (t *term) AddLearner(ctx context.Context, member domain.MemberID, from uint64) error {
	return t.reconfigure(ctx, learnerAdded, member, from)
}

func (t *term) Promote(ctx context.Context, member domain.MemberID, from uint64) error {
	return t.reconfigure(ctx, promoted, member, from)
}

func (t *term) Demote(ctx context.Context, member domain.MemberID, from uint64) error {
	return t.reconfigure(ctx, demoted, member, from)
}

func (t *term) Drop(ctx context.Context, member domain.MemberID, from uint64) error {
	return t.reconfigure(ctx, dropped, member, from)
}

func (t *term) HandOver(ctx context.Context, to domain.MemberID) error {
	if err := t.confirm(ctx); err != nil {
		return err
	}
	c := t.cluster
	if !c.raft.live(to) || !c.membership.Votes(to) {
		return errNoQuorum
	}
	if t.resting[to] {
		c.failf("the lead is handed to %s, which is in maintenance", to)
	}
	c.reached[handedOver]++
	c.raft.lead(to)
	return nil
}

// Health is true at the moment that it is asked for, and stale from then on.
func (t *term) Health(membership domain.Membership) map[domain.MemberID]domain.Health {
	c := t.cluster
	t.health = map[domain.MemberID]domain.Health{}
	for _, member := range membership.Members {
		if c.raft.live(member.ID) {
			caughtUp := member.ID == t.member || c.host(member.ID).agent.catchesUpAt.IsZero()
			t.health[member.ID] = domain.Health{Reachable: true, CaughtUp: caughtUp}
			continue
		}
		lastSign := slices.MaxFunc([]time.Time{t.began, t.joined[member.ID], c.history.lastSeen[member.ID]}, time.Time.Compare)
		t.health[member.ID] = domain.Health{Silence: time.Since(lastSign)}
		// The real worker ticks. These are the ticks that could tell it something.
		for _, silence := range []time.Duration{3 * time.Second, 10 * time.Second, replaceAfter} {
			if at := lastSign.Add(silence); at.After(time.Now()) {
				t.peergrouper.wakeBy(at)
			}
		}
	}
	return t.health
}

func (w *world) healthChanged() {
	for _, c := range w.clusters {
		if c.raft.review(); c.leader != nil {
			c.leader.peergrouper.wakeBy(time.Now())
			c.leader.wakeUnitWorkers()
			c.leader.roller.nudge()
			if len(c.machines(func(m *domain.Machine) bool { return m.Life == domain.Dying })) > 0 {
				c.leader.reaper.wakeBy(time.Now())
			}
			if len(c.operator.awaitingContainers()) > 0 {
				c.leader.containerReaper.wakeBy(time.Now())
			}
		}
	}
}

func (w *world) cloudChanged() {
	for _, c := range w.clusters {
		if c.leader != nil {
			c.leader.poller.wakeBy(time.Now().Add(time.Second))
		}
	}
	for _, h := range w.hostings {
		h.poller.wakeBy(time.Now().Add(time.Second))
	}
}
