package api

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// MaxSecretRequest bounds a request that carries a secret's content. It has room for the largest, in JSON.
const MaxSecretRequest = 2 << 20

// SecretService shows users every secret of a model, and changes those that users own.
type SecretService struct {
	Store  *store.Store
	Writer *Writer
}

func (s *SecretService) ListSecrets(ctx context.Context, request *musterv1.ListSecretsRequest) (*musterv1.ListSecretsResponse, error) {
	describe := func(secret domain.Secret) *musterv1.Secret { return describeSecret(secret, request.GetAllRevisions()) }
	return store.Read(ctx, s.Store, func(r store.Reader) (*musterv1.ListSecretsResponse, error) {
		model, err := r.FindModel(request.GetModel())
		if err != nil {
			return nil, err
		}
		if request.GetSecret() == "" {
			secrets, err := r.ModelSecrets(model.UUID)
			return &musterv1.ListSecretsResponse{Secrets: lists.Map(secrets, describe)}, err
		}
		secret, err := r.FindSecret(model.UUID, request.GetSecret())
		if err != nil {
			return nil, err
		}
		described := describe(secret)
		described.Access, err = readSecretAccess(r, secret.Key)
		return &musterv1.ListSecretsResponse{Secrets: []*musterv1.Secret{described}}, err
	})
}

func describeSecret(secret domain.Secret, allRevisions bool) *musterv1.Secret {
	stamp := func(at time.Time) *timestamppb.Timestamp {
		if at.IsZero() {
			return nil
		}
		return timestamppb.New(at)
	}
	if !allRevisions {
		secret.Revisions = []domain.SecretRevision{secret.Latest()}
	}
	return &musterv1.Secret{
		Id: string(secret.Key.ID), Owner: string(secret.Owner), Label: secret.Label, Description: secret.Description,
		Created: stamp(secret.Created), Updated: stamp(secret.Updated), Rotation: string(secret.Rotate), Rotates: stamp(secret.Rotates), AutoPrune: secret.AutoPrune,
		Revisions: lists.Map(secret.Revisions, func(r domain.SecretRevision) *musterv1.SecretRevision {
			return &musterv1.SecretRevision{Number: int64(r.Number), Created: stamp(r.Created), Updated: stamp(r.Updated), Expires: stamp(r.Expires)}
		}),
	}
}

// readSecretAccess names each grant's party and scope by Juju's tags.
func readSecretAccess(r store.Reader, key domain.SecretKey) (access []*musterv1.SecretAccess, _ error) {
	grants, err := r.SecretGrants(key)
	for _, grant := range grants {
		one := &musterv1.SecretAccess{Target: "application-" + string(grant.To), Scope: "model-" + string(key.Model)}
		if unit, isUnit := grant.To.Unit(); isUnit {
			one.Target = unit.Tag()
		}
		if grant.Relation != nil {
			relation, err := r.Relation(domain.RelationKey{Model: key.Model, ID: *grant.Relation})
			if err != nil {
				return nil, err
			}
			ends := lists.Map(relation.Ends, func(end domain.RelationEnd) string { return string(end.Application) + "." + end.Name })
			slices.Reverse(ends)
			one.Scope = "relation-" + strings.Join(ends, "#")
		}
		access = append(access, one)
	}
	return access, err
}

func (s *SecretService) RevealSecret(ctx context.Context, request *musterv1.RevealSecretRequest) (*musterv1.RevealSecretResponse, error) {
	var secret domain.Secret
	revision := int(request.GetRevision())
	content, err := store.Read(ctx, s.Store, func(r store.Reader) (domain.SecretContent, error) {
		model, err := r.FindModel(request.GetModel())
		if err != nil {
			return nil, err
		}
		if secret, err = r.FindSecret(model.UUID, request.GetSecret()); err != nil {
			return nil, err
		}
		if revision == 0 {
			revision = secret.Latest().Number
		}
		return r.SecretContent(secret.Key, revision)
	})
	if err != nil {
		return nil, err
	}
	action := store.AuditAction{Action: "reveal-secret", Model: secret.Key.Model, Details: map[string]string{"id": string(secret.Key.ID), "revision": strconv.Itoa(revision)}}
	if secret.Label != "" {
		action.Details["secret"] = secret.Label
	}
	if secret.Owner != domain.ModelUsers {
		action.Applications = []domain.ApplicationName{secret.Owner.Application()}
	}
	if err := s.Writer.audit(ctx, action); err != nil {
		return nil, err
	}
	return &musterv1.RevealSecretResponse{Content: content}, nil
}

// modelFor finds a request's model, and keeps an edit that no secret could take out of raft's log.
func (s *SecretService) modelFor(ctx context.Context, name string, edit domain.SecretEdit) (domain.ModelUUID, error) {
	if err := edit.Check(); err != nil {
		return "", err
	}
	setting, err := findModel(ctx, s.Store, name)
	return setting.Model.UUID, err
}

func (s *SecretService) AddSecret(ctx context.Context, request *musterv1.AddSecretRequest) (*musterv1.AddSecretResponse, error) {
	command := store.AddSecret{Name: request.GetName(), Description: request.GetDescription(), Content: request.GetContent()}
	model, err := s.modelFor(ctx, request.GetModel(), domain.SecretEdit{Content: command.Content, Label: &command.Name, Description: &command.Description})
	if err != nil {
		return nil, err
	}
	command.Key = domain.SecretKey{Model: model, ID: domain.NewSecretID()}
	id, err := write(ctx, s.Writer, command)
	return &musterv1.AddSecretResponse{Id: string(id)}, err
}

func (s *SecretService) UpdateSecret(ctx context.Context, request *musterv1.UpdateSecretRequest) (*musterv1.UpdateSecretResponse, error) {
	model, err := s.modelFor(ctx, request.GetModel(), domain.SecretEdit{Content: request.GetContent(), Label: request.Name, Description: request.Description})
	if err == nil {
		_, err = write(ctx, s.Writer, store.UpdateSecret{
			Model: model, Secret: request.GetSecret(), Name: request.Name, Description: request.Description, Content: request.GetContent(), AutoPrune: request.AutoPrune,
		})
	}
	return &musterv1.UpdateSecretResponse{}, err
}

func (s *SecretService) RemoveSecret(ctx context.Context, request *musterv1.RemoveSecretRequest) (*musterv1.RemoveSecretResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err == nil {
		_, err = write(ctx, s.Writer, store.RemoveSecret{Model: setting.Model.UUID, Secret: request.GetSecret(), Revision: int(request.GetRevision())})
	}
	return &musterv1.RemoveSecretResponse{}, err
}

func (s *SecretService) GrantSecret(ctx context.Context, request *musterv1.GrantSecretRequest) (*musterv1.GrantSecretResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	command := store.GrantSecret{Model: setting.Model.UUID, Secret: request.GetSecret(), Revoke: request.GetRevoke()}
	if len(request.GetApplications()) == 0 {
		return nil, domain.NotValidf("name at least one application")
	}
	for _, text := range request.GetApplications() {
		name, err := domain.ParseApplicationName(text)
		if err != nil {
			return nil, err
		}
		command.Applications = append(command.Applications, name)
	}
	_, err = write(ctx, s.Writer, command)
	return &musterv1.GrantSecretResponse{}, err
}
