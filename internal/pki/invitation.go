package pki

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/muster-ha/muster/internal/core/domain"
)

// InvitationSecret returns the bearer token for an invitation. Like a join
// token it is derived, so that neither the log nor a table holds it.
func InvitationSecret(secrets domain.Secrets, user domain.UserName, credential domain.CredentialID) string {
	mac := hmac.New(sha256.New, secrets.TokenKey)
	fmt.Fprintf(mac, "register %s %s", user, credential)
	return fmt.Sprintf("%s:%s:%s", user, credential, hex.EncodeToString(mac.Sum(nil)[:16]))
}

// InviteeOf returns whom a secret that this cluster made is for. Whether it is
// still good depends on the invitation.
func InviteeOf(secrets domain.Secrets, secret string) (Identity, bool) {
	user, rest, _ := strings.Cut(secret, ":")
	credential, _, _ := strings.Cut(rest, ":")
	invitee := Identity{User: domain.UserName(user), Credential: domain.CredentialID(credential)}
	return invitee, hmac.Equal([]byte(secret), []byte(InvitationSecret(secrets, invitee.User, invitee.Credential)))
}
