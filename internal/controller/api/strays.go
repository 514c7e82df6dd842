package api

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/store"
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

// recent returns the calls that are still remembered.
func (s *StrayContainers) recent(now time.Time) []strayCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.calls, func(_ plugins.Claim, call strayCall) bool { return now.Sub(call.at) > strayMemory })
	return slices.Collect(maps.Values(s.calls))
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

func (s *StrayContainers) describe(ctx context.Context, state *store.Store, now time.Time) (strays []diagnosis.StrayContainer, err error) {
	for _, call := range s.recent(now) {
		stray := diagnosis.StrayContainer{Model: string(call.machine.Model), ID: call.machine.ID, Address: call.from}
		model, err := store.Read(ctx, state, func(r store.Reader) (domain.Model, error) { return r.Model(call.machine.Model) })
		if err == nil {
			stray.Model = model.Name
		} else if !errors.Is(err, errors.NotFound) {
			return nil, err
		}
		strays = append(strays, stray)
	}
	return strays, nil
}
