package pki

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func TestATokenSurvivesBeingPasted(t *testing.T) {
	secrets, err := NewSecrets(plugins.ClusterID(domain.NewUUID()), time.Now())
	if err != nil {
		t.Fatal(err)
	}
	ca, err := ParseCertificate(secrets.CACert)
	if err != nil {
		t.Fatal(err)
	}
	sent := &musterv1.Invitation{
		ControllerName: "production", CaCertificate: ca.Raw, Secret: InvitationSecret(secrets, "alice", domain.NewCredentialID()), Expires: timestamppb.Now(),
	}
	for i := range 14 {
		sent.ApiAddresses = append(sent.ApiAddresses, fmt.Sprintf("[2001:db8:10:20::%d]:17070", i))
	}
	token, err := InvitationToken(sent)
	if err != nil || len(token) >= 1024 {
		t.Fatalf("the token has %d bytes: %v", len(token), err)
	}
	for _, pasted := range []string{token, "\ufeff" + token + "\r\n", ` "` + token + `" `, token[:70] + "\r\n  " + token[70:]} {
		if got, err := ParseInvitation(pasted); err != nil || got.GetSecret() != sent.GetSecret() || InvitationCACert(got) != secrets.CACert {
			t.Errorf("%q: got %v, %v", pasted, got, err)
		}
	}
	for _, bad := range []string{"", "alice", token[:300], token[8:], token + "!"} {
		if _, err := ParseInvitation(bad); err == nil || strings.Contains(err.Error(), token[8:20]) {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}
