package teardown

import (
	"maps"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/core/cloudtraits"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
	"github.com/muster-ha/muster/plugins"
)

// SaveHost adds a manual host to a controller's resources. It reports false if
// this client lacks the key to log in to it.
func SaveHost(store *clientstore.Store, controller clientstore.Controller, name domain.CloudName, host manualcloud.Host) (saved bool, err error) {
	var resources Resources
	err = store.ChangeRecord(controller.Name, resourcesRecord, &resources, func() {
		if saved = resources.SSHKey != "" && resources.Cluster == controller.UUID; saved {
			spec := manualcloud.New(name, resources.SSHKey)
			spec.Config = resources.Clouds[name].Spec.Config
			resources.Clouds[name] = Cloud{Type: manualcloud.Type, Spec: manualcloud.Ending(manualcloud.With(spec, host))}
		}
	})
	if errors.Is(err, errors.NotFound) {
		return false, nil
	}
	return saved, err
}

// HasEnrolledHosts reports whether the cloud consists of hosts that were enrolled over SSH.
func (c Cloud) HasEnrolledHosts() bool { return cloudtraits.OfType(c.Type).EnrolledHosts }

// HasHosts reports whether the resources name any manual host.
func (r Resources) HasHosts() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r.Clouds)), func(c Cloud) bool {
		return c.HasEnrolledHosts() && len(manualcloud.Hosts(c.Spec)) > 0
	})
}

// WithoutHost returns the resources less a manual host, and whether it was among them.
func (r Resources) WithoutHost(id plugins.InstanceID) (Resources, bool) {
	found := false
	r = r.onlyHosts(func(other plugins.InstanceID) bool {
		found = found || other == id
		return other != id
	})
	return r, found
}

// onlyHosts keeps the manual hosts that keep accepts, to lose the cluster's key
// as they are released.
func (r Resources) onlyHosts(keep func(plugins.InstanceID) bool) Resources {
	r.Clouds = maps.Clone(r.Clouds)
	for name, cloud := range r.Clouds {
		if cloud.HasEnrolledHosts() {
			cloud.Spec = manualcloud.Ending(manualcloud.Only(cloud.Spec, keep))
			r.Clouds[name] = cloud
		}
	}
	return r
}

// claimsHost reports whether a claim may hold a manual host.
func (r Resources) claimsHost(id plugins.InstanceID) bool {
	return slices.ContainsFunc(r.Claims, func(c Claim) bool { return c.Instance == id || c.Candidate.ID == string(id) })
}
