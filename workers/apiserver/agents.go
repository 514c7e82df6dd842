package apiserver

import (
	"context"
	"crypto"
	"net/http"
	"os"
	"slices"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/config"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/pki"
	"github.com/muster-ha/muster/internal/replica"
	"github.com/muster-ha/muster/internal/store"
)

// maxReportedLength bounds the text that an agent can have stored.
const maxReportedLength = 255

func (s *server) Join(ctx context.Context, request *musterv1.JoinRequest) (*musterv1.JoinResponse, error) {
	key, err := pki.RequestedKey(request.GetCertificateRequest())
	if err != nil {
		return nil, err
	}
	digest, err := pki.KeyDigest(key)
	if err != nil {
		return nil, invalid(err)
	}
	if _, err := store.Do(ctx, s.Replica, store.Join{Claim: callerOf(ctx).Claim, KeyDigest: digest}); err != nil {
		return nil, err
	}
	certificate, err := s.issue(ctx, key, "")
	return &musterv1.JoinResponse{Certificate: certificate}, err
}

func (s *server) Renew(ctx context.Context, request *musterv1.RenewRequest) (*musterv1.RenewResponse, error) {
	var member domain.MemberID
	if request.GetMember() != "" {
		var err error
		if member, err = domain.ParseMemberID(request.GetMember()); err != nil {
			return nil, err
		}
		if _, err := store.Do(ctx, s.Replica, store.Enlist{Claim: callerOf(ctx).Claim, Member: member}); err != nil {
			return nil, err
		}
	} else if err := s.Replica.Sync(ctx); err != nil {
		return nil, err
	}
	certificate, err := s.issue(ctx, callerOf(ctx).key, member)
	return &musterv1.RenewResponse{Certificate: certificate}, err
}

// issue certifies a key as the calling machine's.
func (s *server) issue(ctx context.Context, key crypto.PublicKey, member domain.MemberID) (string, error) {
	return store.Read(ctx, s.store, func(r store.Reader) (string, error) {
		machine, attempt, err := r.Holder(callerOf(ctx).Claim)
		if err != nil {
			return "", err
		}
		cluster, err := r.Cluster()
		if err != nil {
			return "", err
		}
		secrets, err := r.Secrets()
		if err != nil {
			return "", err
		}
		identity := pki.Identity{Cluster: cluster.UUID, Generation: cluster.Generation, Machine: machine.Key, Claim: attempt.Claim, Member: member}
		return pki.Issue(secrets, identity, key, s.Clock.Now())
	})
}

func (s *server) ReportStarted(ctx context.Context, request *musterv1.ReportStartedRequest) (*musterv1.ReportStartedResponse, error) {
	agent := domain.Agent{Version: request.GetVersion(), Hostname: request.GetHostname()}
	if agent.Version == "" || max(len(agent.Version), len(agent.Hostname)) > maxReportedLength {
		return nil, domain.Invalidf("a version is needed, and neither it nor the hostname may be longer than %d bytes", maxReportedLength)
	}
	_, err := store.Do(ctx, s.Replica, store.ReportStarted{Claim: callerOf(ctx).Claim, Agent: agent})
	return &musterv1.ReportStartedResponse{}, err
}

func (s *server) MarkDead(ctx context.Context, _ *musterv1.MarkDeadRequest) (*musterv1.MarkDeadResponse, error) {
	_, err := store.Do(ctx, s.Replica, store.MarkDead{Claim: callerOf(ctx).Claim})
	return &musterv1.MarkDeadResponse{}, err
}

func (s *server) Attach(ctx context.Context, _ *musterv1.AttachRequest, stream *connect.ServerStream[musterv1.AttachResponse]) error {
	agent := callerOf(ctx).Identity
	watch := s.store.Watch(store.Machine(agent.Machine))
	defer watch.Close()
	_, lostTouch := s.lostTouch.Get()
	var sent *musterv1.AttachResponse
	for {
		_, news := s.agentNews.Get()
		_, controllerNews := s.directory.Get()
		assignment, err := store.Read(ctx, s.store, func(r store.Reader) (*musterv1.AttachResponse, error) { return assignmentOf(r, agent) })
		switch {
		case err != nil:
			return s.apiError(err)
		case assignment.GetRemoved():
			return stream.Send(assignment)
		case sent == nil:
			defer s.Presence.Attach(ctx, agent.Machine)()
		}
		if !proto.Equal(assignment, sent) {
			if err := stream.Send(assignment); err != nil {
				return err
			}
			sent = assignment
		}
		if assignment.GetController() != nil {
			news = controllerNews
		}
		select {
		case <-watch.Changed():
		case <-news:
		case <-lostTouch:
			return errLostTouch()
		case <-ctx.Done():
			return nil
		}
	}
}

func assignmentOf(r store.Reader, agent pki.Identity) (*musterv1.AttachResponse, error) {
	if removed, err := agentRemoved(r, agent); removed || err != nil {
		return &musterv1.AttachResponse{Removed: removed}, err
	}
	machine, err := r.Machine(agent.Machine)
	if err != nil {
		return nil, err
	}
	model, err := r.Model(machine.Key.Model)
	if err != nil {
		return nil, err
	}
	controllers, err := r.Controllers()
	if err != nil {
		return nil, err
	}
	assignment := &musterv1.AttachResponse{
		Life:          lives[machine.Life],
		ApiAddresses:  controllers.AgentAddresses(),
		Generation:    controllers.Cluster.Generation,
		LoggingConfig: config.ModelOf(model.EffectiveConfig(controllers.Cluster)).LoggingConfig,
	}
	if machine.Started() {
		assignment.ReportedVersion = machine.Agent.Version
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

// serveBinary gives a joining machine the agent, and an agent any binary.
func (s *server) serveBinary(w http.ResponseWriter, request *http.Request) {
	digest := domain.Digest(request.PathValue("digest"))
	joining := callerOf(request.Context()).joining
	offered := func(r store.Reader) (bool, error) {
		binaries, err := r.Binaries()
		return slices.ContainsFunc(binaries, func(b domain.Binary) bool {
			return b.SHA256 == digest && (b.Name == domain.AgentBinary || !joining)
		}), err
	}
	err := s.Replica.Sync(request.Context())
	known := false
	if err == nil {
		known, err = store.Read(request.Context(), s.store, offered)
	}
	if err == nil && !known {
		err = domain.NotFoundf("no such binary")
	}
	if err != nil {
		s.refuse(w, request, err)
		return
	}
	file, err := os.Open(s.Blobs.Path(digest))
	if err != nil {
		// This controller has yet to fetch it, and another has it.
		s.refuse(w, request, replica.ErrNotReady)
		return
	}
	defer func() { _ = file.Close() }()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, request, "", time.Time{}, file)
}
