package apiserver

import (
	"context"
	"strconv"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

// maxReportedLength bounds the text that an agent can have stored.
const maxReportedLength = 255

func (s *server) ReportStarted(ctx context.Context, request *musterv1.ReportStartedRequest) (*musterv1.ReportStartedResponse, error) {
	agent := domain.Agent{Version: request.GetVersion(), Hostname: request.GetHostname()}
	if agent.Version == "" || max(len(agent.Version), len(agent.Hostname), len(request.GetBase())) > maxReportedLength {
		return nil, domain.NotValidf("a version is needed, and no field may be longer than %d bytes", maxReportedLength)
	}
	// An oddly named system is no reason to keep a machine from starting.
	if base, err := constraints.ParseBase(request.GetBase()); err == nil {
		agent.Base = base
	}
	_, err := store.Do(ctx, s.Replica, store.ReportStarted{Claim: callerOf(ctx).Claim, Agent: agent})
	return &musterv1.ReportStartedResponse{}, err
}

func (s *server) MarkDead(ctx context.Context, _ *musterv1.MarkDeadRequest) (*musterv1.MarkDeadResponse, error) {
	_, err := store.Do(ctx, s.Replica, store.MarkDead{Claim: callerOf(ctx).Claim})
	return &musterv1.MarkDeadResponse{}, err
}

func (s *server) Attach(ctx context.Context, request *musterv1.AttachRequest, stream *connect.ServerStream[musterv1.AttachResponse]) error {
	agent := callerOf(ctx).Identity
	watch := s.store.Watch(store.Machine(agent.Machine))
	defer watch.Close()
	lostTouch := s.touch.lostForAgent()
	var sent *musterv1.AttachResponse
	var attached attachment
	place := place{queue: s.newsQueue}
	for {
		_, news := s.agentNews.Get()
		_, controllerNews := s.directory.Get()
		assignment, err := aside(func() (*musterv1.AttachResponse, error) {
			return store.Read(ctx, s.store, func(r store.Reader) (*musterv1.AttachResponse, error) {
				return s.assignmentOf(r, agent, request.GetVersion())
			})
		})
		switch {
		case err != nil:
			return s.apiError(err)
		case assignment.GetRemoved() && sent == nil && attaching(ctx).Refused:
			// A duplicate is told nothing, so it erases nothing.
			return errDuplicate(agent.Machine.ID)
		case assignment.GetRemoved():
			if err := s.confirmRemoval(ctx, agent); err != nil {
				return err
			}
			return stream.Send(assignment)
		case sent == nil:
			if attached, err = aside(func() (attachment, error) { return s.attachAgent(ctx, assignment, stream) }); err != nil {
				return err
			}
			defer attached.leave()
			if window := presence.ReturnWindow(s.Presence.Attached()); window > 0 {
				stream.ResponseHeader().Set(api.HeaderReattachWithin, strconv.FormatInt(window.Milliseconds(), 10))
			}
		}
		var turn <-chan time.Time
		switch due, wait := place.next(s.Clock.Now(), sent, assignment); {
		case due:
			if err := stream.Send(assignment); err != nil {
				return err
			}
			sent = assignment
		case wait > 0:
			turn = s.Clock.After(wait)
		}
		if assignment.GetController() != nil {
			news = controllerNews
		}
		select {
		case <-watch.Changed():
		case <-news:
		case <-turn:
		case ticket := <-attached.tickets:
			if err := stream.Send(&musterv1.AttachResponse{Errand: ticket}); err != nil {
				return err
			}
		case <-attached.superseded:
			return errSuperseded(agent.Machine.ID)
		case <-lostTouch:
			return errLostTouch()
		case <-ctx.Done():
			return nil
		}
	}
}

// machineOf returns an agent's machine, unless that has been removed. For nearly
// every agent it takes one statement.
func machineOf(r store.Reader, agent pki.Identity) (machine domain.Machine, removed bool, err error) {
	if found, err := r.MachineInGoodStanding(agent.Claim, agent.Generation); err != nil {
		return machine, false, err
	} else if found != nil {
		return *found, false, nil
	}
	if removed, err = agentRemoved(r, agent); !removed && err == nil {
		machine, err = r.Machine(agent.Machine)
	}
	return machine, removed, err
}

func (s *server) assignmentOf(r store.Reader, agent pki.Identity, runs string) (*musterv1.AttachResponse, error) {
	machine, removed, err := machineOf(r, agent)
	if removed || err != nil {
		return &musterv1.AttachResponse{Removed: removed}, err
	}
	shared, err := s.briefings.of(r, machine.Key.Model)
	if err != nil {
		return nil, err
	}
	controllers := shared.controllers
	assignment := &musterv1.AttachResponse{
		Life:                 lives[machine.Life],
		ApiAddresses:         shared.addresses,
		CertificateLifetime:  durationpb.New(shared.certificateLifetime),
		Generation:           controllers.Cluster.Generation,
		LoggingConfig:        shared.loggingConfig,
		AuthorizedKeysDigest: shared.keysDigest,
	}
	if machine.Held {
		// The agent hears of a removal when it may go on.
		assignment.Life = lives[domain.Alive]
	}
	if machine.Started() {
		assignment.ReportedVersion = machine.Agent.Version
	}
	if assignment.HostsContainers, err = r.HostsContainers(machine.Key); err != nil {
		return nil, err
	}
	if assignment.Upgrade, err = upgradeFor(r, controllers.Cluster, shared.model, machine); err != nil {
		return nil, err
	}
	if assignment.GetLife() == lives[domain.Alive] && wouldEraseItsState(controllers.Cluster, agent, runs) {
		return withRoleUndecided(assignment), nil
	}
	if machine.Controller == nil {
		return assignment, nil
	}
	binaries, err := r.Binaries()
	assignment.Controller = controllerAssignment(controllers, machine.Key.ID, binaries)
	return assignment, err
}

func controllerAssignment(controllers domain.Controllers, id domain.MachineID, binaries []domain.Binary) *musterv1.ControllerAssignment {
	self, _ := controllers.ByID(id)
	role := &musterv1.ControllerAssignment{
		Member:          string(self.Member()),
		ListenAddresses: controllers.ListenAddresses(self, ""),
		ElectionTimeout: durationpb.New(controllers.Cluster.Settings().ElectionTimeout),
		Peers:           map[string]string{},
	}
	for _, machine := range controllers.Machines {
		address, known := controllers.PeerAddress(machine)
		switch {
		case known && machine.Key.ID == id:
			role.PeerAddress = address.String()
		case known && machine.Member() != "":
			role.Peers[string(machine.Member())] = address.String()
		}
	}
	for _, binary := range binaries {
		role.Binaries = append(role.Binaries, string(binary.SHA256))
	}
	return role
}
