package api

import (
	"cmp"
	"context"
	"time"

	"github.com/juju/clock"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/sshkeys"
	"github.com/muster-ha/muster/internal/pki"
)

// UserService manages users, and the invitations with which they register.
type UserService struct {
	Store    *store.Store
	Proposer store.Proposer
	Writer   *Writer
	Clock    clock.Clock
}

const (
	defaultInvitationLifetime = 24 * time.Hour
	maxInvitationLifetime     = 30 * 24 * time.Hour
)

var accesses = map[musterv1.Access]domain.Access{
	musterv1.Access_ACCESS_READ:      domain.ReadOnly,
	musterv1.Access_ACCESS_SUPERUSER: domain.Superuser,
	musterv1.Access_ACCESS_NONE:      domain.NoAccess,
}

var errUnknownAccess = domain.NotValidf("the access must be ACCESS_NONE, ACCESS_READ or ACCESS_SUPERUSER")

func (s *UserService) ListUsers(ctx context.Context, _ *musterv1.ListUsersRequest) (*musterv1.ListUsersResponse, error) {
	return store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.ListUsersResponse, error) {
		models, err := r.Models()
		if err != nil {
			return nil, err
		}
		users, err := r.Users()
		response, viewer := &musterv1.ListUsersResponse{}, CallerOf(ctx).Account()
		for _, user := range users {
			described := describeUser(user, viewer, models)
			if !viewer.Access.Includes(domain.ReadOnly) && viewer.Name != user.Name && len(described.GetGrants()) == 0 {
				continue
			}
			invitation, err := r.Invitation(user.Name)
			if err != nil {
				return nil, err
			}
			if invitation.Credential != "" && invitation.KeyDigest == "" {
				described.TokenExpires, described.TokenExpired = timestamppb.New(invitation.Expires), s.Clock.Now().After(invitation.Expires)
			}
			response.Users = append(response.Users, described)
		}
		return response, err
	})
}

func describeUser(user, viewer domain.User, models []domain.Model) *musterv1.User {
	return &musterv1.User{
		Name: string(user.Name), Registered: len(user.Credentials) > 0, Suspended: user.Suspension != nil,
		Access: wireOf(accesses, user.Access), Grants: describeGrants(user, viewer, models),
	}
}

func (s *UserService) AddUser(ctx context.Context, request *musterv1.AddUserRequest) (*musterv1.AddUserResponse, error) {
	access, known := accesses[request.GetAccess()]
	if !known {
		return nil, errUnknownAccess
	}
	hasGrants, err := store.Read(ctx, s.Store, func(r store.Reader) (bool, error) { return r.HasFormat(2) })
	if err != nil {
		return nil, err
	}
	if access == domain.NoAccess && !hasGrants {
		return nil, domain.Conflictf(`release 0.1.0 would let such a user read everything; first run, or let finish: muster upgrade-controller`)
	}
	invitation, err := s.invite(ctx, request.GetName(), request.GetValidFor(), func(i domain.Invitation) inviting { return store.AddUser{Invitation: i, Access: access} })
	return &musterv1.AddUserResponse{Invitation: invitation}, err
}

func (s *UserService) ResetUser(ctx context.Context, request *musterv1.ResetUserRequest) (*musterv1.ResetUserResponse, error) {
	invitation, err := s.invite(ctx, request.GetName(), request.GetValidFor(), func(i domain.Invitation) inviting { return store.ResetUser{Invitation: i} })
	return &musterv1.ResetUserResponse{Invitation: invitation}, err
}

func (s *UserService) ResetAdmin(ctx context.Context, request *musterv1.ResetAdminRequest) (*musterv1.ResetAdminResponse, error) {
	root := CallerOf(ctx)
	root.User = domain.RootOn(root.Machine.ID)
	ctx = WithCaller(ctx, root)
	invitation, err := s.invite(ctx, request.GetName(), nil, func(i domain.Invitation) inviting { return store.RescueAdmin{Invitation: i} })
	return &musterv1.ResetAdminResponse{Invitation: invitation}, err
}

type inviting = store.Command[domain.Invitation]

func (s *UserService) invite(ctx context.Context, name string, validFor *durationpb.Duration, command func(domain.Invitation) inviting) (*musterv1.Invitation, error) {
	user, err := domain.ParseUserName(name)
	if err != nil {
		return nil, err
	}
	lifetime := cmp.Or(validFor.AsDuration(), defaultInvitationLifetime)
	if lifetime < 0 || lifetime > maxInvitationLifetime {
		return nil, domain.NotValidf("a token's lifetime must be positive, and at most %.0fh", maxInvitationLifetime.Hours())
	}
	invitation, err := write(ctx, s.Writer, command(domain.Invitation{User: user, Credential: domain.NewCredentialID(), Expires: s.Clock.Now().Add(lifetime).UTC()}))
	if err != nil {
		return nil, err
	}
	return store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.Invitation, error) {
		controllers, err := r.Controllers()
		if err != nil {
			return nil, err
		}
		secrets, err := r.Secrets()
		if err != nil {
			return nil, err
		}
		secret := pki.InvitationSecret(secrets, invitation.User, invitation.Credential)
		invited, err := pki.NewInvitation(secrets, controllers.Cluster.Name, controllers.APIAddresses(""), secret)
		if err == nil {
			invited.Expires = timestamppb.New(invitation.Expires)
		}
		return invited, err
	})
}

func (s *UserService) RemoveUser(ctx context.Context, request *musterv1.RemoveUserRequest) (*musterv1.RemoveUserResponse, error) {
	user, err := domain.ParseUserName(request.GetName())
	if err != nil {
		return nil, err
	}
	removal, err := write(ctx, s.Writer, store.RemoveUser{User: user})
	if err != nil {
		return nil, err
	}
	keys, err := s.describeUserKeys(ctx, removal.Keys)
	return &musterv1.RemoveUserResponse{RemovedKeys: keys}, err
}

func (s *UserService) EnableUser(ctx context.Context, request *musterv1.EnableUserRequest) (*musterv1.EnableUserResponse, error) {
	user, err := domain.ParseUserName(request.GetName())
	if err != nil {
		return nil, err
	}
	enabled, err := write(ctx, s.Writer, store.EnableUser{User: user})
	if err != nil {
		return nil, err
	}
	keys, err := s.describeUserKeys(ctx, enabled.Keys)
	return &musterv1.EnableUserResponse{WasSuspended: enabled.WasSuspended, AddedKeys: keys}, err
}

// describeUserKeys names the model of each key.
func (s *UserService) describeUserKeys(ctx context.Context, keys []domain.UserKey) ([]*musterv1.UserSSHKey, error) {
	names, err := store.Read(ctx, s.Store, modelNames)
	if err != nil {
		return nil, err
	}
	var described []*musterv1.UserSSHKey
	for _, of := range keys {
		for _, key := range sshkeys.List(of.Line) {
			described = append(described, &musterv1.UserSSHKey{
				Model: cmp.Or(names[of.Model], string(of.Model)), Fingerprint: key.Fingerprint, Comment: key.Comment,
			})
		}
	}
	return described, nil
}

// spendInvitation writes nothing for a token that is no longer good, or whoever
// holds one could fill the audit log with refusals.
func (s *UserService) spendInvitation(ctx context.Context, invitee pki.Identity, key domain.Digest) error {
	invitation, err := CheckInvitation(ctx, s.Store, s.Clock.Now(), invitee)
	if err != nil {
		return err
	}
	user, err := store.Read(ctx, s.Store, func(r store.Reader) (domain.User, error) { return r.User(invitee.User) })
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
	_, err = store.DoFor(ctx, s.Proposer, origin, store.RegisterUser{User: invitee.User, Credential: invitee.Credential, KeyDigest: key})
	return err
}

func (s *UserService) Register(ctx context.Context, request *musterv1.RegisterRequest) (*musterv1.RegisterResponse, error) {
	key, digest, err := pki.RequestedKey(request.GetCertificateRequest())
	if err != nil {
		return nil, err
	}
	who := CallerOf(ctx).Identity
	if err := s.spendInvitation(ctx, who, digest); err != nil {
		return nil, err
	}
	setting, err := findModel(ctx, s.Store, domain.ControllerModelName)
	if err != nil {
		return nil, err
	}
	who.Cluster = setting.Cluster.UUID
	return store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.RegisterResponse, error) {
		user, err := r.User(who.User)
		if err != nil {
			return nil, err
		}
		secrets, err := r.Secrets()
		if err != nil {
			return nil, err
		}
		models, err := r.Models()
		if err != nil {
			return nil, err
		}
		certificate, err := pki.Issue(secrets.Newest(), who, key, s.Clock.Now())
		return &musterv1.RegisterResponse{
			Certificate: certificate, User: describeUser(user, user, models),
			Cloud: string(setting.Cloud.Name), CloudType: setting.Cloud.Description.Type, Region: setting.Cloud.Spec.Region,
		}, err
	})
}
