package clustercmd

import (
	"context"
	"maps"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/restore"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/clouddef"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// followMove looks for a cloud that has moved since this client or a backup saved its
// definition. It returns this client's present definition, with the saved credential,
// if that shows an instance of the cluster and the saved one does not. At another
// site every instance would seem to have gone, and the cluster would be forgotten
// with its nodes still allocated.
func (c catalogue) followMove(ctx context.Context, cluster plugins.ClusterID, saved teardown.Cloud) (_ plugins.Cloud, moved bool, _ error) {
	name := saved.Spec.Name
	defined, err := c.cloud(name)
	// Manual hosts have no endpoint, and the controllers reach a delegated cloud another way.
	if canMove := !saved.HasEnrolledHosts() && !saved.Delegated; err != nil || defined.Type != saved.Type || !canMove {
		return plugins.Cloud{}, false, nil
	}
	present, err := regionOf(defined, name, saved.Spec.Region)
	if err != nil || present.Endpoint == "" || clouddef.SameDefinition(present, saved.Spec) {
		return plugins.Cloud{}, false, nil
	}
	present.Credential = saved.Spec.Credential
	own := c.ownCredentials(ctx, saved)
	search := siteSearch{env: c.env, cluster: cluster, cloudType: saved.Type}

	oldSite, oldErr := search.connect(ctx, saved.Spec, append([]plugins.Credential{saved.Spec.Credential}, own...))
	if oldErr == nil {
		defer oldSite.Close()
		if present.Endpoint == saved.Spec.Endpoint {
			return plugins.Cloud{}, false, nil
		}
	} else {
		// The name may now be another site's, which is sent the saved credential only as a last resort.
		own = append(own, saved.Spec.Credential)
	}
	newSite, err := search.connect(ctx, present, own)
	var atNew, atOld claimSet
	if err == nil {
		defer newSite.Close()
		atNew, err = search.list(ctx, newSite)
	}
	if len(atNew) == 0 {
		if oldErr != nil && err != nil {
			c.env.Warnf("this client's newer definition does not work either: %v", err)
		} else if oldErr != nil {
			c.env.Warnf("this client's newer definition of cloud %q shows none of the controller's instances, so it is not used", name)
		}
		return plugins.Cloud{}, false, nil
	}
	if oldErr == nil {
		if atOld, err = search.list(ctx, oldSite); err != nil {
			return plugins.Cloud{}, false, errors.Annotatef(err, "cloud %q", name)
		}
	}
	switch {
	case len(atOld) == 0:
		c.env.Infof("Cloud %q has moved; using this client's definition, at %s", name, clouddef.RedactEndpoint(present.Endpoint))
		return present, true, nil
	case maps.Equal(atOld, atNew):
		return plugins.Cloud{}, false, nil
	default:
		return plugins.Cloud{}, false, errors.Errorf("cloud %q shows different instances of the controller at %s, where it was, and at %s, where this client has it, "+
			`so nothing was done; if one is a copy of the site, shut that down, and otherwise try again`,
			name, clouddef.RedactEndpoint(saved.Spec.Endpoint), clouddef.RedactEndpoint(present.Endpoint))
	}
}

// ownCredentials returns this client's credential for a cloud, if it has one.
func (c catalogue) ownCredentials(ctx context.Context, saved teardown.Cloud) []plugins.Credential {
	for _, name := range []string{saved.Credential, ""} {
		if cloud, err := c.resolve(ctx, saved.Spec.Name+"/"+saved.Spec.Region, name); err == nil {
			return []plugins.Credential{cloud.Spec.Credential}
		}
	}
	return nil
}

// siteSearch looks for a cluster's instances through definitions of one cloud.
type siteSearch struct {
	env       *command.Env
	cluster   plugins.ClusterID
	cloudType string
}

// claimSet is the claims on the cluster's instances that one site lists.
type claimSet map[plugins.Claim]bool

// connect uses the first of the credentials that the site takes.
func (s siteSearch) connect(ctx context.Context, spec plugins.Cloud, credentials []plugins.Credential) (providers teardown.Providers, err error) {
	err = errors.New("this client has no credential for it")
	for _, spec.Credential = range credentials {
		resources := teardown.Resources{Clouds: map[domain.CloudName]teardown.Cloud{domain.CloudName(spec.Name): {Type: s.cloudType, Spec: spec}}}
		if providers, err = teardown.Connect(ctx, resources, s.env.Logger()); plugins.KindOf(err) != plugins.Unauthorised {
			break
		}
	}
	return providers, err
}

func (s siteSearch) list(ctx context.Context, site teardown.Providers) (claimSet, error) {
	ctx, cancel := context.WithTimeout(ctx, pluginhost.ListTimeout)
	defer cancel()
	seen := claimSet{}
	for _, provider := range site {
		listed, err := provider.List(ctx, s.cluster)
		if err != nil {
			return nil, err
		}
		for _, instance := range listed {
			if instance.Mark.Cluster == s.cluster {
				seen[instance.Mark.Claim] = true
			}
		}
	}
	return seen, nil
}

// followMoves updates the records of the clouds that have moved, and does not save them.
func (r *teardownRun) followMoves(ctx context.Context) error {
	for name, cloud := range r.file.Clouds {
		spec, moved, err := r.catalogue.followMove(ctx, r.file.Cluster, cloud)
		if err != nil {
			return err
		}
		if moved {
			cloud.Spec, r.moved = spec, true
			r.file.Clouds[name] = cloud
		}
	}
	return nil
}

// followBackupsCloud points a restore at its cloud, if that has moved since the backup.
func (c catalogue) followBackupsCloud(ctx context.Context, request *restore.Request) error {
	for i, cloud := range request.Backup.Clouds {
		if cloud.Name != request.Backup.Model.Cloud {
			continue
		}
		saved := teardown.Cloud{Type: cloud.Description.Type, Spec: cloud.Spec, Credential: request.CredentialName}
		spec, moved, err := c.followMove(ctx, request.Backup.Cluster.UUID, saved)
		if err != nil {
			return err
		}
		if moved {
			request.Backup.Clouds[i].Spec = spec
		}
	}
	return nil
}
