package pki

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/juju/errors"
	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

// InvitationSecret returns the bearer token for an invitation. Like a join
// token it is derived, so that neither the log nor a table holds it.
func InvitationSecret(secrets domain.Secrets, user domain.UserName, credential domain.CredentialID) string {
	mac := hmac.New(sha256.New, secrets.Newest().TokenKey)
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

const (
	invitationPrefix = "muster1-"
	// maxInvitationAddresses keeps a token within the 1024 bytes that some terminals take
	// in one line. The client learns the rest from the first to answer.
	maxInvitationAddresses = 4
)

// NewInvitation returns an invitation that pins the cluster's CA, or during a rotation both.
func NewInvitation(secrets domain.Secrets, controller string, addresses []string, secret string) (*musterv1.Invitation, error) {
	newest, err := ParseCertificate(secrets.Newest().CACert)
	if err != nil {
		return nil, err
	}
	invitation := &musterv1.Invitation{ControllerName: controller, ApiAddresses: addresses, CaCertificate: newest.Raw, Secret: secret}
	if secrets.Next != nil {
		old, err := ParseCertificate(secrets.CACert)
		if err != nil {
			return nil, err
		}
		invitation.OldCaCertificate = old.Raw
	}
	return invitation, nil
}

// InvitationToken returns an invitation as one word.
func InvitationToken(invitation *musterv1.Invitation) (string, error) {
	short := proto.CloneOf(invitation)
	if all := short.GetApiAddresses(); len(all) > maxInvitationAddresses {
		// Each controller's addresses are listed together.
		short.ApiAddresses = nil
		for i := range maxInvitationAddresses {
			short.ApiAddresses = append(short.ApiAddresses, all[i*len(all)/maxInvitationAddresses])
		}
	}
	encoded, err := proto.Marshal(short)
	return invitationPrefix + base64.RawURLEncoding.EncodeToString(encoded), err
}

// ParseInvitation reads a token, even one that a mail program has wrapped. Its errors quote none of it.
func ParseInvitation(token string) (*musterv1.Invitation, error) {
	text, found := strings.CutPrefix(strings.Trim(strings.Join(strings.Fields(token), ""), "\ufeff\"'"), invitationPrefix)
	if !found {
		return nil, errors.New(`that is not a token: one starts with "` + invitationPrefix + `", and comes from "muster add-user"`)
	}
	invitation := &musterv1.Invitation{}
	encoded, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		err = proto.Unmarshal(encoded, invitation)
	}
	if err == nil {
		_, err = x509.ParseCertificate(invitation.GetCaCertificate())
	}
	if err != nil || invitation.GetSecret() == "" {
		return nil, errors.New("the token is damaged or incomplete; copy all of it")
	}
	return invitation, nil
}

// InvitationCACert returns the CAs that an invitation pins, in PEM.
func InvitationCACert(invitation *musterv1.Invitation) string {
	pinned := encodePEM("CERTIFICATE", invitation.GetCaCertificate())
	if old := invitation.GetOldCaCertificate(); len(old) > 0 {
		pinned += encodePEM("CERTIFICATE", old)
	}
	return pinned
}
