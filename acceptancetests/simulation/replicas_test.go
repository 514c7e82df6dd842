package simulation

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// consensus plays raft: elections, and the replication of the log.
type consensus struct{ *cluster }

// replica is one member's copy of the log. Only the committed state has a store
// all the time. A replica's own is built when something reads it.
type replica struct {
	// last is the index of its last committed entry, and 0 if it has none.
	last uint64
	// tail is what it appended as a leader that had already been deposed. The
	// next leader to reach it overwrites that.
	tail []store.Entry
}

// replicate gives the log to the members that keep up, and to as many others as a majority needs.
func (c consensus) replicate(last uint64) {
	keepsUp := func(id domain.MemberID) bool {
		return c.raft.live(id) && (c.host(id).agent.catchesUpAt.IsZero() || c.leader != nil && c.leader.member == id)
	}
	enough := majority(c.membership, keepsUp)
	for _, member := range c.membership.Members {
		if keepsUp(member.ID) || !enough && member.Voter && c.raft.live(member.ID) {
			c.host(member.ID).agent.replica = replica{last: last}
		}
	}
	if c.leader != nil {
		c.leader.last = last
	}
}

// entriesOf returns the log that a replica holds after the cluster's base.
func (c consensus) entriesOf(r replica) []store.Entry {
	return where(c.log, func(entry store.Entry) bool { return entry.Index <= r.last })
}

// electable returns the live voters that no other has a longer log than.
func (c consensus) electable() []domain.MemberID {
	live, longest := where(c.membership.Voters(), c.raft.live), uint64(0)
	for _, id := range live {
		longest = max(longest, c.host(id).agent.replica.last)
	}
	return where(live, func(id domain.MemberID) bool { return c.host(id).agent.replica.last == longest })
}

// unaware reports whether a term is over, and no later leader has reached its replica.
func (t *term) unaware() bool {
	a := t.host.agent
	return t.cluster.leader != t && a.member == t.member && a.replica.last == t.last
}

// Store is what the term's workers read. A deposed leader's lacks what its successors have committed.
func (t *term) Store() *store.Store {
	c := t.cluster
	if committed, _ := c.store.Applied(); !t.unaware() || t.last == committed {
		return c.store
	}
	if c.staleReader != t {
		c.staleReader = t
		c.reached[staleRead]++
		_, err := c.rig.load(staleSlot, c.base, c.raft.entriesOf(t.host.agent.replica))
		c.ok(err)
	}
	return c.rig.stores[staleSlot]
}

// appendInVain logs a command on an unaware leader's own replica, and nowhere else.
func (t *term) appendInVain(envelope store.Envelope) {
	envelope.At = time.Now()
	command, err := json.Marshal(envelope)
	t.cluster.ok(err)
	r := &t.host.agent.replica
	r.tail = append(slices.Clip(r.tail), store.Entry{Index: r.last + uint64(len(r.tail)) + 1, Term: t.number, Command: command})
	if t.cluster.tracing {
		t.cluster.logf("%s: %s: NEVER COMMITTED", t, describe(envelope, store.Outcome{}))
	}
}
