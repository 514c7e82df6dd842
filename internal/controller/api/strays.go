package api

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/muster-ha/muster/internal/core/diagnosis"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/plugins"
)

// strayMemory outlasts several of the pauses between a refused agent's tries.
const strayMemory = time.Minute

// StrayContainers remembers the containers whose records a recovery or a restore
// has lost. No cloud lists them, so their agents' calls are the only sign of them.
type StrayContainers struct {
	mu    sync.Mutex
	calls map[plugins.Claim]strayCall
}

type strayCall struct {
	machine domain.MachineKey
	from    string
	at      time.Time
}

// Add remembers the call of a container's agent, of an earlier generation, that an up-to-date replica has refused.
func (s *StrayContainers) Add(ctx context.Context, agent pki.Identity, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls == nil {
		s.calls = map[plugins.Claim]strayCall{}
	}
	s.calls[agent.Claim] = strayCall{machine: agent.Machine, from: connectionOf(ctx).host, at: now}
}

// recent describes the calls that are still remembered.
func (s *StrayContainers) recent(modelNames map[domain.ModelUUID]string, now time.Time) (strays []diagnosis.StrayContainer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.calls, func(_ plugins.Claim, call strayCall) bool { return now.Sub(call.at) > strayMemory })
	for _, call := range s.calls {
		model := call.machine.Model
		strays = append(strays, diagnosis.StrayContainer{Model: cmp.Or(modelNames[model], string(model)), ID: call.machine.ID, Address: call.from})
	}
	return strays
}
