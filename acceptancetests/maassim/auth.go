package maassim

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/region"
)

// signatureLife is how old a timestamp may be, in seconds.
const signatureLife = 300

// apiKey is a user's API key.
type apiKey struct {
	user                    region.User
	consumer, token, secret string
}

func newKey(user region.User) apiKey {
	return apiKey{user: user, consumer: rand.Text()[:18], token: rand.Text()[:18], secret: rand.Text()}
}

// authError is a refused signature. Like MAAS's, it may quote the key.
type authError string

func (e authError) Error() string { return "Authorization Error: " + string(e) }

type authenticator struct {
	mu     sync.Mutex
	keys   map[string]apiKey // by user
	nonces map[[2]string]bool
}

// APIKey is a user's key as MAAS shows it, or empty for an unknown user.
func (s *Sim) APIKey(user User) string {
	s.api.auth.mu.Lock()
	defer s.api.auth.mu.Unlock()
	if key, known := s.api.auth.keys[string(user)]; known {
		return key.consumer + ":" + key.token + ":" + key.secret
	}
	return ""
}

// ReplaceKey revokes a user's key and returns their new one. credentials.yaml
// keeps the old.
func (s *Sim) ReplaceKey(user User) string {
	s.api.auth.mu.Lock()
	if key, known := s.api.auth.keys[string(user)]; known {
		s.api.auth.keys[string(user)] = newKey(key.user)
	}
	s.api.auth.mu.Unlock()
	return s.APIKey(user)
}

// authenticate returns a nil user when the request has no credentials.
func (a *authenticator) authenticate(header string, now time.Time) (*region.User, error) {
	params := oauthParameters(header)
	for _, name := range []string{"consumer_key", "token", "signature", "signature_method", "timestamp", "nonce"} {
		if _, ok := params[name]; !ok {
			return nil, nil
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, key := range a.keys {
		if key.consumer == params["consumer_key"] {
			return &key.user, a.verify(key, params, now)
		}
	}
	return nil, authError("Invalid API key.")
}

func (a *authenticator) verify(key apiKey, params map[string]string, now time.Time) error {
	if params["token"] != key.token {
		return authError(fmt.Sprintf("'Invalid access token: %s'", params["token"]))
	}
	signed, err := strconv.ParseInt(params["timestamp"], 10, 64)
	if err != nil || signed < now.Unix()-signatureLife {
		return authError(fmt.Sprintf("'Expired timestamp: given %s and now %d has a greater difference than threshold %d'",
			params["timestamp"], now.Unix(), signatureLife))
	}
	nonce := [2]string{key.token, params["nonce"]}
	if a.nonces[nonce] {
		return authError(fmt.Sprintf("'Nonce already used: %s'", params["nonce"]))
	}
	a.nonces[nonce] = true
	if params["signature_method"] != "PLAINTEXT" || params["signature"] != "&"+key.secret {
		return authError(fmt.Sprintf("'Invalid signature. Expected signature base string: &%s'", key.secret))
	}
	return nil
}

// oauthParameters reads an Authorization header, dropping the "oauth_" prefixes.
func oauthParameters(header string) map[string]string {
	params := map[string]string{}
	fields, ok := strings.CutPrefix(header, "OAuth ")
	if !ok {
		return params
	}
	for field := range strings.SplitSeq(fields, ",") {
		name, quoted, _ := strings.Cut(strings.TrimSpace(field), "=")
		if value, err := url.PathUnescape(strings.Trim(quoted, `"`)); err == nil {
			params[strings.TrimPrefix(name, "oauth_")] = value
		}
	}
	return params
}
