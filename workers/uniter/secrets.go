package uniter

import (
	"context"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
)

// This file has hookContext implement hooktool.Secrets.

func (c *hookContext) Secret(ctx context.Context, id domain.SecretID) (domain.UnitSecret, error) {
	return c.findSecret(ctx, &musterv1.FindUnitSecretRequest{Id: string(id)})
}

func (c *hookContext) LabelledSecret(ctx context.Context, label string) (domain.UnitSecret, error) {
	return c.findSecret(ctx, &musterv1.FindUnitSecretRequest{Label: label})
}

func (c *hookContext) findSecret(ctx context.Context, request *musterv1.FindUnitSecretRequest) (secret domain.UnitSecret, _ error) {
	request.Unit, request.AfterHook = c.name(), uint64(c.record.Committed)
	reply, err := ask(ctx, c.worker, c.worker.config.API.FindUnitSecret, request)
	if err == nil && len(reply.GetSecret()) > 0 {
		err = storedjson.Unmarshal(reply.GetSecret(), &secret)
	}
	return secret, err
}

func (c *hookContext) SecretContent(ctx context.Context, id domain.SecretID, revision int) (domain.SecretContent, error) {
	request := &musterv1.ReadUnitSecretRequest{Unit: c.name(), AfterHook: uint64(c.record.Committed), Id: string(id), Revision: int64(revision)}
	reply, err := ask(ctx, c.worker, c.worker.config.API.ReadUnitSecret, request)
	return reply.GetContent(), err
}

func (c *hookContext) OwnedSecrets(ctx context.Context) (unit, application []domain.SecretID, _ error) {
	request := &musterv1.ListUnitSecretsRequest{Unit: c.name(), AfterHook: uint64(c.record.Committed)}
	reply, err := ask(ctx, c.worker, c.worker.config.API.ListUnitSecrets, request)
	asID := func(id string) domain.SecretID { return domain.SecretID(id) }
	return lists.Map(reply.GetUnitIds(), asID), lists.Map(reply.GetApplicationIds(), asID), err
}

func (c *hookContext) Now() time.Time { return c.worker.config.Clock.Now() }
