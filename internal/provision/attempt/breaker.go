package attempt

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// So many machines failing alike, with none succeeding, point at the cloud
	// or the config and not at the nodes. More attempts would only burn retries.
	breakerMachines = 5
	breakerPause    = 5 * time.Minute
)

// breaker pauses automatic retries.
type breaker struct {
	mu     sync.Mutex
	recent map[domain.FailureKind]map[domain.MachineKey]time.Time
}

func (b *breaker) failed(machine domain.MachineKey, kind domain.FailureKind, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.recent == nil {
		b.recent = map[domain.FailureKind]map[domain.MachineKey]time.Time{}
	}
	if b.recent[kind] == nil {
		b.recent[kind] = map[domain.MachineKey]time.Time{}
	}
	b.recent[kind][machine] = now
}

func (b *breaker) succeeded() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recent = nil
}

// pause says why a machine that failed this way is not to be retried now, or
// returns nil.
func (b *breaker) pause(last *domain.Failure, now time.Time) *domain.Failure {
	b.mu.Lock()
	defer b.mu.Unlock()
	alike := b.recent[last.Kind]
	maps.DeleteFunc(alike, func(_ domain.MachineKey, at time.Time) bool { return now.Sub(at) >= breakerPause })
	if len(alike) < breakerMachines {
		return nil
	}
	return &domain.Failure{Kind: domain.Paused, Message: fmt.Sprintf(
		"%s; %d or more machines failed alike, so retries are paused for up to %s (retry-provisioning goes ahead at once)",
		last.Message, breakerMachines, breakerPause)}
}
