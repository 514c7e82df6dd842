package api

import (
	"context"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/errors"
	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/controller/unitfeed"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// fenceWait is how long a stream waits for the fence before it attends to its other work.
	fenceWait = time.Second
	// supersededRecheck is the pause before a stream looks again at a fence that has refused it.
	supersededRecheck = 30 * time.Second
)

// unitStream is the part of an agent's stream that is about its units. It is
// nil for an agent that runs none, which is then sent nothing.
type unitStream struct {
	streams *AgentStreams
	machine domain.MachineKey
	feed    unitfeed.Feed
	paced   admission.PacedStream
	// current is false if the units may have changed since they were last read.
	current bool
	// rebuild is false if only relation data may have.
	rebuild bool
	// settings closes when the models' settings are no longer those that were last read.
	settings <-chan struct{}
}

// watchFor starts the watch of an agent's stream.
func (s *AgentStreams) watchFor(machine domain.MachineKey, runsUnits bool) (*store.Watch, *unitStream) {
	if !runsUnits {
		return s.Store.Watch(store.Machine(machine)), nil
	}
	return s.Store.Watch(store.Machine(machine), store.UnitsOn(machine)), &unitStream{streams: s, machine: machine, paced: s.UnitPacer.Stream(), rebuild: true}
}

// UnitBytesSent counts the bytes of all the updates about units that this controller has sent.
func (s *AgentStreams) UnitBytesSent() uint64 { return s.unitBytes.Load() }

// noteChange has the next call of send read the units again, or only their relations' data.
func (u *unitStream) noteChange(onlyRelationData bool) {
	if u != nil {
		u.current, u.rebuild = false, u.rebuild || !onlyRelationData
	}
}

// settingsChanged closes when the model's settings may have changed what the agent is
// to be told. It never does for a machine with no units, or while a reading is owed.
func (u *unitStream) settingsChanged() <-chan struct{} {
	if u == nil || !u.current || !u.feed.HasUnits() {
		return nil
	}
	return u.settings
}

// send tells the agent what has changed. If that must wait, retry yields when to call again.
func (u *unitStream) send(ctx context.Context, stream *connect.ServerStream[musterv1.AttachResponse]) (retry <-chan time.Time, _ error) {
	if u == nil || u.current {
		return nil, nil
	}
	return Aside(func() (<-chan time.Time, error) {
		if wait := u.delay(ctx); wait > 0 {
			return u.streams.Clock.After(wait), nil
		}
		if u.rebuild {
			_, u.settings = u.streams.Directory.unitSettings.Get()
		}
		update, err := store.Read(ctx, u.streams.Store, u.next)
		u.current, u.rebuild = true, false
		if update == nil || err != nil {
			return nil, err
		}
		u.streams.unitBytes.Add(uint64(proto.Size(update)))
		return nil, stream.Send(&musterv1.AttachResponse{Units: update})
	})
}

// delay returns how long to wait before the units are read.
func (u *unitStream) delay(ctx context.Context) time.Duration {
	// One command can change every unit of a fleet, and each answers with a write.
	if u.feed.HasUnits() {
		if wait := u.paced.Wait(u.streams.Clock.Now()); wait > 0 {
			return wait
		}
	}
	// A superseded cluster may lack units that the agent has, or be removing some that it is to keep.
	ctx, cancel := context.WithTimeout(ctx, fenceWait)
	defer cancel()
	switch err := u.streams.Fence.Check(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, ctx.Err()):
		return time.Millisecond
	default:
		return supersededRecheck
	}
}

// next is never older than what the agent knows: the replica was brought up to
// date before the agent was let in, and it only moves forward.
func (u *unitStream) next(r store.Reader) (*musterv1.UnitsUpdate, error) {
	update, err := u.changes(r)
	if err != nil || !update.GetComplete() {
		return update, err
	}
	cluster, err := r.Cluster()
	update.Generation = cluster.Generation
	return update, err
}

func (u *unitStream) changes(r store.Reader) (*musterv1.UnitsUpdate, error) {
	if !u.rebuild {
		if update, enough, err := u.feed.NextData(r); enough || err != nil {
			return update, err
		}
	}
	units, err := r.UnitsOn(u.machine)
	if err != nil {
		return nil, err
	}
	if len(units) == 0 {
		return u.feed.Next(unitfeed.Model{}, nil, r)
	}
	shared, err := u.streams.shared.of(r, u.machine.Model)
	if err != nil {
		return nil, err
	}
	contexts, err := r.UnitContexts(units)
	if err != nil {
		return nil, err
	}
	return u.feed.Next(shared.forUnits, contexts, r)
}
