package domain

import (
	"slices"
	"time"
)

// This file has what passes between a unit's hooks and the controllers about secrets.

// UnitSecret is a secret as one unit may see it. It has no content.
type UnitSecret struct {
	// Secret has only its key, its owner and its revisions' numbers unless the unit or its application owns it.
	Secret Secret       `json:"secret"`
	Reader SecretReader `json:"reader,omitzero"`
	// Grants is given only to the owner.
	Grants []SecretGrant `json:"grants,omitempty"`
}

// SecretChanges is what one hook did to secrets.
type SecretChanges struct {
	Secrets map[SecretID]SecretChange `json:"secrets"`
}

// HasContent reports whether the changes, which may be nil, hold any secret's content.
func (c *SecretChanges) HasContent() bool { return c != nil && c.Size() > 0 }

// Size returns the bytes of content that the changes hold.
func (c *SecretChanges) Size() (size int) {
	for _, change := range c.Secrets {
		size += change.Edit.Content.Size()
	}
	return size
}

// TrackLatest, as SecretChange.Track, stands for the revision that the same commit makes.
const TrackLatest = -1

// SecretChange is what one hook did to one secret.
type SecretChange struct {
	// These are the owner's. For an application's secret they are refused unless the unit leads in UnitChanges.LeaderEpoch.

	// AddFor is the owner of a secret that the hook added.
	AddFor          SecretParty `json:"add-for,omitempty"`
	Edit            SecretEdit  `json:"edit,omitzero"`
	Remove          bool        `json:"remove,omitempty"`
	RemoveRevisions []int       `json:"remove-revisions,omitempty"`
	// Revoke is carried out before Grant. One with no relation ends the party's grants through any.
	Revoke []SecretGrant `json:"revoke,omitempty"`
	Grant  []SecretGrant `json:"grant,omitempty"`

	// These are a reader's. They are dropped if the secret or its grant has gone.

	// Track is the revision that the unit now tracks, or 0 for no change.
	Track       int    `json:"track,omitempty"`
	ReaderLabel string `json:"reader-label,omitempty"`
}

// Manages reports whether any of the change is one that only the owner may make.
func (c SecretChange) Manages() bool {
	return c.AddFor != "" || !c.Edit.IsZero() || c.Remove || len(c.RemoveRevisions)+len(c.Revoke)+len(c.Grant) > 0
}

// Reads reports whether any of the change is a reader's.
func (c SecretChange) Reads() bool { return c.Track != 0 || c.ReaderLabel != "" }

// Revokes reports whether a revocation ends a grant.
func (g SecretGrant) Revokes(grant SecretGrant) bool {
	return g.To == grant.To && (g.Relation == nil || grant.Relation != nil && *g.Relation == *grant.Relation)
}

// SecretEvent says what a secret hook is about.
type SecretEvent struct {
	ID    SecretID `json:"id"`
	Label string   `json:"label,omitempty"`
	// Revision is the latest in secret-changed, and 0 in secret-rotate.
	Revision int `json:"revision,omitempty"`
}

// SecretHook is a secret hook that has yet to run. The controllers list it until a commit says that it has.
type SecretHook struct {
	Hook Hook `json:"hook"`
	// Due is zero for one that is owed now.
	Due time.Time `json:"due,omitzero"`
}

// SecretHooks has the secret hooks of some units and applications. An application's are its leader's to run.
type SecretHooks map[SecretParty][]SecretHook

// UnitSecrets is what an agent is told of the secrets that a unit owns or reads. It has no content.
type UnitSecrets struct {
	// Next is the first hook to fall due, if any will.
	Next SecretHook `json:"next,omitzero"`
	// Lapsed is the unit's failed hook, if that is a secret's and there is no longer a reason to run it.
	Lapsed Hook `json:"lapsed,omitzero"`
}

// owed returns the hook that is owed now.
func (s UnitSecrets) owed() (Hook, bool) {
	return s.Next.Hook, s.Next.Hook.Kind != "" && s.Next.Due.IsZero()
}

// At returns the goal at a time, by which a secret's rotation or expiry may have become owed.
func (g UnitGoal) At(now time.Time) UnitGoal {
	if !now.Before(g.Secrets.Next.Due) {
		g.Secrets.Next.Due = time.Time{}
	}
	return g
}

// secretsGoal picks from the hooks of the unit, and of its application if it leads.
func (c UnitContext) secretsGoal() (goal UnitSecrets) {
	hooks := c.SecretHooks[SecretParty(c.Unit.Key.Name)]
	if c.Leads() {
		hooks = slices.Concat(hooks, c.SecretHooks[SecretParty(c.Application.Key.Name)])
	}
	if len(hooks) > 0 {
		goal.Next = slices.MinFunc(hooks, func(a, b SecretHook) int { return a.Due.Compare(b.Due) })
	}
	if failure := c.Unit.Failure; failure != nil && failure.Hook.Secret.ID != "" {
		failed := failure.Hook
		pending := func(h SecretHook) bool {
			sameRevision := h.Hook.Secret.Revision == failed.Secret.Revision || failed.Kind == SecretChanged
			return h.Hook.Kind == failed.Kind && h.Hook.Secret.ID == failed.Secret.ID && sameRevision
		}
		if !slices.ContainsFunc(hooks, pending) {
			goal.Lapsed = failed
		}
	}
	return goal
}

// SecretProgress tells the controllers of each secret hook as it ends. They keep what has
// been seen with the secret, since an application's hooks pass from one leader to the next.
type SecretProgress struct {
	// Count makes the progress differ after each hook, even a repeat of the last.
	Count uint64 `json:"count,omitempty"`
	Last  Hook   `json:"last,omitzero"`
}

// OwnerHooks returns the hooks that a secret's owner has yet to run.
func (s Secret) OwnerHooks() (hooks []SecretHook) {
	if s.Owner == ModelUsers {
		return nil
	}
	add := func(kind HookKind, revision int, due time.Time) {
		hooks = append(hooks, SecretHook{Hook: Hook{Kind: kind, Secret: SecretEvent{ID: s.Key.ID, Label: s.Label, Revision: revision}}, Due: due})
	}
	for _, revision := range s.Revisions {
		if revision.Unused && !revision.ToldUnused {
			add(SecretRemove, revision.Number, time.Time{})
		}
		if !revision.Expires.IsZero() && !revision.ToldExpired {
			add(SecretExpired, revision.Number, revision.Expires)
		}
	}
	if !s.Rotates.IsZero() {
		add(SecretRotate, 0, s.Rotates)
	}
	return hooks
}

// A secret-rotate that makes no revision is run again after rotateRetryDelay, up to maxRotateTries times in all.
const rotateRetryDelay, maxRotateTries = 5 * time.Minute, 5

// AfterOwnerHook returns the secret once its owner has run a hook. The secret has
// the hook's changes already, and before is what it was without them.
func (s Secret) AfterOwnerHook(hook Hook, before Secret, now time.Time) Secret {
	s.Revisions = slices.Clone(s.Revisions)
	for i := range s.Revisions {
		if revision := &s.Revisions[i]; revision.Number == hook.Secret.Revision {
			// A hook that gave the revision another expiry is to hear of that one too.
			sameExpiry := slices.ContainsFunc(before.Revisions, func(old SecretRevision) bool {
				return old.Number == revision.Number && old.Expires.Equal(revision.Expires)
			})
			revision.ToldUnused = revision.ToldUnused || hook.Kind == SecretRemove
			revision.ToldExpired = revision.ToldExpired || hook.Kind == SecretExpired && sameExpiry && !now.Before(revision.Expires)
		}
	}
	switch {
	case hook.Kind != SecretRotate || s.Rotates.IsZero() || s.Rotate != before.Rotate:
	case s.LastNumber > before.LastNumber || s.RotateTries+1 >= maxRotateTries:
		s.Rotates, s.RotateTries = s.Rotate.After(now), 0
	default:
		s.Rotates, s.RotateTries = now.Add(rotateRetryDelay), s.RotateTries+1
	}
	return s
}
