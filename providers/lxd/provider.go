// Package lxd provides machines as containers and virtual machines of LXD or
// Incus. What its comments say of LXD holds for both, unless they say otherwise.
//
// An instance is named after its claim, so LXD itself refuses to make two, and
// carries its mark in user.muster.* keys from the moment it is created.
package lxd

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

const (
	settingProject     = "project"
	settingImageServer = "lxd-image-server"
	defaultProject     = "default"

	// Images are downloaded before an instance is asked for, so an abandoned
	// creation waits at most for an image to cross between cluster members.
	requestLifetime = 5 * time.Minute
)

// New returns the provider, for plugins.Serve.
func New() plugins.Provider { return &provider{} }

type provider struct {
	configured atomic.Pointer[site]
	// locks queues the changes to each instance: LXD would fail the second.
	locks providerutil.Locks
}

// site is a configured cloud.
type site struct {
	api   *rest.Client
	cloud plugins.Cloud
	// name is the server's, and the one zone of an LXD that is no cluster.
	name string
	// host is nil unless this LXD makes containers for the machine it runs on.
	host *containerHost
	// restricted is what the server last said: the credential is no administrator's.
	restricted atomic.Bool
}

var (
	_ plugins.CandidateLister     = (*provider)(nil)
	_ plugins.ZoneLister          = (*provider)(nil)
	_ plugins.SpaceLister         = (*provider)(nil)
	_ plugins.Installer           = (*provider)(nil)
	_ plugins.Delegator           = (*provider)(nil)
	_ plugins.CredentialExchanger = (*provider)(nil)
	_ plugins.Inspector           = (*provider)(nil)
)

func (*provider) Describe(context.Context) (plugins.Description, error) {
	return plugins.Description{
		Type: "lxd",
		Settings: []plugins.Setting{{
			Key: settingProject, Type: plugins.SettingString, Default: defaultProject,
			Help: "The LXD project for new instances",
		}, {
			Key: settingImageServer, Type: plugins.SettingString, Default: ubuntuImageServer,
			Help: "The simplestreams server for bases that have no local image, or " + noImageServer + ". On Incus the default stands for its own",
		}},
		Credentials: credentialSchemas(),
		Constraints: []string{"arch", "cores", "mem", "root-disk", "root-disk-source", "spaces", "virt-type", "zones"},
		NamedHosts:  true,
		Traits:      plugins.Traits{SizedOnHost: true},
	}, nil
}

func (p *provider) Configure(ctx context.Context, cloud plugins.Cloud) (plugins.Site, error) {
	// Refusing these keeps a trust password from ever being stored on a controller.
	if needsExchange(cloud.Credential) {
		return plugins.Site{}, plugins.Errorf(plugins.Invalid, "the credential's %s or %s has yet to be exchanged for a certificate: run muster add-credential %s -f FILE",
			trustToken, trustPassword, cloud.Name)
	}
	host, err := parseContainerHost(cloud.Config)
	if err != nil {
		return plugins.Site{}, err
	}
	var found string
	if cloud.Endpoint == "" {
		if found, err = localEndpoint(ctx); err != nil {
			return plugins.Site{}, err
		}
		cloud.Endpoint = found
	}
	api, err := newClient(cloud)
	if err != nil {
		return plugins.Site{}, err
	}
	s := &site{api: api, cloud: cloud, host: host}
	server, err := s.server(ctx)
	if err != nil {
		return plugins.Site{}, err
	}
	// An older LXD would quietly list one project, and the others' instances would seem lost.
	if !slices.Contains(server.Extensions, "instance_all_projects") {
		return plugins.Site{}, plugins.Errorf(plugins.Invalid, "this LXD is too old: muster needs 5.0 or later")
	}
	s.name, api.Product = server.Environment.Name, server.Product()
	p.configured.Store(s)
	return plugins.Site{RequestLifetime: requestLifetime, SparesKept: true, AppliesLXDProfiles: true, Endpoint: found}, nil
}

func (p *provider) site() (*site, error) {
	if s := p.configured.Load(); s != nil {
		return s, nil
	}
	return nil, plugins.Errorf(plugins.Invalid, "the lxd provider is not configured")
}

func (s *site) server(ctx context.Context) (rest.Server, error) {
	server, err := rest.Get[rest.Server](ctx, s.api, rest.Path(""))
	if err != nil {
		return server, err
	}
	if !server.Trusted() {
		return server, plugins.Errorf(plugins.Unauthorised, "the server does not trust the client certificate: add it with lxc config trust add, or incus config trust add-certificate")
	}
	// Only an administrator is shown the address that the server listens on.
	s.restricted.Store(!isLocal(s.cloud) && server.Setting(keyListen) == "" && server.Setting("cluster.https_address") == "")
	return server, nil
}
