package apiserver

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

// strayContainers remembers the containers whose records a recovery or a restore
// has lost. No cloud lists them, so their agents' calls are the only sign of them.
type strayContainers struct {
	mu    sync.Mutex
	calls map[plugins.Claim]strayCall
}

type strayCall struct {
	machine domain.MachineKey
	from    string
	at      time.Time
}

// recent returns the calls that are still remembered.
func (s *strayContainers) recent(now time.Time) []strayCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.calls, func(_ plugins.Claim, call strayCall) bool { return now.Sub(call.at) > strayMemory })
	return slices.Collect(maps.Values(s.calls))
}

// noteRefusal takes in an agent that an up-to-date replica has turned away.
func (s *server) noteRefusal(ctx context.Context, agent pki.Identity) {
	if !agent.Machine.ID.IsContainer() || agent.Generation >= s.Fence.Generation() {
		return
	}
	s.strays.mu.Lock()
	defer s.strays.mu.Unlock()
	if s.strays.calls == nil {
		s.strays.calls = map[plugins.Claim]strayCall{}
	}
	s.strays.calls[agent.Claim] = strayCall{machine: agent.Machine, from: connectionOf(ctx).host, at: s.Clock.Now()}
}

func (s *server) recentStrays(ctx context.Context) (strays []diagnosis.StrayContainer, err error) {
	for _, call := range s.strays.recent(s.Clock.Now()) {
		stray := diagnosis.StrayContainer{Model: string(call.machine.Model), ID: call.machine.ID, Address: call.from}
		model, err := store.Read(ctx, s.store, func(r store.Reader) (domain.Model, error) { return r.Model(call.machine.Model) })
		if err == nil {
			stray.Model = model.Name
		} else if !errors.Is(err, errors.NotFound) {
			return nil, err
		}
		strays = append(strays, stray)
	}
	return strays, nil
}
