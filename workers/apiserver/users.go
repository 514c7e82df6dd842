package apiserver

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/pki"
)

func init() {
	registerService(v1.NewUserServiceHandler, map[string]audience{
		v1.UserServiceListUsersProcedure:  readers,
		v1.UserServiceAddUserProcedure:    writers,
		v1.UserServiceResetUserProcedure:  writers,
		v1.UserServiceRemoveUserProcedure: writers,
		v1.UserServiceEnableUserProcedure: writers,
		v1.UserServiceRegisterProcedure:   invitees,
		v1.UserServiceResetAdminProcedure: controllerAgents,
	})
}

const (
	usualInvitation   = 24 * time.Hour
	longestInvitation = 30 * 24 * time.Hour
)

var accesses = map[musterv1.Access]domain.Access{
	musterv1.Access_ACCESS_READ:      domain.ReadOnly,
	musterv1.Access_ACCESS_SUPERUSER: domain.Superuser,
}

func (s *server) ListUsers(ctx context.Context, _ *musterv1.ListUsersRequest) (*musterv1.ListUsersResponse, error) {
	if err := s.readmit(ctx, readers); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.store, func(r store.Reader) (*musterv1.ListUsersResponse, error) {
		users, err := r.Users()
		response := &musterv1.ListUsersResponse{}
		for _, user := range users {
			invitation, err := r.Invitation(user.Name)
			if err != nil {
				return nil, err
			}
			described := describeUser(user)
			if invitation.Credential != "" && invitation.KeyDigest == "" {
				described.TokenExpires, described.TokenExpired = timestamppb.New(invitation.Expires), s.Clock.Now().After(invitation.Expires)
			}
			response.Users = append(response.Users, described)
		}
		return response, err
	})
}

func describeUser(user domain.User) *musterv1.User {
	described := &musterv1.User{Name: string(user.Name), Registered: len(user.Credentials) > 0, Suspended: user.Suspension != nil}
	for wire, access := range accesses {
		if access == user.Access {
			described.Access = wire
		}
	}
	return described
}

func (s *server) AddUser(ctx context.Context, request *musterv1.AddUserRequest) (*musterv1.AddUserResponse, error) {
	if err := s.readmit(ctx, writers); err != nil {
		return nil, err
	}
	access, known := accesses[request.GetAccess()]
	if !known {
		return nil, domain.NotValidf("the access must be ACCESS_READ or ACCESS_SUPERUSER")
	}
	invitation, err := s.invite(ctx, request.GetName(), request.GetValidFor(), func(i domain.Invitation) inviting { return store.AddUser{Invitation: i, Access: access} })
	return &musterv1.AddUserResponse{Invitation: invitation}, err
}

func (s *server) ResetUser(ctx context.Context, request *musterv1.ResetUserRequest) (*musterv1.ResetUserResponse, error) {
	if err := s.readmit(ctx, writers); err != nil {
		return nil, err
	}
	invitation, err := s.invite(ctx, request.GetName(), request.GetValidFor(), func(i domain.Invitation) inviting { return store.ResetUser{Invitation: i} })
	return &musterv1.ResetUserResponse{Invitation: invitation}, err
}

func (s *server) ResetAdmin(ctx context.Context, request *musterv1.ResetAdminRequest) (*musterv1.ResetAdminResponse, error) {
	root := callerOf(ctx)
	// As in readmit: the controller may have been removed since the call began.
	if err := s.admitController(ctx, root); err != nil {
		return nil, err
	}
	root.User = domain.RootOn(root.Machine.ID)
	ctx = context.WithValue(ctx, callerKey{}, root)
	invitation, err := s.invite(ctx, request.GetName(), nil, func(i domain.Invitation) inviting { return store.RescueAdmin{Invitation: i} })
	return &musterv1.ResetAdminResponse{Invitation: invitation}, err
}

type inviting = store.Command[domain.Invitation]

func (s *server) invite(ctx context.Context, name string, validFor *durationpb.Duration, command func(domain.Invitation) inviting) (*musterv1.Invitation, error) {
	user, err := domain.ParseUserName(name)
	if err != nil {
		return nil, err
	}
	lifetime := cmp.Or(validFor.AsDuration(), usualInvitation)
	if lifetime < 0 || lifetime > longestInvitation {
		return nil, domain.NotValidf("a token must last more than no time, and at most %.0fh", longestInvitation.Hours())
	}
	invitation, err := write(ctx, s, command(domain.Invitation{User: user, Credential: domain.NewCredentialID(), Expires: s.Clock.Now().Add(lifetime).UTC()}))
	if err != nil {
		return nil, err
	}
	ca, err := pki.ParseCertificate(s.CACert)
	if err != nil {
		return nil, err
	}
	return store.Read(ctx, s.store, func(r store.Reader) (*musterv1.Invitation, error) {
		controllers, err := r.Controllers()
		if err != nil {
			return nil, err
		}
		secrets, err := r.Secrets()
		return &musterv1.Invitation{
			ControllerName: controllers.Cluster.Name, ApiAddresses: controllers.APIAddresses(""), CaCertificate: ca.Raw,
			Secret: pki.InvitationSecret(secrets, invitation.User, invitation.Credential), Expires: timestamppb.New(invitation.Expires),
		}, err
	})
}

func (s *server) RemoveUser(ctx context.Context, request *musterv1.RemoveUserRequest) (*musterv1.RemoveUserResponse, error) {
	if err := s.readmit(ctx, writers); err != nil {
		return nil, err
	}
	user, err := domain.ParseUserName(request.GetName())
	if err != nil {
		return nil, err
	}
	removal, err := write(ctx, s, store.RemoveUser{User: user})
	if err != nil {
		return nil, err
	}
	keys, err := s.describeUserKeys(ctx, removal.Keys)
	return &musterv1.RemoveUserResponse{RemovedKeys: keys}, err
}

func (s *server) EnableUser(ctx context.Context, request *musterv1.EnableUserRequest) (*musterv1.EnableUserResponse, error) {
	if err := s.readmit(ctx, writers); err != nil {
		return nil, err
	}
	user, err := domain.ParseUserName(request.GetName())
	if err != nil {
		return nil, err
	}
	enabled, err := write(ctx, s, store.EnableUser{User: user})
	if err != nil {
		return nil, err
	}
	keys, err := s.describeUserKeys(ctx, enabled.Keys)
	return &musterv1.EnableUserResponse{WasSuspended: enabled.WasSuspended, AddedKeys: keys}, err
}

// spendInvitation writes nothing for a token that is no longer good, or whoever
// holds one could fill the audit log with refusals.
func (s *server) spendInvitation(ctx context.Context, invitee pki.Identity, key domain.Digest) error {
	invitation, err := s.invitationOf(ctx, invitee)
	if err != nil {
		return err
	}
	user, err := store.Read(ctx, s.store, func(r store.Reader) (domain.User, error) { return r.User(invitee.User) })
	if err == nil {
		err = user.CheckMayRegister()
	}
	if err != nil {
		return err
	}
	if spent, err := invitation.SpentOn(invitee.Credential, key); spent || err != nil {
		return err
	}
	// The key names the request, so that the caller cannot pass one key off as a repeat of another.
	origin := store.Origin{User: invitee.User, Request: domain.RequestID(string(invitee.Credential) + string(key))}
	_, err = store.DoFor(ctx, s.Replica, origin, store.RegisterUser{User: invitee.User, Credential: invitee.Credential, KeyDigest: key})
	return err
}

func (s *server) Register(ctx context.Context, request *musterv1.RegisterRequest) (*musterv1.RegisterResponse, error) {
	key, err := pki.RequestedKey(request.GetCertificateRequest())
	if err != nil {
		return nil, err
	}
	digest, err := pki.KeyDigest(key)
	if err != nil {
		return nil, invalid(err)
	}
	who := callerOf(ctx).Identity
	if err := s.spendInvitation(ctx, who, digest); err != nil {
		return nil, err
	}
	setting, err := s.setting(ctx, domain.ControllerModelName)
	if err != nil {
		return nil, err
	}
	who.Cluster = setting.Cluster.UUID
	return store.Read(ctx, s.store, func(r store.Reader) (*musterv1.RegisterResponse, error) {
		user, err := r.User(who.User)
		if err != nil {
			return nil, err
		}
		secrets, err := r.Secrets()
		if err != nil {
			return nil, err
		}
		certificate, err := pki.Issue(secrets, who, key, s.Clock.Now())
		return &musterv1.RegisterResponse{
			Certificate: certificate, User: describeUser(user),
			Cloud: string(setting.Cloud.Name), CloudType: setting.Cloud.Description.Type, Region: setting.Cloud.Spec.Region,
		}, err
	})
}
