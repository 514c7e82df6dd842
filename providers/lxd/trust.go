package lxd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

// The secrets that a server takes once, in return for trusting a certificate.
const (
	authInteractive = "interactive"
	trustToken      = "trust-token"
	trustPassword   = "trust-password"

	// clientName is a new certificate's name in the trust store, unless its token gives one.
	clientName  = "muster"
	tokenAdvice = "lxc config trust add --name muster, or incus config trust add muster"
)

func credentialSchemas() []plugins.CredentialSchema {
	attributes := func(keyOptional bool) []plugins.CredentialAttribute {
		return []plugins.CredentialAttribute{
			{Name: rest.ServerCert, File: true, Optional: true},
			{Name: rest.ClientCert, File: true, Optional: keyOptional},
			{Name: rest.ClientKey, File: true, Optional: keyOptional},
			{Name: trustToken, Optional: true},
			{Name: trustPassword, Optional: true},
		}
	}
	return []plugins.CredentialSchema{
		{AuthType: rest.AuthCertificate, Attributes: attributes(false)},
		{AuthType: authInteractive, Attributes: attributes(true)},
		// The local socket needs no credential.
		{AuthType: "empty"},
	}
}

func needsExchange(credential plugins.Credential) bool {
	return credential.AuthType == authInteractive || credential.Attributes[trustToken] != "" || credential.Attributes[trustPassword] != ""
}

// ExchangeCredential spends a trust token or password on having the server
// trust a certificate: the credential's own, or else a new one.
func (*provider) ExchangeCredential(ctx context.Context, cloud plugins.Cloud) (plugins.Exchange, error) {
	given := cloud.Credential.Attributes
	if !needsExchange(cloud.Credential) {
		return plugins.Exchange{Credential: cloud.Credential}, nil
	}
	if isLocal(cloud) {
		return plugins.Exchange{}, plugins.Errorf(plugins.Invalid, "a %s or %s needs a cloud with an https endpoint; the local socket needs no credential", trustToken, trustPassword)
	}
	secret, err := parseTrustSecret(given)
	if err != nil {
		return plugins.Exchange{}, err
	}
	if cloud.Credential, _, err = newCredential(clientName, given[rest.ServerCert]); err != nil {
		return plugins.Exchange{}, err
	}
	kept := cloud.Credential.Attributes
	if given[rest.ClientCert] != "" || given[rest.ClientKey] != "" {
		kept[rest.ClientCert], kept[rest.ClientKey] = given[rest.ClientCert], given[rest.ClientKey]
	}

	shown, err := rest.ServerCertificate(ctx, cloud)
	if err != nil {
		return plugins.Exchange{}, fmt.Errorf("exchanging the %s for a certificate: %w", secret.attribute, err)
	}
	fingerprint := fmt.Sprintf("%x", sha256.Sum256(shown.Raw))
	if secret.token != nil && !strings.EqualFold(secret.token.Fingerprint, fingerprint) {
		return plugins.Exchange{}, plugins.Errorf(plugins.Invalid, "the token was not sent: it is for the server with certificate fingerprint %.64q, and %s has %q",
			secret.token.Fingerprint, cloud.Endpoint, fingerprint)
	}
	kept[rest.ServerCert] = certificatePEM(shown.Raw)
	api, err := rest.NewRemote(cloud)
	if err != nil {
		return plugins.Exchange{}, err
	}
	failure := secret.redeem(ctx, api)
	// The server may have trusted the certificate already, or its answer been lost.
	if server, err := rest.Get[rest.Server](ctx, api, rest.Path("")); err == nil && server.Trusted() {
		failure = nil
	} else if err == nil && failure == nil {
		failure = errors.New("the server took the secret, but does not trust the certificate")
	}
	if failure != nil {
		return plugins.Exchange{}, failure
	}
	return plugins.Exchange{
		Credential: cloud.Credential,
		Note:       fmt.Sprintf("the %s was exchanged for a certificate, and is not kept; the server's fingerprint is %s", secret.attribute, fingerprint),
	}, nil
}

// trustSecret is a token, or else a password.
type trustSecret struct {
	// attribute is where the credential has it.
	attribute string
	token     *rest.Token
	password  string
}

func parseTrustSecret(attributes map[string]string) (trustSecret, error) {
	text, password := attributes[trustToken], attributes[trustPassword]
	// Before Juju had trust-token, its users gave a token as the password.
	token, err := rest.ParseToken(cmp.Or(text, password))
	switch {
	case err == nil && text != "":
		return trustSecret{attribute: trustToken, token: &token}, nil
	case err == nil:
		return trustSecret{attribute: trustPassword, token: &token}, nil
	case text != "":
		return trustSecret{}, plugins.Errorf(plugins.Invalid, "cannot use the %s: %w; make one with %s", trustToken, err, tokenAdvice)
	case password == "":
		return trustSecret{}, plugins.Errorf(plugins.Invalid, "auth-type %s needs a value for %s or %s", authInteractive, trustToken, trustPassword)
	}
	return trustSecret{attribute: trustPassword, password: password}, nil
}

func (s trustSecret) redeem(ctx context.Context, api *rest.Client) error {
	if s.token == nil {
		err := api.RedeemPassword(ctx, s.password)
		if rest.HasStatus(err, http.StatusForbidden) {
			return plugins.Errorf(plugins.Unauthorised, "the server refused the %s; LXD 6 and Incus take only a %s, from %s", trustPassword, trustToken, tokenAdvice)
		}
		return err
	}
	err := api.RedeemToken(ctx, *s.token)
	// The status of a refusal varies with the version and the kind of token.
	refusal, refused := errors.AsType[*rest.Error](err)
	if !refused {
		return err
	}
	cause := "each works only once"
	if expires := s.token.Expires; !expires.IsZero() && expires.Before(time.Now()) {
		cause = "it expired at " + expires.Format(time.RFC3339)
	}
	return plugins.Errorf(plugins.Unauthorised, "the server refused the token (%s): %s; make another with %s", refusal.Message, cause, tokenAdvice)
}
