package hooktool

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/juju/errors"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/secrettext"
)

func secretGet(c *Context, flags *pflag.FlagSet) action {
	label := flags.String("label", "", "Find the secret by this label or, with an ID, give it this label")
	peek := flags.Bool("peek", false, "Print the latest revision, this once")
	refresh := flags.Bool("refresh", false, "Print the latest revision, and track it from now on")
	return c.secretTool(func(ctx context.Context, args []string, _ Files) (any, error) {
		if *peek && *refresh {
			return nil, usagef("specify one of --peek or --refresh but not both")
		}
		var key string
		if len(args) == 2 {
			args, key = args[:1], args[1]
		} else if _, err := domain.ParseSecretURI(first(args), c.config.Environment.Model); *label != "" && errors.Is(err, errors.NotValid) && !strings.HasPrefix(first(args), "secret:") {
			args, key = nil, first(args)
		}
		secret, err := c.namedSecret(ctx, args, *label)
		if err != nil {
			return nil, err
		}
		if *label != "" && !secret.hasLabel(*label) {
			if secret.change, err = c.relabel(ctx, secret, *label); err != nil {
				return nil, err
			}
		}
		revision := secret.revisionToRead(*peek || *refresh)
		content, err := c.contentOf(ctx, secret, revision)
		if err != nil {
			return nil, err
		}
		// As in Juju, a hook that reads what it has just added does not thereby track it.
		if *refresh || !*peek && !secret.added() {
			if secret.change.Track = revision; revision == secret.stored.Reader.Revision {
				secret.change.Track = 0
			}
		}
		if err := c.keep(secret); err != nil {
			return nil, err
		}
		return showContent(content, key)
	})
}

// revisionToRead returns the latest, or else the one that the unit tracks or is to begin with.
func (s hookSecret) revisionToRead(latest bool) int {
	if latest || s.added() {
		return s.latest()
	}
	if tracked := cmp.Or(s.change.Track, s.stored.Reader.Revision); tracked != 0 {
		return tracked
	}
	if kept := s.kept(); len(kept.Revisions) > 0 {
		return kept.Latest().Number
	}
	return s.latest()
}

func (c *Context) contentOf(ctx context.Context, secret hookSecret, revision int) (domain.SecretContent, error) {
	if revision == domain.TrackLatest {
		return secret.change.Edit.Content, nil
	}
	if !secret.kept().HasRevision(revision) {
		return nil, errors.Errorf("%v; --refresh moves to the latest", domain.SecretRevisionNotFound(secret.id, revision))
	}
	return c.config.Unit.SecretContent(ctx, secret.id, revision)
}

// relabel changes the owner's label if the unit may, and else its own as a reader.
func (c *Context) relabel(ctx context.Context, secret hookSecret, label string) (domain.SecretChange, error) {
	change := secret.change
	if err := c.checkLabelFree(ctx, secret.id, label); err != nil {
		return change, err
	}
	if secret.owner().Includes(c.unitName()) {
		if err := c.checkManages(ctx, secret); !errors.Is(err, errNotLeader) {
			change.Edit.Label = &label
			return change, err
		}
	}
	change.ReaderLabel = label
	return change, nil
}

// showContent returns all of some content, or one key's value.
func showContent(content domain.SecretContent, key string) (any, error) {
	if key == "" {
		return secrettext.Show(content), nil
	}
	key, encode := strings.CutSuffix(key, secrettext.Base64Suffix)
	value, found := content[key]
	switch {
	case !found:
		return nil, errors.NotFoundf("secret key %.120q", key)
	case encode:
		return base64.StdEncoding.EncodeToString(value), nil
	case !utf8.Valid(value):
		return nil, errors.Errorf("the value of key %q is not text; ask for %[1]s%s", key, secrettext.Base64Suffix)
	}
	return string(value), nil
}

type secretInfo struct {
	Revision    int                 `json:"revision" yaml:"revision"`
	Label       string              `json:"label" yaml:"label"`
	Owner       string              `json:"owner" yaml:"owner"`
	Description string              `json:"description,omitempty" yaml:"description,omitempty"`
	Rotation    domain.RotatePolicy `json:"rotation,omitempty" yaml:"rotation,omitempty"`
	Expiry      time.Time           `json:"expiry,omitzero" yaml:"expiry,omitempty"`
	Rotates     time.Time           `json:"rotates,omitzero" yaml:"rotates,omitempty"`
}

func secretInfoGet(c *Context, flags *pflag.FlagSet) action {
	label := flags.String("label", "", "Find the secret by this label")
	return c.secretTool(func(ctx context.Context, args []string, _ Files) (any, error) {
		if len(args) > 0 && *label != "" {
			return nil, usagef("specify either a secret URI or label but not both")
		}
		secret, err := c.namedSecret(ctx, args, *label)
		// As in Juju, the tool knows only of the secrets that the unit may change.
		notOwned := errors.Errorf("%v among those that unit %s may change", domain.SecretNotFound(secret.id), c.unitName())
		if errors.Is(err, errors.Forbidden) || err == nil && !secret.owner().Includes(c.unitName()) {
			return nil, notOwned
		}
		if err == nil {
			err = c.checkManages(ctx, secret)
		}
		if errors.Is(err, errNotLeader) {
			return nil, notOwned
		}
		return map[domain.SecretID]secretInfo{secret.id: secret.info()}, err
	})
}

// info has the hook's changes, except for what only the commit decides: a new revision's number, and when a new policy is first due.
func (s hookSecret) info() secretInfo {
	stored, edit := s.kept(), s.change.Edit
	info := secretInfo{
		Revision: max(stored.LastNumber+1, 1), Label: s.ownerLabel(), Owner: ownedByApplication, Description: stored.Description,
		Rotation: cmp.Or(edit.Rotate, stored.Rotate), Expiry: edit.Expires,
	}
	if _, isUnit := stored.Owner.Unit(); isUnit {
		info.Owner = ownedByUnit
	}
	if edit.Description != nil {
		info.Description = *edit.Description
	}
	if edit.Rotate == "" {
		info.Rotates = stored.Rotates.Truncate(time.Second)
	}
	if len(stored.Revisions) > 0 {
		info.Revision = stored.Latest().Number
		if edit.Expires.IsZero() && len(edit.Content) == 0 {
			info.Expiry = stored.Latest().Expires
		}
	}
	return info
}

func secretIDs(c *Context, _ *pflag.FlagSet) action {
	return c.secretTool(func(ctx context.Context, _ []string, _ Files) (any, error) {
		ids, shared, err := c.ownedSecrets(ctx)
		if err == nil && len(shared) > 0 {
			if _, err = c.lead(ctx); err == nil {
				ids = append(ids, shared...)
			} else if errors.Is(err, errNotLeader) {
				err = nil
			}
		}
		slices.Sort(ids)
		return append([]string{}, domain.Strings(ids)...), err
	})
}

// ownedSecrets returns the ids of the unit's secrets and of its application's, with the hook's changes.
func (c *Context) ownedSecrets(ctx context.Context) (unit, application []domain.SecretID, err error) {
	unit, application, err = c.config.Unit.OwnedSecrets(ctx)
	for id, change := range c.secrets.changes {
		if _, isUnit := change.AddFor.Unit(); isUnit {
			unit = append(unit, id)
		} else if change.AddFor != "" {
			application = append(application, id)
		}
	}
	removed := func(id domain.SecretID) bool { return c.secrets.changes[id].Remove }
	return slices.DeleteFunc(unit, removed), slices.DeleteFunc(application, removed), err
}
