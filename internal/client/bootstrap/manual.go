package bootstrap

import (
	"context"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
)

// onHost returns the request for a cluster whose cloud is its one host.
func onHost(request Request, secrets domain.Secrets) Request {
	request.Cloud.Spec.Credential = manualcloud.Credential(secrets.SSHKey)
	request.Cloud.Spec = manualcloud.With(request.Cloud.Spec, request.Host.Host)
	request.Placement = request.Host.Placement()
	return request
}

// savedCloud is the request's cloud as the client will need it to release machines.
func savedCloud(request Request) teardown.Cloud {
	cloud := request.Cloud
	if request.Host != nil {
		cloud.Spec = manualcloud.Ending(cloud.Spec)
	}
	return cloud
}

// admit lets the cluster in to the request's host, if it has one. withdraw
// undoes that, even if it failed.
func admit(ctx context.Context, request Request, seed domain.Seed) (withdraw func(context.Context) error, err error) {
	withdraw = func(context.Context) error { return nil }
	if request.Host == nil {
		return withdraw, nil
	}
	key, err := manualcloud.AuthorizedKey(seed.Cluster.UUID, seed.Secrets.SSHKey)
	if err != nil {
		return withdraw, err
	}
	return func(ctx context.Context) error {
		return errors.Annotate(request.Host.Withdraw(ctx, key), "the cluster's key may be left in authorized_keys")
	}, request.Host.Authorize(ctx, key)
}
