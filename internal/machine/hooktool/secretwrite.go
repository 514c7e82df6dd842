package hooktool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/secrettext"
)

// The values of --owner.
const ownedByApplication, ownedByUnit = "application", "unit"

const secretPairs = "KEY[#base64|#file]=VALUE..."

// editFlags are those of secret-add and secret-set.
type editFlags struct{ owner, label, description, expire, rotate, file *string }

func newEditFlags(flags *pflag.FlagSet) editFlags {
	return editFlags{
		owner:       flags.String("owner", ownedByApplication, "Who owns a new secret: application or unit"),
		label:       flags.String("label", "", "A label by which the owner finds the secret"),
		description: flags.String("description", "", "A description"),
		expire:      flags.String("expire", "", "When the revision expires: a duration such as 24h, or a time such as 2030-01-02T15:04:05Z"),
		rotate:      flags.String("rotate", "", "How often secret-rotate runs: never, hourly, daily, weekly, monthly, quarterly or yearly"),
		file:        flags.String("file", "", "Read keys and values from this YAML or JSON file, or from standard input for -. Arguments override it"),
	}
}

// parse leaves out a flag that is empty, as Juju does.
func (f editFlags) parse(pairs []string, files Files, now func() time.Time) (edit domain.SecretEdit, err error) {
	if *f.owner != ownedByApplication && *f.owner != ownedByUnit {
		return edit, usagef("secret owner %q is not valid; use application or unit", *f.owner)
	}
	if edit.Rotate = domain.RotatePolicy(*f.rotate); *f.label != "" {
		edit.Label = f.label
	}
	if *f.description != "" {
		edit.Description = f.description
	}
	if *f.expire != "" {
		if edit.Expires, err = parseExpiry(*f.expire, now); err != nil {
			return edit, err
		}
	}
	if edit.Content, err = secrettext.Parse(pairs, *f.file, files.Read); err == nil {
		err = edit.Check()
	}
	if err != nil {
		return edit, usageError{err}
	}
	return edit, nil
}

// parseExpiry takes a time with no zone for UTC.
func parseExpiry(text string, now func() time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at.UTC(), nil
		}
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait <= 0 {
		return time.Time{}, usagef("expire time or duration %q is not valid; give one such as 24h or 2030-01-02T15:04:05Z", text)
	}
	return now().Add(wait).Round(time.Second).UTC(), nil
}

func secretAdd(c *Context, flags *pflag.FlagSet) action {
	given := newEditFlags(flags)
	return c.secretTool(func(ctx context.Context, args []string, files Files) (any, error) {
		edit, err := given.parse(args, files, c.config.Unit.Now)
		if err != nil {
			return nil, err
		}
		if edit.Content == nil {
			return nil, usagef("missing secret value or filename")
		}
		secret := hookSecret{id: domain.NewSecretID(), change: domain.SecretChange{AddFor: domain.SecretParty(c.unitName()), Edit: edit}}
		if *given.owner == ownedByApplication {
			secret.change.AddFor = domain.SecretParty(c.unitName().Application())
		}
		secret.stored.Secret.Owner = secret.change.AddFor
		if err := c.checkManages(ctx, secret); err != nil {
			return nil, err
		}
		if err := c.checkLabelFree(ctx, secret.id, *given.label); err != nil {
			return nil, err
		}
		owned, shared, err := c.ownedSecrets(ctx)
		if err != nil {
			return nil, err
		}
		if *given.owner == ownedByApplication {
			owned = shared
		}
		if len(owned) >= domain.MaxOwnedSecrets {
			return nil, errors.Errorf("%s has %d secrets, which is the limit; remove one first", secret.owner(), len(owned))
		}
		return fmt.Sprintf("secret://%s/%s", c.config.Environment.Model, secret.id), c.keep(secret)
	})
}

func secretSet(c *Context, flags *pflag.FlagSet) action {
	given := newEditFlags(flags)
	return c.secretTool(func(ctx context.Context, args []string, files Files) (any, error) {
		secret, err := c.managedSecret(ctx, args)
		if err != nil {
			return nil, err
		}
		edit, err := given.parse(args[1:], files, c.config.Unit.Now)
		if err != nil {
			return nil, err
		}
		if edit.Label != nil && *edit.Label != secret.ownerLabel() {
			if err := c.checkLabelFree(ctx, secret.id, *edit.Label); err != nil {
				return nil, err
			}
		}
		merged := &secret.change.Edit
		merged.Label, merged.Description = cmp.Or(edit.Label, merged.Label), cmp.Or(edit.Description, merged.Description)
		merged.Rotate, merged.Expires = cmp.Or(edit.Rotate, merged.Rotate), cmp.Or(edit.Expires, merged.Expires)
		if edit.Content != nil {
			if err := c.setContent(ctx, &secret, edit.Content); err != nil {
				return nil, err
			}
		}
		secret.dropRepeats()
		c.secrets.noteExpiry(secret)
		return nil, c.keep(secret)
	})
}

// setContent leaves the hook with no new revision if the content equals the latest that is stored.
func (c *Context) setContent(ctx context.Context, secret *hookSecret, content domain.SecretContent) error {
	secret.change.Edit.Content = content
	kept := secret.kept()
	if len(kept.Revisions) == 0 || kept.Latest().Number != secret.stored.Secret.Latest().Number {
		return nil
	}
	latest, err := c.config.Unit.SecretContent(ctx, secret.id, kept.Latest().Number)
	if err != nil {
		return err
	}
	if !latest.Equal(content) {
		return kept.CheckRoomForRevision()
	}
	if secret.change.Edit.Content = nil; secret.change.Track == domain.TrackLatest {
		secret.change.Track = kept.Latest().Number
	}
	return nil
}

// dropRepeats drops what the secret has already, so that a charm which sets it in every hook commits nothing.
func (s *hookSecret) dropRepeats() {
	stored, edit := s.stored.Secret, &s.change.Edit
	if edit.Label != nil && *edit.Label == stored.Label {
		edit.Label = nil
	}
	if edit.Description != nil && *edit.Description == stored.Description {
		edit.Description = nil
	}
	if edit.Rotate == stored.Rotate {
		edit.Rotate = ""
	}
}

func secretRemove(c *Context, flags *pflag.FlagSet) action {
	revision := flags.Int("revision", 0, "Remove only this revision")
	return c.secretTool(func(ctx context.Context, args []string, _ Files) (any, error) {
		if flags.Changed("revision") && *revision < 1 {
			return nil, usagef("--revision must be 1 or more")
		}
		// Juju only queues a removal, so a charm may remove the last revision and then the secret.
		if id, err := c.secretIDArgument(args); err != nil || slices.Contains(c.secrets.removed, id) {
			return nil, err
		}
		secret, err := c.managedSecret(ctx, args)
		if err != nil {
			return nil, err
		}
		switch {
		case secret.added() && *revision <= 1:
			secret.change = domain.SecretChange{}
			c.secrets.removed = append(c.secrets.removed, secret.id)
		case *revision == 0:
			secret.change = domain.SecretChange{Remove: true}
		case secret.kept().HasRevision(*revision):
			secret.change.RemoveRevisions = append(slices.Clone(secret.change.RemoveRevisions), *revision)
			if len(secret.kept().Revisions) == 0 && len(secret.change.Edit.Content) == 0 {
				secret.change = domain.SecretChange{Remove: true}
			}
		case *revision > secret.stored.Secret.LastNumber:
			return nil, domain.SecretRevisionNotFound(secret.id, *revision)
		}
		if secret.change.Remove {
			c.secrets.removed = append(c.secrets.removed, secret.id)
		}
		// A revision that has gone already is no error: secret-expired and secret-remove may both ask.
		return nil, c.keep(secret)
	})
}
