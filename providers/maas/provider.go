package maas

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

const (
	authType     = "oauth1"
	keyAttribute = "maas-oauth"

	settingCompose  = "maas-compose"
	composeFallback = "fallback"
	composeNever    = "never"
	settingPool     = "maas-pool"

	configLifetime = "request-lifetime"
)

type provider struct {
	configured atomic.Pointer[site]
	memory     memory
}

// site is one configured MAAS, and makes every change to it.
type site struct {
	client   *api.Client
	user     string
	lifetime time.Duration
	memory   *memory

	reader    *reader
	ownership *ownership
	listings  *listings
}

var (
	_ plugins.CandidateLister = (*provider)(nil)
	_ plugins.ZoneLister      = (*provider)(nil)
	_ plugins.SpaceLister     = (*provider)(nil)
	_ plugins.Adopter         = (*provider)(nil)
	_ plugins.Inspector       = (*provider)(nil)
	_ plugins.Eraser          = (*provider)(nil)
)

// New returns a provider that also lists candidates, zones and spaces, and
// inspects, adopts, erases and power-cycles nodes.
func New() plugins.Provider { return &provider{} }

func (*provider) Describe(context.Context) (plugins.Description, error) {
	return plugins.Description{
		Type: "maas",
		Settings: []plugins.Setting{{
			Key: settingCompose, Type: plugins.SettingString,
			Default: composeFallback, Choices: []string{composeFallback, composeNever},
			Help: "Whether to compose a VM when no existing node matches",
		}, {
			Key: settingPool, Type: plugins.SettingString,
			Help: "The resource pool to take nodes from; empty means any",
		}},
		Credentials: []plugins.CredentialSchema{{
			AuthType:   authType,
			Attributes: []plugins.CredentialAttribute{{Name: keyAttribute}},
		}},
		Constraints: []string{"arch", "cores", "mem", "root-disk", "root-disk-source", "tags", "spaces", "virt-type", "zones", "image-id"},
		NamedHosts:  true,
		Traits:      plugins.Traits{ConfigKeys: []string{configLifetime}},
	}, nil
}

func (p *provider) Configure(ctx context.Context, cloud plugins.Cloud) (plugins.Site, error) {
	lifetime, err := requestLifetime(cloud.Config)
	if err != nil {
		return plugins.Site{}, err
	}
	client, err := newClient(cloud)
	if err != nil {
		return plugins.Site{}, plugins.Errorf(plugins.Invalid, "%w", err)
	}
	// The key is sent only once the endpoint has shown itself to be MAAS.
	version, err := client.Version(ctx)
	if err != nil {
		return plugins.Site{}, badEndpoint(client.Endpoint(), err)
	}
	if !supported(version) {
		return plugins.Site{}, plugins.Errorf(plugins.Invalid,
			"%s runs MAAS %q, and muster needs 3.3 or later: older versions compose VMs unasked", client.Endpoint(), api.OneLine(version))
	}
	user, err := client.User(ctx)
	if err != nil {
		return plugins.Site{}, failure("logging in to "+client.Endpoint(), err)
	}
	reader := &reader{client: client}
	p.configured.Store(&site{
		client: client, user: user, lifetime: lifetime, memory: &p.memory,
		reader: reader, ownership: &ownership{reader: reader, user: user, memory: &p.memory}, listings: newListings(reader.ask),
	})
	return plugins.Site{RequestLifetime: lifetime, SparesKept: true}, nil
}

func (p *provider) site() (*site, error) {
	if s := p.configured.Load(); s != nil {
		return s, nil
	}
	return nil, plugins.Errorf(plugins.Invalid, "the MAAS provider is not configured")
}

func requestLifetime(config map[string]string) (time.Duration, error) {
	text, set := config[configLifetime]
	if !set {
		return api.SignatureLifetime, nil
	}
	lifetime, err := time.ParseDuration(text)
	if err != nil || lifetime <= 0 {
		return 0, plugins.Errorf(plugins.Invalid, "%s is %q; want a positive duration such as 90s", configLifetime, text)
	}
	return lifetime, nil
}

func newClient(cloud plugins.Cloud) (*api.Client, error) {
	if cloud.Credential.AuthType != authType {
		return nil, fmt.Errorf("MAAS needs a credential with auth-type %s and %s", authType, keyAttribute)
	}
	key, err := api.ParseKey(cloud.Credential.Attributes[keyAttribute])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", keyAttribute, err)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: cloud.SkipTLSVerify} //nolint:gosec // The operator's choice.
	if len(cloud.CACertificates) > 0 {
		config.RootCAs = x509.NewCertPool()
	}
	for i, certificate := range cloud.CACertificates {
		if !config.RootCAs.AppendCertsFromPEM([]byte(certificate)) {
			return nil, fmt.Errorf("entry %d of ca-certificates is not a PEM certificate", i+1)
		}
	}
	return api.NewClient(cloud.Endpoint, key, config)
}

func supported(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && (major > 3 || major == 3 && minor >= 3)
}

func badEndpoint(endpoint string, err error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return plugins.Errorf(plugins.Invalid, "endpoint %s is not trusted: %w; check its name and the cloud's ca-certificates", endpoint, untrusted.Err)
	}
	switch refusal := api.RefusalOf(err); {
	case refusal.Status == http.StatusUnauthorized:
		return plugins.Errorf(plugins.Invalid, "endpoint %s is not a MAAS API: it asks for a login where MAAS needs none", endpoint)
	case refusal.Cause == api.Conflict, refusal.Status == http.StatusTooManyRequests, refusal.Status == http.StatusRequestTimeout:
	case errors.Is(err, api.ErrNotMAAS), errors.Is(err, http.ErrSchemeMismatch):
		return plugins.Errorf(plugins.Invalid, "endpoint %s is not a MAAS API: %w", endpoint, err)
	case refusal.Status != 0 && refusal.Status < http.StatusInternalServerError:
		return plugins.Errorf(plugins.Invalid, "endpoint %s is not a MAAS API: it answered %d: %s", endpoint, refusal.Status, refusal.Text)
	}
	return plugins.Errorf(plugins.Transient, "endpoint %s: %w", endpoint, err)
}

// settledIf promises that a call is over if the one change that it asked of MAAS is.
func settledIf(refused, err error) error {
	if api.Concluded(refused) {
		return plugins.Settled(err)
	}
	return err
}

// failure gives a kind to an error that its caller has no better reading of.
func failure(doing string, err error) error {
	kind := plugins.Transient
	if r := api.RefusalOf(err); r.Cause == api.BadKey || r.Cause == api.SkewedClock || r.Status == http.StatusForbidden {
		kind = plugins.Unauthorised
	}
	return plugins.Errorf(kind, "%s: %w", doing, err)
}

// begin starts a call that may change what a claim holds, once no other is running.
func (p *provider) begin(ctx context.Context, claim plugins.Claim) (s *site, end func(), err error) {
	if s, err = p.site(); err != nil {
		return nil, nil, err
	}
	if claim == "" {
		return nil, nil, plugins.Errorf(plugins.Invalid, "the request has no claim")
	}
	if end, err = s.memory.claims.Lock(ctx, string(claim)); err != nil {
		return nil, nil, failure("waiting for an earlier call", err)
	}
	return s, end, nil
}
