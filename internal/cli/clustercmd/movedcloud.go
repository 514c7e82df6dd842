package clustercmd

import (
	"context"
	"slices"

	"github.com/muster-ha/muster/internal/cli/command"
	"github.com/muster-ha/muster/internal/cloudfile"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/manualcloud"
	"github.com/muster-ha/muster/internal/pluginhost"
	"github.com/muster-ha/muster/internal/restore"
	"github.com/muster-ha/muster/internal/teardown"
	"github.com/muster-ha/muster/plugins"
)

// followMove looks for a cloud that has moved since a ledger or a backup saved its
// definition. It returns this client's present definition only if the saved one no
// longer works and the present one shows an instance of the cluster. At another
// site every instance would seem to have gone, and the cluster would be forgotten
// with its nodes still held.
func (c catalogue) followMove(ctx context.Context, env *command.Env, cluster plugins.ClusterID, saved teardown.Cloud) (_ plugins.Cloud, moved bool) {
	defined, err := c.cloud(saved.Spec.Name)
	if err != nil || defined.Type != saved.Type || saved.Type == manualcloud.Type || saved.Delegated {
		return plugins.Cloud{}, false
	}
	present, err := regionOf(defined, saved.Spec.Name, saved.Spec.Region)
	if err != nil || present.Endpoint == "" || cloudfile.SameDefinition(present, saved.Spec) {
		return plugins.Cloud{}, false
	}
	present.Credential = saved.Spec.Credential
	name := domain.CloudName(present.Name)
	connect := func(spec plugins.Cloud) (teardown.Providers, error) {
		return teardown.Connect(ctx, teardown.Ledger{Clouds: map[domain.CloudName]teardown.Cloud{name: {Type: saved.Type, Spec: spec}}}, env.Logger())
	}
	if providers, err := connect(saved.Spec); err == nil {
		providers.Close()
		return plugins.Cloud{}, false
	}
	providers, err := connect(present)
	if err != nil {
		env.Warnf("this client's newer definition does not work either: %v", err)
		return plugins.Cloud{}, false
	}
	defer providers.Close()
	bounded, cancel := context.WithTimeout(ctx, pluginhost.ListTimeout)
	defer cancel()
	listed, err := providers[name].List(bounded, cluster)
	switch {
	case err != nil:
		env.Warnf("this client's newer definition of cloud %q cannot be checked: %v", name, err)
	case !slices.ContainsFunc(listed, func(instance plugins.Instance) bool { return instance.Mark.Cluster == cluster }):
		env.Warnf("this client's newer definition of cloud %q shows none of the controller's instances, so it is not used", name)
	default:
		env.Infof("Cloud %q has moved; using this client's definition, at %s", name, cloudfile.RedactEndpoint(present.Endpoint))
		return present, true
	}
	return plugins.Cloud{}, false
}

// followMoves updates the ledger with the clouds that have moved. It saves them,
// since after the last release nothing would show that they are the right ones.
func (e *ending) followMoves(ctx context.Context) error {
	for name, cloud := range e.book.Clouds {
		if spec, moved := e.catalogue.followMove(ctx, e.env, e.book.Cluster, cloud); moved {
			cloud.Spec = spec
			e.book.Clouds[name] = cloud
			if err := e.book.Save(); err != nil {
				return err
			}
		}
	}
	return nil
}

// followBackupsCloud points a restore at its cloud, if that has moved since the backup.
func followBackupsCloud(ctx context.Context, env *command.Env, c catalogue, request *restore.Request) {
	for i, cloud := range request.Backup.Clouds {
		if cloud.Name != request.Backup.Model.Cloud {
			continue
		}
		if request.CredentialName != "" {
			cloud.Spec.Credential = request.Credential
		}
		if spec, moved := c.followMove(ctx, env, request.Backup.Cluster.UUID, teardown.Cloud{Type: cloud.Description.Type, Spec: cloud.Spec}); moved {
			request.Backup.Clouds[i].Spec = spec
		}
	}
}
