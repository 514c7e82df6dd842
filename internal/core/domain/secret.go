package domain

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// SecretID identifies a secret within its model. Its URI is "secret:" and the id.
type SecretID string

// SecretKey identifies a secret within the cluster.
type SecretKey struct {
	Model ModelUUID `json:"model"`
	ID    SecretID  `json:"id"`
}

// The limits on secrets.
const (
	// MaxSecretSize bounds the keys and values of one revision together, in bytes, and MaxSecretKeys their number.
	MaxSecretSize, MaxSecretKeys = 1_000_000, 1000
	// MaxSecretRevisions bounds the revisions that one secret has at a time.
	MaxSecretRevisions = 1000
	// MaxOwnedSecrets bounds the secrets of one unit, of one application, and of a model's users together.
	MaxOwnedSecrets = 1000
	// MaxHookSecretsSize bounds the content that one hook sets, and MaxModelSecretsSize all that a model keeps, in bytes.
	MaxHookSecretsSize, MaxModelSecretsSize = 4_000_000, 128_000_000
	// MaxSecretLabel and MaxSecretDescription are in bytes.
	MaxSecretLabel, MaxSecretDescription = 256, 4096
)

var (
	secretIDPattern  = regexp.MustCompile(`^[0-9a-z]{20}$`)
	secretKeyPattern = regexp.MustCompile(`^[a-z](-?[a-z0-9]){2,}$`)
)

// NewSecretID returns a random id. It has 20 characters, as charms expect.
func NewSecretID() SecretID { return SecretID(randomHex(10)) }

// ParseSecretURI reads "secret:ID", "secret://MODEL-UUID/ID" or a bare id.
// Its error does not quote the text, which may be a secret given by mistake.
func ParseSecretURI(text string, model ModelUUID) (SecretID, error) {
	id, from := strings.TrimPrefix(text, "secret:"), string(model)
	if path, hasModel := strings.CutPrefix(text, "secret://"); hasModel {
		from, id, _ = strings.Cut(path, "/")
	}
	switch {
	case !secretIDPattern.MatchString(id):
		return "", NotValidf(`the secret's URI is not valid: it must be "secret:" and 20 letters and digits`)
	case from != string(model):
		return "", NotFoundf("secret %q not found: its URI names another model", id)
	}
	return SecretID(id), nil
}

// URI returns the short form of the secret's URI.
func (id SecretID) URI() string { return "secret:" + string(id) }

// SecretParty owns a secret, or is granted one: a unit's name, an application's, or ModelUsers.
type SecretParty string

// ModelUsers owns the secrets that users add.
const ModelUsers SecretParty = ""

// Unit returns the party as a unit, or false if it is not one.
func (p SecretParty) Unit() (UnitName, bool) { return UnitName(p), strings.Contains(string(p), "/") }

// Application returns the party's application, or "" for ModelUsers.
func (p SecretParty) Application() ApplicationName { return UnitName(p).Application() }

// Includes reports whether the party is a unit, or that unit's application.
func (p SecretParty) Includes(unit UnitName) bool {
	return p == SecretParty(unit) || p == SecretParty(unit.Application())
}

// SecretContent is the keys and values of one revision.
type SecretContent map[string][]byte

// Size returns the bytes of the keys and values together.
func (c SecretContent) Size() (size int) {
	for key, value := range c {
		size += len(key) + len(value)
	}
	return size
}

// Equal reports whether two contents have the same keys and values.
func (c SecretContent) Equal(other SecretContent) bool { return maps.EqualFunc(c, other, bytes.Equal) }

// Check refuses content that is empty, too large, or has a key of the wrong form.
func (c SecretContent) Check() error {
	switch {
	case len(c) == 0:
		return NotValidf("a secret needs at least one key and value")
	case len(c) > MaxSecretKeys:
		return NotValidf("the secret has %d keys, and the limit is %d", len(c), MaxSecretKeys)
	case c.Size() > MaxSecretSize:
		return NotValidf("the secret's keys and values take %d bytes, and the limit is %d", c.Size(), MaxSecretSize)
	}
	for key := range c {
		if err := CheckSecretKey(key); err != nil {
			return err
		}
	}
	return nil
}

// CheckSecretKey does not quote the key, which may be a value that was given without one.
func CheckSecretKey(key string) error {
	if !secretKeyPattern.MatchString(key) {
		return NotValidf("the key is not valid: it needs 3 or more lowercase letters and digits, the first a letter, and may have single hyphens between them")
	}
	return nil
}

// CheckSecretLabel refuses a label, or the name of a user's secret, that is not one short line of text.
func CheckSecretLabel(label string) error {
	if len(label) > MaxSecretLabel || !utf8.ValidString(label) || strings.ContainsFunc(label, unicode.IsControl) {
		return NotValidf("a secret's label or name must be one line of text, of up to %d bytes", MaxSecretLabel)
	}
	return nil
}

// RotatePolicy says how often a secret's owner is asked for a new revision.
type RotatePolicy string

// RotateNever means the same as no policy.
const RotateNever RotatePolicy = "never"

var rotatePeriods = map[RotatePolicy]struct{ months, hours int }{
	"hourly": {hours: 1}, "daily": {hours: 24}, "weekly": {hours: 7 * 24}, "monthly": {months: 1}, "quarterly": {months: 3}, "yearly": {months: 12},
}

// After returns when the rotation after one at the given time is due, or zero for never.
func (p RotatePolicy) After(last time.Time) time.Time {
	period, rotates := rotatePeriods[p]
	if !rotates {
		return time.Time{}
	}
	return last.AddDate(0, period.months, 0).Add(time.Duration(period.hours) * time.Hour)
}

// Secret is all that is stored of a secret but its content, its grants and its readers.
type Secret struct {
	Key   SecretKey   `json:"key"`
	Owner SecretParty `json:"owner,omitempty"`
	// Label is the owner's. A user's secret shows it as its name.
	Label       string    `json:"label,omitempty"`
	Description string    `json:"description,omitempty"`
	Created     time.Time `json:"created"`
	Updated     time.Time `json:"updated"`
	// Revisions has the oldest first, and is never empty.
	Revisions []SecretRevision `json:"revisions"`
	// LastNumber is that of the last revision made, which may have been removed. No number is used twice.
	LastNumber int          `json:"last-number"`
	Rotate     RotatePolicy `json:"rotate,omitempty"`
	// Rotates is when secret-rotate is next due, or zero for never.
	Rotates time.Time `json:"rotates,omitzero"`
	// RotateTries counts the secret-rotate hooks in a row that made no revision.
	RotateTries int `json:"rotate-tries,omitempty"`
	// AutoPrune has each unused revision of a user's secret removed.
	AutoPrune bool `json:"auto-prune,omitempty"`
}

// SecretRevision describes one content of a secret.
type SecretRevision struct {
	Number  int       `json:"number"`
	Size    int       `json:"size"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	Expires time.Time `json:"expires,omitzero"`
	// Unused means that it is not the latest, and that no unit tracks it.
	Unused bool `json:"unused,omitempty"`
	// ToldUnused and ToldExpired mean that secret-remove and secret-expired have run for it.
	ToldUnused  bool `json:"told-unused,omitempty"`
	ToldExpired bool `json:"told-expired,omitempty"`
}

// Latest returns the newest revision.
func (s Secret) Latest() SecretRevision { return s.Revisions[len(s.Revisions)-1] }

// HasRevision reports whether a revision has been made, and not removed.
func (s Secret) HasRevision(number int) bool {
	return slices.ContainsFunc(s.Revisions, func(revision SecretRevision) bool { return revision.Number == number })
}

// Size returns the bytes of all the revisions' content.
func (s Secret) Size() (size int) {
	for _, revision := range s.Revisions {
		size += revision.Size
	}
	return size
}

// CheckRoomForRevision refuses a secret that has as many revisions as it may.
func (s Secret) CheckRoomForRevision() error {
	if len(s.Revisions) < MaxSecretRevisions {
		return nil
	}
	remedy := "secret-remove"
	if s.Owner == ModelUsers {
		remedy = "muster remove-secret"
	}
	return NotValidf("secret %s has %d revisions, which is the limit; remove an old one first: %s %[1]s --revision %[4]d",
		s.Key.ID, len(s.Revisions), remedy, s.Revisions[0].Number)
}

// SecretEdit is a change that an owner makes. A nil or zero field is unchanged.
type SecretEdit struct {
	// Content replaces all the keys, in a new revision.
	Content     SecretContent `json:"content,omitempty"`
	Label       *string       `json:"label,omitzero"`
	Description *string       `json:"description,omitzero"`
	Rotate      RotatePolicy  `json:"rotate,omitempty"`
	// Expires is for the new revision, or else the latest.
	Expires time.Time `json:"expires,omitzero"`
}

// IsZero reports whether the edit changes nothing.
func (e SecretEdit) IsZero() bool {
	return len(e.Content) == 0 && e.Label == nil && e.Description == nil && e.Rotate == "" && e.Expires.IsZero()
}

// Check refuses an edit that no secret could take.
func (e SecretEdit) Check() error {
	if _, known := rotatePeriods[e.Rotate]; !known && e.Rotate != "" && e.Rotate != RotateNever {
		return NotValidf("rotate policy %.40q is not valid; use never, hourly, daily, weekly, monthly, quarterly or yearly", e.Rotate)
	}
	if e.Description != nil && (len(*e.Description) > MaxSecretDescription || !utf8.ValidString(*e.Description)) {
		return NotValidf("a secret's description must be text of up to %d bytes", MaxSecretDescription)
	}
	if year := e.Expires.UTC().Year(); year < 1 || year > 9999 {
		return NotValidf("a secret's expiry must be in a year from 1 to 9999")
	}
	if e.Label != nil {
		if err := CheckSecretLabel(*e.Label); err != nil {
			return err
		}
	}
	if len(e.Content) == 0 {
		return nil
	}
	return e.Content.Check()
}

// Edited returns the secret after an edit. The caller has dropped content that equals the latest.
func (s Secret) Edited(edit SecretEdit, now time.Time) Secret {
	before := s
	s.Revisions = slices.Clone(s.Revisions)
	if len(edit.Content) > 0 {
		s.LastNumber++
		s.Revisions = append(s.Revisions, SecretRevision{Number: s.LastNumber, Size: edit.Content.Size(), Created: now, Updated: now})
	}
	if latest := &s.Revisions[len(s.Revisions)-1]; !edit.Expires.IsZero() && !edit.Expires.Equal(latest.Expires) {
		latest.Expires, latest.ToldExpired, latest.Updated, s.Updated = edit.Expires.UTC(), false, now, now
	}
	if edit.Label != nil {
		s.Label = *edit.Label
	}
	if edit.Description != nil {
		s.Description = *edit.Description
	}
	if edit.Rotate != "" && edit.Rotate != s.Rotate {
		s.Rotate, s.Rotates, s.RotateTries = edit.Rotate, edit.Rotate.After(now), 0
	}
	if s.LastNumber != before.LastNumber || s.Label != before.Label || s.Description != before.Description || s.Rotate != before.Rotate {
		s.Updated = now
	}
	return s
}

// SecretGrant lets a unit, or every unit of an application, read a secret.
type SecretGrant struct {
	To SecretParty `json:"to"`
	// Relation is the one that the grant ends with. It is nil for a user's secret.
	Relation *RelationID `json:"relation,omitempty"`
}

// SecretReader is what is kept for a unit that has read a secret, for as long as it may read it.
type SecretReader struct {
	// Revision is the one that the unit tracks, or 0 if it has only given the secret a label.
	Revision int    `json:"revision,omitempty"`
	Label    string `json:"label,omitempty"`
	// Told is the last revision that the unit knew to be the latest. While another is, the unit owes secret-changed.
	Told int `json:"told,omitempty"`
}

// SecretNotFound has the words by which ops knows a missing secret.
func SecretNotFound(id SecretID) error { return NotFoundf("secret %.40q not found", id) }

// SecretRevisionNotFound is SecretNotFound for one revision.
func SecretRevisionNotFound(id SecretID, revision int) error {
	return NotFoundf("revision %d of secret %.40q not found", revision, id)
}
