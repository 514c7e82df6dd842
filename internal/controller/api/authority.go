package api

import (
	"context"
	"fmt"
	"slices"

	"github.com/juju/clock"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

// AuthorityService replaces the CA, and lets back in the machines that were left behind.
type AuthorityService struct {
	Store    *store.Store
	Proposer SyncProposer
	Writer   *Writer
	Presence presence.Reader
	Clock    clock.Clock
}

func (s *AuthorityService) RotateCA(ctx context.Context, request *musterv1.RotateCARequest) (*musterv1.RotateCAResponse, error) {
	who := CallerOf(ctx)
	if request.GetDryRun() {
		return s.plan(ctx, request.GetForce())
	}
	cluster, err := store.Read(ctx, s.Store, store.Reader.Cluster)
	if err != nil {
		return nil, err
	}
	command := store.RotateCA{Follows: domain.AuthorityID(request.GetFollows()), Force: request.GetForce(), Admin: who.Holder()}
	if command.Key, err = pki.KeyDigest(who.Key); err != nil {
		return nil, err
	}
	if command.Follows == "" {
		if command.Next, err = pki.NewAuthority(cluster.UUID, s.Clock.Now()); err != nil {
			return nil, err
		}
	}
	order, err := write(ctx, s.Writer, command)
	return &musterv1.RotateCAResponse{Began: order.Began}, err
}

func (s *AuthorityService) plan(ctx context.Context, force bool) (*musterv1.RotateCAResponse, error) {
	plan, err := store.Read(ctx, s.Store, func(r store.Reader) (store.RotationPlan, error) { return r.PlanRotation(CallerOf(ctx).Holder().ID()) })
	if err == nil {
		err = plan.Check(force)
	}
	if err != nil {
		return nil, err
	}
	response := &musterv1.RotateCAResponse{}
	for _, invitation := range plan.Invitations {
		if invitation.Expires.After(s.Clock.Now()) {
			response.InvitedUsers = append(response.InvitedUsers, string(invitation.User))
		}
	}
	if response.Moving, err = s.describe(ctx, plan.Moving); err != nil {
		return nil, err
	}
	response.LeftBehind, err = s.describe(ctx, slices.Concat(plan.Unproven, plan.Stranded))
	return response, err
}

var rotationPhases = map[domain.RotationPhase]musterv1.RotationPhase{
	domain.RotationTrusting:  musterv1.RotationPhase_ROTATION_PHASE_TRUSTING,
	domain.RotationSwitching: musterv1.RotationPhase_ROTATION_PHASE_SWITCHING,
	domain.RotationFinished:  musterv1.RotationPhase_ROTATION_PHASE_FINISHED,
}

func (s *AuthorityService) GetRotation(ctx context.Context, _ *musterv1.GetRotationRequest) (*musterv1.GetRotationResponse, error) {
	progress, err := store.Read(ctx, s.Store, store.Reader.RotationProgress)
	if err != nil || progress.Phase == "" {
		return &musterv1.GetRotationResponse{}, err
	}
	response := &musterv1.GetRotationResponse{
		Id: string(progress.To), Phase: rotationPhases[progress.Phase], Forced: progress.ForcedBy != "", Began: timestamppb.New(progress.Began),
	}
	if !progress.UnderWay() {
		response.Ended = timestamppb.New(progress.Ended)
	}
	if response.Awaited, err = s.describe(ctx, progress.Awaited); err != nil {
		return nil, err
	}
	response.LeftBehind, err = s.describe(ctx, progress.Left)
	return response, err
}

func (s *AuthorityService) describe(ctx context.Context, holders []domain.NamedHolder) (described []*musterv1.CertificateHolder, err error) {
	snapshots := map[domain.ModelUUID]presence.Snapshot{}
	for _, holder := range holders {
		model := holder.Machine.Model
		if _, asked := snapshots[model]; !asked && holder.Started {
			if snapshots[model], err = s.Presence.Snapshot(ctx, model, nil); err != nil {
				return nil, err
			}
		}
		one := &musterv1.CertificateHolder{
			User: string(holder.User), Model: holder.Model, Machine: string(holder.Machine.ID), Controller: holder.Member != "",
			Down: holder.Started && snapshots[model].Of(holder.Machine.ID).Down(), Pending: !holder.IsUser() && !holder.Started,
		}
		if holder.State == domain.HolderLeft {
			one.WayBack = holder.WayBack()
		}
		described = append(described, one)
	}
	return described, nil
}

func (s *AuthorityService) ReadmitMachine(ctx context.Context, request *musterv1.ReadmitMachineRequest) (*musterv1.ReadmitMachineResponse, error) {
	info, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	id, err := domain.ParseMachineID(request.GetMachine())
	if err != nil {
		return nil, err
	}
	invitation, err := store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.Invitation, error) {
		if able, err := r.HasFormat(2); err != nil {
			return nil, err
		} else if !able {
			return nil, domain.Conflictf(`no machine can rejoin until "muster upgrade-controller" has finished`)
		}
		machine, err := r.Machine(domain.MachineKey{Model: info.Model.UUID, ID: id})
		if err != nil {
			return nil, err
		}
		if !machine.Started() || machine.Life == domain.Dead {
			return nil, domain.Conflictf("machine %s has no agent that could rejoin: it has yet to start, or has been removed", id)
		}
		controllers, err := r.Controllers()
		if err != nil {
			return nil, err
		}
		secrets, err := r.Secrets()
		if err != nil {
			return nil, err
		}
		return pki.NewInvitation(secrets, controllers.Cluster.Name, controllers.AgentAddresses(), pki.RejoinToken(secrets, machine.Claim))
	})
	if err != nil {
		return nil, err
	}
	if err := s.Writer.audit(ctx, store.AuditAction{Action: "readmit-machine", Model: info.Model.UUID, Machines: []domain.MachineID{id}}); err != nil {
		return nil, err
	}
	return &musterv1.ReadmitMachineResponse{Invitation: invitation}, nil
}

func (s *AuthorityService) ConfirmMachine(ctx context.Context, request *musterv1.ConfirmMachineRequest) (*musterv1.ConfirmMachineResponse, error) {
	return &musterv1.ConfirmMachineResponse{}, s.confirm(ctx, request.GetSaved(), request.GetController())
}

func (s *AuthorityService) ConfirmUser(ctx context.Context, request *musterv1.ConfirmUserRequest) (*musterv1.ConfirmUserResponse, error) {
	return &musterv1.ConfirmUserResponse{}, s.confirm(ctx, request.GetSaved(), false)
}

// confirm takes the caller's word, since its connection may be older than its certificate,
// and a lie shuts out only the liar. It writes nothing unless the rotation is waiting to hear.
func (s *AuthorityService) confirm(ctx context.Context, saved *musterv1.SavedAuthority, controller bool) error {
	command := store.ConfirmAuthority{
		Holder: CallerOf(ctx).Holder().ID(), Trusts: domain.AuthorityID(saved.GetTrusts()), Issuer: domain.AuthorityID(saved.GetIssuer()), Controller: controller,
	}
	if err := s.Proposer.Sync(ctx); err != nil {
		return err
	}
	news, err := store.Read(ctx, s.Store, func(r store.Reader) (bool, error) {
		rotation, err := r.Rotation()
		if err != nil || !rotation.IsSatisfiedBy(command.Trusts, command.Issuer, controller) {
			return false, err
		}
		state, err := r.HolderState(command.Holder)
		return state.Unconfirmed(), err
	})
	if news && err == nil {
		_, err = store.Do(ctx, s.Proposer, command)
	}
	return err
}

// authorityAssignment returns what an agent is told of the CAs. That is nothing until the first rotation.
func authorityAssignment(r store.Reader, shared *sharedAssignment, agent pki.Identity) (*musterv1.AuthorityAssignment, error) {
	if shared.rotation.Phase == "" {
		return nil, nil
	}
	state, err := r.HolderState(agent.Holder().ID())
	return &musterv1.AuthorityAssignment{
		CaCertificates: shared.trusted, Issuer: string(shared.rotation.Issuer(false)), ControllerIssuer: string(shared.rotation.Issuer(true)),
		Confirm: state.Unconfirmed(),
	}, err
}

// authorityHeader returns the value of the header that has clients move. It includes the
// generation, since a restored cluster may not know that a client has confirmed.
func authorityHeader(rotation domain.CARotation, cluster domain.Cluster) string {
	switch {
	case rotation.Phase == "":
		return ""
	case rotation.UnderWay():
		return fmt.Sprintf("%s/%d/rotating", rotation.To, cluster.Generation)
	}
	return fmt.Sprintf("%s/%d", rotation.To, cluster.Generation)
}

// recordKey records the key of a caller who got their first certificate without a token, so that a rotation can move them.
func (s *CertificateService) recordKey(ctx context.Context, who Caller) error {
	unknown, err := store.Read(ctx, s.Store, func(r store.Reader) (bool, error) {
		if able, err := r.HasFormat(2); err != nil || !able {
			return false, err
		}
		key, err := r.KeyOf(who.Holder())
		return key == "", err
	})
	if err != nil || !unknown {
		return err
	}
	key, err := pki.KeyDigest(who.Key)
	if err == nil {
		_, err = store.Do(ctx, s.Replica, store.RecordKey{Holder: who.Holder(), Key: key})
	}
	return err
}

// signerFor returns the secrets with which to issue the caller a certificate. It judges
// their present one again, in the same view: a rotation may have begun since the call did.
func signerFor(r store.Reader, who Caller, member domain.MemberID) (domain.Secrets, error) {
	if who.Certificate != nil {
		if err := r.CheckIssuer(who.Certificate); err != nil {
			return domain.Secrets{}, err
		}
	}
	return r.Signer(member)
}
