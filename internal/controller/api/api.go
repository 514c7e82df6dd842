// Package api implements the services of agent/api/proto, and the API's plain HTTP paths.
//
// Each service is a struct whose fields are all that it uses, and all must be set.
// The api-server worker builds them, and authorises each call before it reaches one;
// [CallerOf] says who made it. For a user's call the worker has also brought the
// replica up to date, unless its table of routes says otherwise.
//
// A service returns errors of the kinds in juju/errors and agent/api/apierror,
// which the worker turns into codes. An error of no kind is logged as a fault.
package api

import (
	"context"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Syncer brings this controller's replica up to date with the leader's.
type Syncer interface {
	Sync(ctx context.Context) error
}

// SyncProposer also commits commands. A user's command goes through a Writer instead.
type SyncProposer interface {
	Syncer
	store.Proposer
}

// Pinger finds the members of raft that do not answer now.
type Pinger interface {
	Unreachable(ctx context.Context) ([]domain.MemberID, error)
}

// Members tells who this controller and the leader are, and how the others are doing and are reached.
type Members interface {
	Pinger
	Member() domain.MemberID
	Leader() (domain.MemberID, <-chan struct{})
	Health(ctx context.Context) (domain.MemberID, map[domain.MemberID]domain.Health, error)
	Peers() *peer.Network
}

// PresenceReader also answers without a leader, and of this controller alone.
type PresenceReader interface {
	presence.Reader
	// LastKnown is for when there is no leader to ask.
	LastKnown(ctx context.Context, model domain.ModelUUID) presence.Snapshot
	// Attached counts the agents that are attached to this controller.
	Attached() int
}

// findModel finds the model that a request names.
func findModel(ctx context.Context, state *store.Store, name string) (store.ModelContext, error) {
	return store.Read(ctx, state, func(r store.Reader) (store.ModelContext, error) {
		model, err := r.FindModel(name)
		if err != nil {
			return store.ModelContext{}, err
		}
		return r.ModelContext(model.UUID)
	})
}

// findMachine is findModel, and also returns the key of a machine in it. The machine need not exist.
func findMachine(ctx context.Context, state *store.Store, model, machine string) (store.ModelContext, domain.MachineKey, error) {
	setting, err := findModel(ctx, state, model)
	key := domain.MachineKey{Model: setting.Model.UUID}
	if err == nil {
		key.ID, err = domain.ParseMachineID(machine)
	}
	return setting, key, err
}

func modelNames(r store.Reader) (map[domain.ModelUUID]string, error) {
	models, err := r.Models()
	names := map[domain.ModelUUID]string{}
	for _, model := range models {
		names[model.UUID] = model.Name
	}
	return names, err
}

func parseIDs(texts []string) ([]domain.MachineID, error) {
	ids := make([]domain.MachineID, len(texts))
	for i, text := range texts {
		var err error
		if ids[i], err = domain.ParseMachineID(text); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// staleness refuses a stale answer to a caller who did not allow one.
func staleness(ctx context.Context, allowed bool) (*musterv1.Staleness, error) {
	switch stale := CallerOf(ctx).Stale; {
	case stale == nil:
		return nil, nil
	case allowed:
		return &musterv1.Staleness{Reason: stale.Error()}, nil
	default:
		return nil, stale
	}
}

func machineID(machine domain.Machine) domain.MachineID { return machine.Key.ID }

func pageLimit(asked int32, most int) int {
	if asked <= 0 {
		return most
	}
	return min(int(asked), most)
}

// invalid marks an error from a parser as the caller's fault.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return domain.NotValidf("%v", err)
}
