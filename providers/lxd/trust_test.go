package lxd

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/plugins"
)

const fakePassword = "open sesame"

// token makes a trust token for the server, with any fields changed.
func (f *fakeServer) token(changes object) string {
	fields := object{
		"client_name": "me", "fingerprint": fmt.Sprintf("%x", sha256.Sum256(f.Certificate().Raw)),
		"addresses": []string{f.Listener.Addr().String()}, "secret": "5ec2e7", "expires_at": "0001-01-01T00:00:00Z",
	}
	maps.Copy(fields, changes)
	encoded, err := json.Marshal(fields)
	succeeds(f.t, err)
	return base64.StdEncoding.EncodeToString(encoded)
}

// expect empties the trust store, which the token then opens once, and the password always.
func (f *fakeServer) expect(token string) {
	var store [][]byte
	f.trusts = func(der []byte) bool {
		return slices.ContainsFunc(store, func(stored []byte) bool { return bytes.Equal(stored, der) })
	}
	admit := func(w http.ResponseWriter, r *http.Request, valid bool) {
		switch client := r.TLS.PeerCertificates[0].Raw; {
		case f.trusts(client):
			refuse(w, http.StatusBadRequest, "Client is already trusted")
		case valid:
			store, token = append(store, client), "spent"
			reply(w, nil)
		default:
			refuse(w, http.StatusForbidden, "No matching certificate add operation found")
		}
	}
	forIdentity := token == f.token(object{"type": "Client certificate"})
	f.routes.HandleFunc("POST /1.0/certificates", func(w http.ResponseWriter, r *http.Request) {
		body := bodyOf(r)
		admit(w, r, !forIdentity && body[f.tokenField] == token || f.passwords && body["password"] == fakePassword && body["type"] == "client")
	})
	f.routes.HandleFunc("POST /1.0/auth/identities/tls", func(w http.ResponseWriter, r *http.Request) {
		admit(w, r, forIdentity && bodyOf(r)["trust_token"] == token)
	})
}

func (f *fakeServer) exchange(authType string, attributes map[string]string) (plugins.Credential, error) {
	cloud := plugins.Cloud{Endpoint: f.URL, Credential: plugins.Credential{AuthType: authType, Attributes: attributes}}
	exchange, err := (&provider{}).ExchangeCredential(f.t.Context(), cloud)
	return exchange.Credential, err
}

// checkLasting checks that a credential works, and has nothing but certificates and a key.
func (f *fakeServer) checkLasting(credential plugins.Credential, err error) {
	f.t.Helper()
	succeeds(f.t, err)
	same(f.t, slices.Sorted(maps.Keys(credential.Attributes)), []string{"client-cert", "client-key", "server-cert"})
	_, err = New().Configure(f.t.Context(), plugins.Cloud{Endpoint: f.URL, Credential: credential})
	succeeds(f.t, err)
}

func TestATokenIsExchangedOnce(t *testing.T) {
	inEachDialect(t, func(t *testing.T, f *fakeServer) {
		token := f.token(nil)
		f.expect(token)
		// As pasted from a narrow terminal.
		f.checkLasting(f.exchange("interactive", map[string]string{"trust-token": token[:40] + "\n " + token[40:] + "\n"}))
		_, err := f.exchange("interactive", map[string]string{"trust-token": token})
		failsAs(t, err, plugins.Unauthorised, "each works only once")
		_, err = f.exchange("interactive", map[string]string{"trust-token": f.token(object{"expires_at": "2020-01-02T03:04:05Z"})})
		failsAs(t, err, plugins.Unauthorised, "expired at 2020-01-02T03:04:05Z")
	})
}

func TestAnIdentitysTokenIsExchanged(t *testing.T) {
	for _, d := range dialects {
		if d.identities {
			f := newFakeServer(t, d)
			token := f.token(object{"type": "Client certificate"})
			f.expect(token)
			f.checkLasting(f.exchange("interactive", map[string]string{"trust-token": token}))
		}
	}
}

func TestAPasswordIsExchangedWhereThereIsOne(t *testing.T) {
	inEachDialect(t, func(t *testing.T, f *fakeServer) {
		f.expect(f.token(nil))
		_, err := f.exchange("interactive", map[string]string{"trust-password": "wrong"})
		failsAs(t, err, plugins.Unauthorised, "LXD 6 and Incus take only a trust-token")
		f.checkLasting(f.exchange("interactive", map[string]string{"trust-password": f.token(nil)}))
		if f.passwords {
			f.checkLasting(f.exchange("interactive", map[string]string{"trust-password": fakePassword}))
		}
	})
}

func TestAGivenCertificateIsTheOneTrusted(t *testing.T) {
	f := newFakeServer(t, dialects[0])
	f.expect(f.token(nil))
	own, _, err := newCredential("mine", "")
	succeeds(t, err)
	own.Attributes["trust-password"] = fakePassword
	_, err = New().Configure(t.Context(), plugins.Cloud{Name: "rack", Endpoint: f.URL, Credential: own})
	failsAs(t, err, plugins.Invalid, "run muster add-credential rack")

	// The second time, the server trusts it already.
	var lasting plugins.Credential
	for range 2 {
		lasting, err = f.exchange("certificate", own.Attributes)
		f.checkLasting(lasting, err)
		same(t, lasting.Attributes["client-key"], own.Attributes["client-key"])
	}
	f.requests = nil
	again, err := f.exchange("certificate", lasting.Attributes)
	succeeds(t, err)
	same(t, again, lasting)
	same(t, f.requests, nil)
}

func TestNoSecretIsSentToTheWrongServerOrInAnError(t *testing.T) {
	f := newFakeServer(t, dialects[0])
	other, _, err := newCredential("another server", "")
	succeeds(t, err)
	for cause, attributes := range map[string]map[string]string{
		"the token was not sent":           {"trust-token": f.token(object{"fingerprint": strings.Repeat("0", 64)})},
		"not the credential's server-cert": {"trust-password": fakePassword, "server-cert": other.Attributes["client-cert"]},
		"not a whole one":                  {"trust-token": f.token(nil)[:60]},
		"joining a server":                 {"trust-token": f.token(object{"client_name": nil, "server_name": "b"})},
		"needs a value for trust-token":    {},
	} {
		_, err := f.exchange("interactive", attributes)
		failsAs(t, err, plugins.Invalid, cause)
		if secret := attributes["trust-token"] + attributes["trust-password"]; secret != "" && strings.Contains(fmt.Sprint(err), secret) {
			t.Errorf("the secret is in %q", err)
		}
	}
	same(t, f.requests, nil)
}
