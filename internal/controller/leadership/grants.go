package leadership

import (
	"maps"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Promise is how long no other unit leads after a yes. A charm may rely on 30
// seconds. The rest is for the answer's journey, and for clocks that run at different rates.
const Promise = 35 * time.Second

// Grants is what one raft leader remembers of its answers. It is not safe for concurrent use.
type Grants struct {
	// began counts as a yes to every leader, for those that a predecessor gave.
	began        time.Time
	applications map[domain.ApplicationUUID]grant
}

type grant struct {
	// epoch is the latest that got a yes, and at is when it last did.
	epoch uint64
	at    time.Time
	// firstOpen is the lowest epoch for which no successor has been proposed.
	firstOpen uint64
}

// NewGrants returns the memory of a raft leader that starts to answer now.
func NewGrants(now time.Time) *Grants {
	return &Grants{began: now, applications: map[domain.ApplicationUUID]grant{}}
}

// Grant reports whether a lead's holder may be told yes, and if so remembers that it was.
func (g *Grants) Grant(lead store.Lead, now time.Time) bool {
	known := g.applications[lead.UUID]
	if lead.Machine == "" || lead.Epoch < max(known.epoch, known.firstOpen) {
		return false
	}
	known.epoch, known.at = lead.Epoch, now
	g.applications[lead.UUID] = known
	return true
}

// Promised reports whether a lead's holder may still be relying on a yes.
func (g *Grants) Promised(lead store.Lead, now time.Time) bool {
	if lead.Leader == "" {
		return false
	}
	last := g.began
	if known := g.applications[lead.UUID]; known.epoch >= lead.Epoch && known.at.After(last) {
		last = known.at
	}
	return now.Sub(last) < Promise
}

// Close reports whether a successor may be proposed. If so, the lead's epoch never gets
// another yes, whatever comes of the proposal: one that seems to fail may still take effect.
func (g *Grants) Close(lead store.Lead, now time.Time) bool {
	if g.Promised(lead, now) {
		return false
	}
	known := g.applications[lead.UUID]
	known.firstOpen = max(known.firstOpen, lead.Epoch+1)
	g.applications[lead.UUID] = known
	return true
}

// Closed reports whether a successor has been proposed for a lead.
func (g *Grants) Closed(lead store.Lead) bool {
	return lead.Epoch < g.applications[lead.UUID].firstOpen
}

// Prune forgets the applications that are not listed, once their promises have run
// out. Before that, one may be missing only because it is newer than the list.
func (g *Grants) Prune(leads []store.Lead, now time.Time) {
	listed := make(map[domain.ApplicationUUID]bool, len(leads))
	for _, lead := range leads {
		listed[lead.UUID] = true
	}
	maps.DeleteFunc(g.applications, func(uuid domain.ApplicationUUID, known grant) bool {
		return !listed[uuid] && now.Sub(known.at) >= Promise
	})
}
