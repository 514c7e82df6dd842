package hooktool

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

// This file keeps what a hook has done to secrets, and shows each secret with that done.
//
// ops takes a secret tool's error for a missing secret if, and only if, it says "not found".

// Secrets is what the secret tools need from the uniter. Each call goes to the
// controllers, so that a grant which has been revoked ends within a hook too.
type Secrets interface {
	// Secret fails with NotFound, or with Forbidden if the unit may not read it.
	Secret(ctx context.Context, id domain.SecretID) (domain.UnitSecret, error)
	// LabelledSecret returns the zero value if neither the unit nor its application has given a secret that label.
	LabelledSecret(ctx context.Context, label string) (domain.UnitSecret, error)
	SecretContent(ctx context.Context, id domain.SecretID, revision int) (domain.SecretContent, error)
	// OwnedSecrets returns the ids of the unit's secrets, and of its application's.
	OwnedSecrets(ctx context.Context) (unit, application []domain.SecretID, err error)
	// Now is what an expiry that is given as a duration counts from.
	Now() time.Time
}

// secretBuffer is what the hook has done to secrets so far.
type secretBuffer struct {
	// mu is held through each call of a secret tool.
	mu      sync.Mutex
	changes map[domain.SecretID]domain.SecretChange
	// expiries has the stored expiry of each secret that the hook has set, to tell whether it changed that.
	expiries map[domain.SecretID]time.Time
	// removed lists the secrets that the hook has removed whole. One that it also added leaves no change to tell by.
	removed []domain.SecretID
	// epoch is the one in which the unit was found to lead, if a change needed that.
	epoch uint64
}

// secretTool makes the action of a tool that uses the buffer.
func (c *Context) secretTool(act action) action {
	return func(ctx context.Context, args []string, files Files) (any, error) {
		c.secrets.mu.Lock()
		defer c.secrets.mu.Unlock()
		return act(ctx, args, files)
	}
}

// addTo puts the buffer in the changes of a hook that has succeeded.
func (b *secretBuffer) addTo(changes *domain.UnitChanges) {
	made := map[domain.SecretID]domain.SecretChange{}
	for id, change := range b.changes {
		// Until now the hook might have set content, which was to have this expiry too.
		if len(change.Edit.Content) == 0 && change.Edit.Expires.Equal(b.expiries[id]) {
			change.Edit.Expires = time.Time{}
		}
		if change.Manages() || change.Reads() {
			made[id] = change
		}
	}
	if len(made) > 0 {
		changes.Secrets = &domain.SecretChanges{Secrets: made}
		changes.LeaderEpoch = max(changes.LeaderEpoch, b.epoch)
	}
}

func (b *secretBuffer) noteExpiry(secret hookSecret) {
	if b.expiries == nil {
		b.expiries = map[domain.SecretID]time.Time{}
	}
	if !secret.added() {
		b.expiries[secret.id] = secret.stored.Secret.Latest().Expires
	}
}

// hookSecret is a secret as the controllers have it, and the hook's change to it.
type hookSecret struct {
	id domain.SecretID
	// stored has only an owner if the hook added the secret.
	stored domain.UnitSecret
	change domain.SecretChange
}

func (s hookSecret) added() bool               { return s.change.AddFor != "" }
func (s hookSecret) owner() domain.SecretParty { return s.stored.Secret.Owner }

func (s hookSecret) ownerLabel() string {
	if s.change.Edit.Label != nil {
		return *s.change.Edit.Label
	}
	return s.stored.Secret.Label
}

func (s hookSecret) readerLabel() string {
	if s.change.ReaderLabel != "" {
		return s.change.ReaderLabel
	}
	return s.stored.Reader.Label
}

func (s hookSecret) hasLabel(label string) bool {
	return !s.change.Remove && (s.ownerLabel() == label || s.readerLabel() == label)
}

// kept returns the stored secret without the revisions that the hook has removed. It may have none.
func (s hookSecret) kept() domain.Secret {
	secret := s.stored.Secret
	secret.Revisions = slices.DeleteFunc(slices.Clone(secret.Revisions), func(revision domain.SecretRevision) bool {
		return slices.Contains(s.change.RemoveRevisions, revision.Number)
	})
	return secret
}

// latest returns the newest revision, which is domain.TrackLatest if the hook has made it.
func (s hookSecret) latest() int {
	if len(s.change.Edit.Content) > 0 {
		return domain.TrackLatest
	}
	return s.kept().Latest().Number
}

// keep saves a secret's change.
func (c *Context) keep(secret hookSecret) error {
	next := domain.SecretChanges{Secrets: map[domain.SecretID]domain.SecretChange{}}
	maps.Copy(next.Secrets, c.secrets.changes)
	next.Secrets[secret.id] = secret.change
	if size := next.Size(); size > domain.MaxHookSecretsSize {
		return errors.Errorf("the secrets that this hook sets would take %d bytes, and the limit is %d; nothing was changed", size, domain.MaxHookSecretsSize)
	}
	c.secrets.changes = next.Secrets
	return nil
}

// secretArgument finds the secret that a tool's first argument names.
func (c *Context) secretArgument(ctx context.Context, args []string) (hookSecret, error) {
	id, err := c.secretIDArgument(args)
	if err != nil {
		return hookSecret{}, err
	}
	return c.secretByID(ctx, id)
}

func (c *Context) secretIDArgument(args []string) (domain.SecretID, error) {
	if len(args) == 0 {
		return "", usagef("missing secret URI")
	}
	id, err := domain.ParseSecretURI(args[0], c.config.Environment.Model)
	if errors.Is(err, errors.NotValid) {
		return "", usageError{err}
	}
	return id, err
}

func (c *Context) secretByID(ctx context.Context, id domain.SecretID) (secret hookSecret, err error) {
	secret = hookSecret{id: id, change: c.secrets.changes[id]}
	switch {
	case secret.change.Remove:
		return secret, domain.SecretNotFound(id)
	case secret.added():
		secret.stored.Secret.Owner = secret.change.AddFor
		return secret, nil
	}
	secret.stored, err = c.config.Unit.Secret(ctx, id)
	return secret, err
}

// secretByLabel returns false if no secret has the label.
func (c *Context) secretByLabel(ctx context.Context, label string) (hookSecret, bool, error) {
	for id, change := range c.secrets.changes {
		if (hookSecret{change: change}).hasLabel(label) {
			secret, err := c.secretByID(ctx, id)
			return secret, err == nil, err
		}
	}
	stored, err := c.config.Unit.LabelledSecret(ctx, label)
	if err != nil || stored.Secret.Key.ID == "" {
		return hookSecret{}, false, err
	}
	id := stored.Secret.Key.ID
	secret := hookSecret{id: id, stored: stored, change: c.secrets.changes[id]}
	return secret, secret.hasLabel(label), nil
}

// namedSecret finds a secret by a tool's first argument, or by a label if there is no argument.
func (c *Context) namedSecret(ctx context.Context, args []string, label string) (hookSecret, error) {
	if len(args) > 0 {
		return c.secretArgument(ctx, args)
	}
	if label == "" {
		return hookSecret{}, usagef("require either a secret URI or label")
	}
	if err := domain.CheckSecretLabel(label); err != nil {
		return hookSecret{}, usageError{err}
	}
	secret, found, err := c.secretByLabel(ctx, label)
	if err == nil && !found {
		err = errors.NotFoundf("secret with label %q", label)
	}
	return secret, err
}

// checkLabelFree refuses a label by which the unit knows another secret. The
// controllers also refuse an application's label that another of its units uses.
func (c *Context) checkLabelFree(ctx context.Context, id domain.SecretID, label string) error {
	if err := domain.CheckSecretLabel(label); err != nil || label == "" {
		return err
	}
	other, found, err := c.secretByLabel(ctx, label)
	if found && other.id != id {
		return errors.Errorf("secret with label %q already exists", label)
	}
	return err
}

// checkManages refuses a unit that may not change a secret.
func (c *Context) checkManages(ctx context.Context, secret hookSecret) error {
	if !secret.owner().Includes(c.unitName()) {
		return errors.Errorf("permission denied: unit %s does not own secret %s", c.unitName(), secret.id)
	}
	if _, isUnit := secret.owner().Unit(); isUnit {
		return nil
	}
	epoch, err := c.lead(ctx)
	if err == nil {
		c.secrets.epoch = epoch
	}
	return err
}

// managedSecret is secretArgument for a tool that changes the secret.
func (c *Context) managedSecret(ctx context.Context, args []string) (hookSecret, error) {
	secret, err := c.secretArgument(ctx, args)
	if err == nil {
		err = c.checkManages(ctx, secret)
	}
	return secret, err
}
