// Package storetest gives the tests of the leader's workers a real store, with no raft under it.
package storetest

import (
	"context"
	"encoding/json"
	"net/netip"
	"testing"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Model is the cluster's one model. Its controller is machine 0.
const Model domain.ModelUUID = "model"

// Web is the application that Deploy makes.
var Web = domain.ApplicationKey{Model: Model, Name: "web"}

// Cluster is a [store.Leader] and a [presence.Reader], for one goroutine.
type Cluster struct {
	// Agents holds the states of those that are not attached.
	Agents map[domain.MachineID]presence.State
	t      *testing.T
	store  *store.Store
	index  uint64
}

// New returns a cluster that lasts as long as the test.
func New(t *testing.T) *Cluster {
	t.Helper()
	opened, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	c := &Cluster{Agents: map[domain.MachineID]presence.State{}, t: t, store: opened}
	Must(c, store.Initialise{Role: domain.Role{Member: "m0"}, Seed: domain.Seed{
		Cluster: domain.Cluster{UUID: "cluster", Generation: 1}, Model: domain.Model{UUID: Model, Name: "prod"}, Cloud: domain.Cloud{Name: "cloud"},
		Attempt: domain.Attempt{Claim: "0", Instance: plugins.Instance{Interfaces: []plugins.Interface{{Addresses: []netip.Addr{netip.IPv6Loopback()}}}}},
	}})
	return c
}

// Store returns the store.
func (c *Cluster) Store() *store.Store { return c.store }

// Propose applies a command at once.
func (c *Cluster) Propose(_ context.Context, envelope store.Envelope) (store.Outcome, error) {
	command, err := json.Marshal(envelope)
	if err != nil {
		return store.Outcome{}, err
	}
	c.index++
	outcomes, err := c.store.Apply([]store.Entry{{Index: c.index, Term: 1, Command: command}})
	if err != nil {
		return store.Outcome{}, err
	}
	return outcomes[0], nil
}

// Snapshot answers from Agents.
func (c *Cluster) Snapshot(context.Context, domain.ModelUUID, []domain.MachineID) (presence.Snapshot, error) {
	return presence.Snapshot{States: c.Agents, Otherwise: presence.Attached}, nil
}

// Must carries out a command, or ends the test.
func Must[R any](c *Cluster, command store.Command[R]) R {
	c.t.Helper()
	result, err := store.Do(c.t.Context(), c, command)
	if err != nil {
		c.t.Fatalf("%s: %v", store.KindOf(command), err)
	}
	return result
}

// Read reads from the store, or ends the test.
func Read[T any](c *Cluster, read func(store.Reader) (T, error)) T {
	c.t.Helper()
	value, err := store.Read(c.t.Context(), c.store, read)
	if err != nil {
		c.t.Fatal(err)
	}
	return value
}

// Charm returns a version of Web's charm.
func Charm(digest domain.Digest) domain.Charm {
	return domain.Charm{SHA256: digest, Definition: charm.Definition{Name: "web"}}
}

// Deploy makes Web, with settled units web/0 onward on started machines 1 onward.
func (c *Cluster) Deploy(count int) {
	c.t.Helper()
	for _, unit := range Must(c, store.Deploy{Application: Web, UUID: "web", Charm: Charm("first"), Count: count}).Units {
		claim := plugins.Claim(unit.Machine)
		Must(c, store.Progress{Event: domain.Event{
			Kind: domain.EventClaimed, Machine: domain.MachineKey{Model: Model, ID: unit.Machine}, Claim: claim, Candidate: plugins.Candidate{Create: true},
		}})
		Must(c, store.ReportStarted{Claim: claim})
		Must(c, store.BeginUnit{Claim: claim, Unit: unit.Name, Incarnation: "first"})
		c.RunHooks(unit.Name, nil)
	}
}

// Unit returns a unit with its context.
func (c *Cluster) Unit(name domain.UnitName) domain.UnitContext {
	c.t.Helper()
	return Read(c, func(r store.Reader) (domain.UnitContext, error) {
		return r.UnitContext(domain.UnitKey{Model: Model, Name: name})
	})
}

// RunHooks commits every hook that a unit owes. Each sets the status, unless that is nil.
func (c *Cluster) RunHooks(name domain.UnitName, status *domain.WorkloadStatus) {
	c.t.Helper()
	for {
		unit := c.Unit(name)
		hook, owed := unit.Owed()
		if !owed {
			return
		}
		Must(c, store.CommitHook{Claim: unit.Machine.Claim, Commit: domain.HookCommit{
			Unit: name, Incarnation: unit.Unit.Incarnation, Number: unit.Unit.LastHook + 1,
			Progress: unit.Unit.Progress.After(hook, unit.Goal(), ""), Changes: domain.UnitChanges{Workload: status},
		}})
	}
}

// FailHook commits the failure of the next hook that a unit owes.
func (c *Cluster) FailHook(name domain.UnitName) {
	c.t.Helper()
	unit := c.Unit(name)
	hook, _ := unit.Owed()
	Must(c, store.CommitHook{Claim: unit.Machine.Claim, Commit: domain.HookCommit{
		Unit: name, Incarnation: unit.Unit.Incarnation, Number: unit.Unit.LastHook + 1, Progress: unit.Unit.Progress, Failure: &domain.HookFailure{Hook: hook},
	}})
}
