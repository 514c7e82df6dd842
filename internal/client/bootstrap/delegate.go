package bootstrap

import (
	"cmp"
	"context"
	"reflect"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/plugins"
)

// Delegate returns the cloud as the controllers are to reach it. It precedes
// Provision, and [teardown.Providers.Revoke] undoes it, even if it failed.
func (f *FirstMachine) Delegate(ctx context.Context) (plugins.Cloud, error) {
	own := f.File.Clouds[f.Cloud]
	if !f.Info.Abilities.Delegate {
		return own.Spec, nil
	}
	own.Spec.Endpoint = cmp.Or(own.Spec.Endpoint, f.Info.Site.Endpoint)
	// An interrupt waits for the answer, or the request could land after the Revoke.
	delegated, err := teardown.Ask(context.WithoutCancel(ctx), func(ctx context.Context) (plugins.Cloud, error) {
		return f.Provider.Delegate(ctx, f.File.Cluster)
	})
	if err != nil {
		return plugins.Cloud{}, errors.Annotatef(err, "opening cloud %q to the controllers", f.Cloud)
	}
	own.Delegated = delegated.Endpoint != own.Spec.Endpoint || !reflect.DeepEqual(delegated.Credential, own.Spec.Credential)
	f.File.Clouds[f.Cloud] = own
	return delegated, f.File.Save()
}
