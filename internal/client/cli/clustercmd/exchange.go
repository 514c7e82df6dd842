package clustercmd

import (
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/cloudfile"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// exchange has a cloud's provider turn secrets that work once, such as LXD's trust
// tokens, into credentials that last. It replaces each such credential in offered, and
// calls spent before it goes on to the next. An empty region is the cloud's default.
func (c catalogue) exchange(ctx context.Context, name, cloudType, region string, offered map[string]plugins.Credential, spent func(name string) error) error {
	clouds, err := c.clouds()
	if err != nil {
		return err
	}
	// If this client does not know the cloud or the region, the provider is told just
	// the name. Only the provider can say whether it needs more.
	cloud := plugins.Cloud{Name: name}
	if choice, unknown := cloudfile.Resolve(clouds, nil, name+"/"+region, ""); unknown == nil {
		cloud = choice.Cloud
	}
	for _, credential := range names(offered) {
		path, err := pluginhost.Find(cloudType)
		if err != nil {
			return err
		}
		cloud.Credential = offered[credential]
		exchange, err := askForExchange(ctx, path, cloud)
		if err != nil {
			return errors.Annotatef(err, "credential %q", credential)
		}
		if exchange.Note != "" {
			c.env.Infof("Credential %q: %s", credential, exchange.Note)
		}
		if sameCredential(exchange.Credential, offered[credential]) {
			continue
		}
		offered[credential] = exchange.Credential
		if err := spent(credential); err != nil {
			return err
		}
	}
	return nil
}

// askForExchange waits for the plugin's answer even after an interrupt: the secret may be spent by then.
func askForExchange(ctx context.Context, path string, cloud plugins.Cloud) (plugins.Exchange, error) {
	return teardown.Call(context.WithoutCancel(ctx), func(ctx context.Context) (plugins.Exchange, error) {
		client, err := plugins.Launch(ctx, plugins.LaunchConfig{Path: path})
		if err != nil {
			return plugins.Exchange{}, err
		}
		defer client.Close()
		if !client.Abilities().Exchange {
			return plugins.Exchange{Credential: cloud.Credential}, nil
		}
		return client.ExchangeCredential(ctx, cloud)
	})
}
