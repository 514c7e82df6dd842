package api

import (
	"context"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/clock"

	agentapi "github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/admission"
	"github.com/muster-ha/muster/internal/controller/execrelay"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/plugins"
)

// Attacher counts agents as attached to this controller.
type Attacher interface {
	Attach(ctx context.Context, claim presence.Claim) (presence.Admission, error)
	Attached() int
}

// AgentStreams holds one stream to each attached agent, which brings it its assignment and its units.
//
// A controller may hold 10,000, each on its own goroutine. So Attach does its deep
// work through Aside, and keeps little in its own frame.
type AgentStreams struct {
	Store     *store.Store
	Replica   *replica.Replica
	Presence  Attacher
	Directory *Directory
	Relay     *execrelay.Exchange
	Contact   *admission.LeaderContact
	Fence     Fence
	// Pacer paces the changes to assignments, and UnitPacer those to units, so that neither waits behind the other.
	Pacer, UnitPacer admission.UpdatePacer
	Clock            clock.Clock
	Logger           *slog.Logger

	shared    sharedAssignments
	unitBytes atomic.Uint64
}

func (s *AgentStreams) Attach(ctx context.Context, request *musterv1.AttachRequest, stream *connect.ServerStream[musterv1.AttachResponse]) error {
	agent := CallerOf(ctx).Identity
	watch, units := s.watchFor(agent.Machine, request.GetRunsUnits())
	defer watch.Close()
	lostContact := s.Contact.LostForAgent()
	var sent *musterv1.AttachResponse
	var attached attachment
	paced := s.Pacer.Stream()
	for {
		_, changed := s.Directory.agentSettings.Get()
		_, controllersChanged := s.Directory.addresses.Get()
		assignment, err := Aside(func() (*musterv1.AttachResponse, error) {
			return store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.AttachResponse, error) {
				return s.assignmentOf(r, agent, request.GetVersion())
			})
		})
		switch {
		case err != nil:
			return err
		case assignment.GetRemoved() && sent == nil && attaching(ctx).Refused:
			// A duplicate is told nothing, so it erases nothing.
			return duplicateError(agent.Machine.ID)
		case assignment.GetRemoved():
			if err := s.confirmRemoval(ctx, agent); err != nil {
				return err
			}
			return stream.Send(assignment)
		case sent == nil:
			if attached, err = Aside(func() (attachment, error) { return s.attachAgent(ctx, assignment, stream) }); err != nil {
				return err
			}
			defer attached.leave()
			if window := presence.ReturnWindow(s.Presence.Attached()); window > 0 {
				stream.ResponseHeader().Set(agentapi.HeaderReattachWithin, strconv.FormatInt(window.Milliseconds(), 10))
			}
		}
		var turn <-chan time.Time
		switch due, wait := paced.Next(s.Clock.Now(), sent, assignment); {
		case due:
			if err := stream.Send(assignment); err != nil {
				return err
			}
			sent = assignment
		case wait > 0:
			turn = s.Clock.After(wait)
		}
		unitsTurn, err := units.send(ctx, stream)
		if err != nil {
			return err
		}
		if assignment.GetController() != nil {
			changed = controllersChanged
		}
		select {
		case <-watch.Changed():
			units.noteChange(watch.OnlyRelationData())
		case <-units.settingsChanged():
			units.noteChange(false)
		case <-unitsTurn:
		case <-changed:
		case <-turn:
		case ticket := <-attached.tickets:
			if err := stream.Send(&musterv1.AttachResponse{Errand: ticket}); err != nil {
				return err
			}
		case <-attached.superseded:
			return apierror.New(apierror.Aborted, "another agent has attached as machine %s", agent.Machine.ID)
		case <-lostContact:
			return admission.ErrLostContact
		case <-ctx.Done():
			return nil
		}
	}
}

// Aside does deep work on another goroutine, and waits for it. A goroutine keeps
// most of the stack that it has ever grown, and each agent's stream has one.
func Aside[T any](work func() (T, error)) (result T, err error) {
	panicked := make(chan any)
	go func() {
		defer func() { panicked <- recover() }()
		result, err = work()
	}()
	if cause := <-panicked; cause != nil {
		// The HTTP server then ends only this call.
		panic(cause)
	}
	return result, err
}

const (
	removedMethod peer.Method[removedQuestion, bool] = "/muster.peer/Removed"

	confirmRemovalTimeout = 10 * time.Second
)

type removedQuestion struct {
	Claim      plugins.Claim `json:"claim"`
	Generation uint64        `json:"generation"`
}

// ServePeers tells other controllers whether this one's records show an agent as removed.
func (s *AgentStreams) ServePeers() (stop func()) {
	return peer.Serve(s.Replica.Peers(), removedMethod, func(ctx context.Context, _ domain.MemberID, question removedQuestion) (bool, error) {
		if err := s.Replica.Sync(ctx); err != nil {
			return false, err
		}
		return store.Read(ctx, s.Store, func(r store.Reader) (bool, error) {
			return AgentRemoved(r, pki.Identity{Claim: question.Claim, Generation: question.Generation})
		})
	})
}

// confirmRemoval fails unless a majority of the voters agree that an agent is removed.
// An agent that learns of its removal erases itself, and one replica is not enough
// for that: its rows may be wrong, and not yet have been compared with the others'.
func (s *AgentStreams) confirmRemoval(ctx context.Context, agent pki.Identity) error {
	ctx, cancel := context.WithTimeout(ctx, confirmRemovalTimeout)
	defer cancel()
	if !replica.MajorityAgrees(ctx, s.Replica, removedMethod, removedQuestion{Claim: agent.Claim, Generation: agent.Generation}) {
		return apierror.New(apierror.Unavailable, "this controller's records show the machine as removed, but a majority of the controllers has not confirmed that")
	}
	return nil
}
