package hooktool_test

import (
	"context"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

// The secrets that the controllers have for web/0. Each has revisions 1 and 2.
const (
	// sharedSecret is web's. It is granted to pg, and web/0 tracks revision 1.
	sharedSecret domain.SecretID = "shared00000000000000"
	// ownSecret is web/0's, and has not been read.
	ownSecret domain.SecretID = "own00000000000000000"
	// grantedSecret is db's, and web/0 tracks revision 1. unreadSecret is a user's.
	grantedSecret domain.SecretID = "granted0000000000000"
	unreadSecret  domain.SecretID = "unread00000000000000"
	// foreignSecret has not been granted to web/0.
	foreignSecret domain.SecretID = "foreign0000000000000"
)

func (*unit) Now() time.Time { return time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC) }

func (u *unit) Secret(_ context.Context, id domain.SecretID) (domain.UnitSecret, error) {
	found := domain.UnitSecret{Secret: domain.Secret{Key: domain.SecretKey{ID: id}, LastNumber: 2, Revisions: []domain.SecretRevision{{Number: 1}, {Number: 2}}}}
	switch secret := &found.Secret; id {
	case sharedSecret:
		secret.Owner, secret.Label, secret.Rotate, secret.Rotates, secret.Revisions[1].Expires = "web", "shared", "daily", u.Now(), u.Now()
		found.Reader, found.Grants = domain.SecretReader{Revision: 1}, []domain.SecretGrant{{To: "pg", Relation: new(domain.RelationID(1))}}
	case ownSecret:
		secret.Owner, secret.Label = "web/0", "own"
	case grantedSecret:
		secret.Owner, found.Reader = "db", domain.SecretReader{Revision: 1, Label: "login"}
	case unreadSecret:
	case foreignSecret:
		return domain.UnitSecret{}, domain.Forbiddenf("permission denied")
	default:
		return domain.UnitSecret{}, domain.SecretNotFound(id)
	}
	return found, nil
}

func (u *unit) LabelledSecret(ctx context.Context, label string) (domain.UnitSecret, error) {
	if id, found := map[string]domain.SecretID{"shared": sharedSecret, "own": ownSecret, "login": grantedSecret}[label]; found {
		return u.Secret(ctx, id)
	}
	return domain.UnitSecret{}, nil
}

func (*unit) SecretContent(_ context.Context, _ domain.SecretID, revision int) (domain.SecretContent, error) {
	return domain.SecretContent{"key": []byte([]string{1: "one", 2: "two"}[revision])}, nil
}

func (*unit) OwnedSecrets(context.Context) (unit, application []domain.SecretID, _ error) {
	return []domain.SecretID{ownSecret}, []domain.SecretID{sharedSecret}, nil
}
