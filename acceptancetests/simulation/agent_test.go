package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/workers/machiner"
)

// agents plays the agents on the nodes, and the containers that they host.
type agents struct{ *world }

const version = "1.0.0"

// agent is the musterd on a node. It is zero where there is none.
type agent struct {
	// generation says which cluster it calls.
	generation uint64
	// issued is the generation of its certificate.
	issued uint64
	claim  plugins.Claim
	// joined and refused are the two outcomes of spending its token.
	joined, refused bool
	// An agent that is not up is frozen, with its memory, or has lost that.
	up, frozen bool
	// backAt is zero if it stays down until an operator sees to it.
	backAt time.Time
	// member names its replica, if it has one.
	member      domain.MemberID
	replica     replica
	catchesUpAt time.Time
	// boots counts the times that its machine has been off, and process those that it has been stopped.
	boots, process int
	silentSince    time.Time
	// reportsAt is when it next tries a report that was lost.
	reportsAt time.Time
	// rebootFor is the operation whose order to reboot it has in memory, or nil.
	rebootFor *roll
	// takenDown means that it is down because of an operation, and awaitsHost because its host is.
	takenDown, awaitsHost bool
	// askedToDie is the generation that it last asked to mark its machine dead.
	askedToDie uint64
}

var lives = map[domain.Life]musterv1.Life{
	domain.Alive: musterv1.Life_LIFE_ALIVE, domain.Dying: musterv1.Life_LIFE_DYING, domain.Dead: musterv1.Life_LIFE_DEAD,
}

// machineOf returns the machine that a node's agent speaks for, or nil.
func (c *cluster) machineOf(n *node) *domain.Machine {
	if !n.agent.joined || n.agent.generation != c.generation {
		return nil
	}
	record := c.records[c.history.machineOf[n.agent.claim]]
	if m := record.Machine; m != nil && m.Claim == n.agent.claim && m.Life != domain.Dead {
		if current, _ := record.Current(); current.Phase != domain.Failed {
			return m
		}
	}
	return nil
}

// agentMove returns what a node's agent would do now, or nil.
func (w agents) agentMove(n *node) func() {
	a := &n.agent
	if !a.up || a.refused {
		return nil
	}
	if w.agents.findsRecovered(a) {
		return func() { w.agents.redirect(n, w.latest()) }
	}
	c := w.clusters[a.generation-1]
	if !c.serving() {
		return nil
	}
	ctx, api := context.Background(), caller{c, string(n.id)}
	if !a.joined {
		return func() {
			_, err := store.Do(ctx, api, store.Join{Claim: a.claim, KeyDigest: domain.Digest(w.unique("key-"))})
			if a.joined, a.refused = err == nil, err != nil; a.refused {
				w.reached[tokenRefused]++
			}
			a.issued = c.generation
		}
	}
	m := c.machineOf(n)
	switch {
	case m == nil && c.bringsLostAttempt(a):
		return func() {
			w.reached[lostAttemptRecorded]++
			_, err := store.Do(ctx, api, store.RecordLostAttempt{Machine: w.history.keyOf[w.history.machineOf[a.claim]], Claim: a.claim})
			w.ok(err)
		}
	case m == nil:
		return nil
	case w.agents.hostingOn(n) == nil && len(c.containersOn(m.Key)) > 0:
		return func() { w.agents.beginHosting(n, m.Key) }
	case w.workloads != nil && !w.agents.attached(n):
		return func() { w.agents.attach(n, m.Key) }
	}
	assignment := &musterv1.AttachResponse{Life: lives[m.Life]}
	if m.Started() {
		assignment.ReportedVersion, assignment.ReportedBoot = m.Agent.Version, new(string(m.Boot()))
	}
	if m.Controller != nil {
		assignment.Controller = &musterv1.ControllerAssignment{}
	}
	switch action := machiner.Next(assignment, version, string(a.boot())); {
	case action == machiner.ReportStarted && !a.reportsAt.IsZero():
		return w.agents.rebootMove(c, n, m)
	case action == machiner.ReportStarted:
		return func() {
			if w.rolling != nil && m.Started() && w.chance(w.faultRate) {
				w.logf("%s: the report of its boot is lost", n.id)
				w.reached[bootReportLost]++
				a.reportsAt = time.Now().Add(w.within(requestLifetime))
				return
			}
			_, err := store.Do(ctx, api, store.ReportStarted{Claim: a.claim, Agent: domain.Agent{Version: version, Boot: a.boot()}})
			w.ok(err)
		}
	case action == machiner.MarkDead && !m.Held && !c.awaitsContainers(m) && (!awaitsUnits(m) || a.askedToDie != c.generation):
		return func() {
			a.askedToDie = c.generation
			_, err := store.Do(ctx, api, store.MarkDead{Claim: a.claim})
			w.ok(err)
		}
	case m.Member() == "" && a.member != "":
		return func() {
			w.logf("%s: erases the replica of %s", n.id, a.member)
			a.member, a.replica = "", replica{}
			w.healthChanged()
		}
	case m.WantsRole() && a.member == "":
		return func() {
			a.member = w.newMember(m.Key.ID)
			_, err := store.Do(ctx, api, store.Enlist{Claim: a.claim, Member: a.member})
			w.ok(err)
		}
	}
	return w.agents.rebootMove(c, n, m)
}

// silence makes an agent stop answering.
func (w agents) silence(n *node) {
	if n.agent.up {
		w.history.lastSeen[n.agent.member], n.agent.silentSince = time.Now(), time.Now()
	}
	n.agent.up, n.agent.catchesUpAt = false, time.Time{}
	w.healthChanged()
}

// stopAgent is a crash, or a power cut.
func (w agents) stopAgent(n *node) {
	w.agents.silence(n)
	n.agent.frozen, n.agent.rebootFor = false, nil
	n.agent.process++
	for _, c := range w.clusters {
		for _, t := range slices.Clone(c.terms) {
			// One that is releasing its own node never runs again anyway.
			if t.host == n && !t.stepping() {
				t.stop()
			}
		}
	}
	if h := w.agents.hostingOn(n); h != nil {
		h.stop()
	}
	if d := w.agents.deployerOn(n); d != nil {
		d.stop()
	}
}

func (w agents) bringBack(n *node) {
	w.logf("%s is back", n.id)
	if n.state == plugins.StateStopped {
		n.state = plugins.StateRunning
	}
	n.agent.takenDown, n.agent.awaitsHost = false, false
	w.agents.startGuests(n)
	n.agent.up, n.agent.frozen, n.agent.backAt = true, false, time.Time{}
	w.agents.beginCatchingUp(n)
	w.healthChanged()
}

// beginCatchingUp is mostly quick, but may outlast every grace period.
func (w agents) beginCatchingUp(n *node) {
	if n.agent.up && n.agent.member != "" && w.chance(40) {
		n.agent.catchesUpAt = time.Now().Add(w.within(pick(w.world, []time.Duration{time.Second, 2 * replaceAfter})))
	}
}
