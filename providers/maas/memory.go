package maas

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

// memory is what one process has learned. It spares MAAS needless work, and a
// relaunched plugin is correct without it.
type memory struct {
	// claims keeps calls about one claim from interleaving their reads and writes.
	claims providerutil.Locks
	// composing has the claims whose request for a VM may still land.
	composing expiringSet[plugins.Claim]
	// composes and releases have the requests that MAAS has failed to carry out.
	composes backoffs[vmOrder]
	releases backoffs[nodeClaim]
	// disproved has the claims that Release found not to hold a node.
	disproved expiringSet[nodeClaim]
	// contradicted has, for each tenancy that a mark shows and the listings deny, when they first did.
	contradicted sync.Map
	// lastReleased is a node that MAAS should go on listing when our user has none left.
	lastReleased atomic.Pointer[api.SystemID]
}

// contradict notes that the listings deny a tenancy, and returns for how long they have.
func (m *memory) contradict(t nodeClaim) time.Duration {
	since, _ := m.contradicted.LoadOrStore(t, time.Now())
	return time.Since(since.(time.Time))
}

// nodeClaim is a node together with a claim that may hold it.
type nodeClaim struct {
	node  api.SystemID
	claim plugins.Claim
}

type expiringSet[K comparable] struct {
	mu    sync.Mutex
	until map[K]time.Time
}

func (s *expiringSet[K]) add(key K, lifetime time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.until == nil {
		s.until = map[K]time.Time{}
	}
	now := time.Now()
	maps.DeleteFunc(s.until, func(_ K, until time.Time) bool { return until.Before(now) })
	s.until[key] = now.Add(lifetime)
}

func (s *expiringSet[K]) has(key K) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(s.until[key])
}
