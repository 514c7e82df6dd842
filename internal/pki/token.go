package pki

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// JoinToken returns the token for an attempt. It is derived, not stored, so
// that any leader can repeat a start with the same user data.
func JoinToken(secrets domain.Secrets, claim plugins.Claim) string {
	mac := hmac.New(sha256.New, secrets.TokenKey)
	mac.Write([]byte("join " + claim))
	return string(claim) + "." + hex.EncodeToString(mac.Sum(nil))
}

// ClaimOf returns the claim of a token that this cluster made. Whether the
// token is still good depends on the attempt.
func ClaimOf(secrets domain.Secrets, token string) (plugins.Claim, bool) {
	claim, _, _ := strings.Cut(token, ".")
	return plugins.Claim(claim), hmac.Equal([]byte(token), []byte(JoinToken(secrets, plugins.Claim(claim))))
}
