package trust

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

func init() {
	listMethods(rows{
		"HistoryService/ReadAuditLog":  forReaders,
		"HistoryService/ReadStatusLog": forReaders,

		"LogService/FollowLogs": forReaders,
		"LogService/ReadLogs":   forReaders,
		"LogService/SendLogs":   forAgents,

		"UserService/AddUser":    forAdmins,
		"UserService/EnableUser": forAdmins,
		"UserService/ListUsers":  forReaders,
		"UserService/Register":   {audience: invitees},
		"UserService/RemoveUser": forAdmins,
		"UserService/ResetAdmin": {audience: controllers},
		"UserService/ResetUser":  forAdmins,
	})
	roleMakers = append(roleMakers, userRoles)
}

func userRoles(t *testing.T, c *harness.Cluster, admin papers) []role {
	users := c.Dial(t).Users()
	invite := func(name string, access musterv1.Access) papers {
		return papers{Token: must(users.AddUser(harness.Context(t), &musterv1.AddUserRequest{Name: name, Access: access})).GetInvitation().GetSecret()}
	}
	register := func(token papers) (registered papers) {
		user := newNewcomer()
		request := must(json.Marshal(map[string][]byte{"certificateRequest": must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, user.key))}))
		answer := admin.as(token).call(t, "UserService/Register", string(request)).want(t, "registering", succeeded)
		if err := json.Unmarshal([]byte(answer.body), &registered); err != nil {
			t.Fatal(err)
		}
		registered.Key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(user.key))}))
		return registered
	}
	reader := register(invite("reader", musterv1.Access_ACCESS_READ))
	oldToken := invite("bob", musterv1.Access_ACCESS_SUPERUSER)
	removed := register(oldToken)
	must(users.RemoveUser(harness.Context(t), &musterv1.RemoveUserRequest{Name: "bob"}))
	namesake := register(invite("bob", musterv1.Access_ACCESS_SUPERUSER))

	return []role{
		{"a read-only user", admin.as(reader), []audience{readers}, []code{denied}},
		{"a registered admin", admin.as(namesake), []audience{readers, admins}, []code{denied}},
		{"a removed admin, whose name is in use again", admin.as(removed), nil, []code{denied}},
		{"a removed admin's token", admin.as(oldToken), nil, []code{unauthenticated, denied}},
		{"a user's good token", admin.as(invite("carol", musterv1.Access_ACCESS_SUPERUSER)), []audience{invitees}, []code{unauthenticated}},
	}
}
