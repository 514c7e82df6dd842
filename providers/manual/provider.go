// Package manual provides machines on hosts that an operator has enrolled for
// SSH access.
//
// Its cloud is the list of those hosts. Each host keeps its own claim, so there
// is nothing to remember between calls.
package manual

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/plugins"
)

const (
	authSSHKey     = "ssh-key"
	attrPrivateKey = "private-key"
	configHosts    = "hosts"
	configForget   = "forget-key"

	// A script whose caller has gone may still be waiting for the host's lock.
	requestLifetime = time.Minute
)

// New returns the provider, for plugins.Serve.
func New() plugins.Provider { return &provider{} }

type provider struct {
	configured atomic.Pointer[site]
	// silent has the addresses of the hosts that did not answer the last List.
	silent sync.Map
}

// site is a configured cloud.
type site struct {
	hosts []host
	// endpoint names the host to use when there is no placement.
	endpoint string
	key      ssh.Signer
	forget   keyRemoval
}

// keyRemoval says which hosts lose the cluster's key when they are released.
type keyRemoval struct {
	all   bool
	named []plugins.InstanceID
}

var (
	_ plugins.CandidateLister = (*provider)(nil)
	_ plugins.Installer       = (*provider)(nil)
	_ plugins.Inspector       = (*provider)(nil)
)

func (*provider) Describe(context.Context) (plugins.Description, error) {
	return plugins.Description{
		Type: "manual",
		Credentials: []plugins.CredentialSchema{{
			AuthType:   authSSHKey,
			Attributes: []plugins.CredentialAttribute{{Name: attrPrivateKey, File: true}},
		}},
		// An operator who names a host has already chosen its size.
		Constraints: []string{"arch"},
		NamedHosts:  true,
		Traits:      plugins.Traits{EnrolledHosts: true, ConfigKeys: []string{configHosts, configForget}},
	}, nil
}

// Configure contacts no host: one that is down must not keep the others out of reach.
func (p *provider) Configure(_ context.Context, cloud plugins.Cloud) (plugins.Site, error) {
	if cloud.Credential.AuthType != authSSHKey {
		return plugins.Site{}, plugins.Errorf(plugins.Invalid, "a manual cloud needs a credential of auth-type %s", authSSHKey)
	}
	key, err := ssh.ParsePrivateKey([]byte(cloud.Credential.Attributes[attrPrivateKey]))
	if err != nil {
		return plugins.Site{}, plugins.Errorf(plugins.Invalid, "%s is not an unencrypted SSH private key", attrPrivateKey)
	}
	s := &site{endpoint: cloud.Endpoint, key: key}
	if s.hosts, err = parseHosts(cloud.Config[configHosts]); err != nil {
		return plugins.Site{}, err
	}
	if s.forget, err = parseKeyRemoval(cloud.Config[configForget]); err != nil {
		return plugins.Site{}, err
	}
	p.configured.Store(s)
	return plugins.Site{RequestLifetime: requestLifetime, ExactListings: true, SparesKept: true}, nil
}

func (p *provider) site() (*site, error) {
	if s := p.configured.Load(); s != nil {
		return s, nil
	}
	return nil, plugins.Errorf(plugins.Invalid, "the manual provider is not configured")
}

func parseKeyRemoval(value string) (keyRemoval, error) {
	if value == "true" || value == "false" {
		return keyRemoval{all: value == "true"}, nil
	}
	var f keyRemoval
	for id := range strings.FieldsSeq(value) {
		if !strings.HasPrefix(id, idPrefix) {
			return f, plugins.Errorf(plugins.Invalid, "%s has %q, but takes true, false or instance ids", configForget, id)
		}
		f.named = append(f.named, plugins.InstanceID(id))
	}
	return f, nil
}

func (f keyRemoval) names(h host) bool { return slices.Contains(f.named, h.id()) }

// causedRefusal reports whether a failure is only a host refusing the key after its removal.
func (f keyRemoval) causedRefusal(h host, err error) bool {
	return (f.all || f.names(h)) && plugins.KindOf(err) == plugins.Unauthorised
}
