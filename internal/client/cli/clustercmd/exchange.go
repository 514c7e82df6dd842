package clustercmd

import (
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cloudfile"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// exchanger has a cloud's provider turn secrets that work once, such as LXD's
// trust tokens, into credentials that last.
type exchanger struct {
	env       *command.Env
	cloudType string
	cloud     plugins.Cloud
}

// exchanger returns one for a region of a cloud, or for its default region. If
// this client does not know the cloud, the provider is told just its name.
func (c catalogue) exchanger(env *command.Env, name, cloudType, region string) (exchanger, error) {
	e := exchanger{env: env, cloudType: cloudType, cloud: plugins.Cloud{Name: name}}
	clouds, err := c.clouds()
	// Whether the cloud or the region is needed, only the provider can say.
	if choice, unknown := cloudfile.Resolve(clouds, nil, name+"/"+region, ""); unknown == nil {
		e.cloud = choice.Cloud
	}
	return e, err
}

// exchange returns the credential to keep in place of the given one. For most
// it is the same.
func (e exchanger) exchange(ctx context.Context, name string, given plugins.Credential) (plugins.Credential, error) {
	path, err := pluginhost.Find(e.cloudType)
	if err != nil {
		return plugins.Credential{}, err
	}
	// An interrupt waits for the answer: the secret may be spent by then.
	exchange, err := teardown.Call(context.WithoutCancel(ctx), func(ctx context.Context) (plugins.Exchange, error) {
		client, err := plugins.Launch(ctx, plugins.LaunchConfig{Path: path})
		if err != nil {
			return plugins.Exchange{}, err
		}
		defer client.Close()
		if !client.Abilities().Exchange {
			return plugins.Exchange{Credential: given}, nil
		}
		e.cloud.Credential = given
		return client.ExchangeCredential(ctx, e.cloud)
	})
	if err != nil {
		return plugins.Credential{}, errors.Annotatef(err, "credential %q", name)
	}
	if exchange.Note != "" {
		e.env.Infof("Credential %q: %s", name, exchange.Note)
	}
	return exchange.Credential, nil
}
