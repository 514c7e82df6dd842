// Package invitation writes and reads the token that "muster register" takes.
package invitation

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

const (
	prefix = "muster1-"
	// maxAddresses keeps a token within the 1024 bytes that some terminals take
	// in one line. The client learns the rest from the first to answer.
	maxAddresses = 4
)

// Token returns an invitation as one word.
func Token(invitation *musterv1.Invitation) (string, error) {
	short := proto.CloneOf(invitation)
	if all := short.GetApiAddresses(); len(all) > maxAddresses {
		// Each controller's addresses are listed together.
		short.ApiAddresses = nil
		for i := range maxAddresses {
			short.ApiAddresses = append(short.ApiAddresses, all[i*len(all)/maxAddresses])
		}
	}
	encoded, err := proto.Marshal(short)
	return prefix + base64.RawURLEncoding.EncodeToString(encoded), err
}

// Parse reads a token, even one that a mail program has wrapped. Its errors quote none of it.
func Parse(token string) (*musterv1.Invitation, error) {
	text, found := strings.CutPrefix(strings.Trim(strings.Join(strings.Fields(token), ""), "\ufeff\"'"), prefix)
	if !found {
		return nil, errors.New(`that is not a token: one starts with "` + prefix + `", and comes from "muster add-user"`)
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

// CACert returns the CA that an invitation pins, in PEM.
func CACert(invitation *musterv1.Invitation) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: invitation.GetCaCertificate()}))
}
