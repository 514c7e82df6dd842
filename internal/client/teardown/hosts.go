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

// SaveHost adds a manual host to a controller's ledger. It reports false if
// this client lacks the key to log in to it.
func SaveHost(store *clientstore.Store, controller clientstore.Controller, name domain.CloudName, host manualcloud.Host) (saved bool, err error) {
	var ledger Ledger
	err = store.ChangeRecord(controller.Name, ledgerRecord, &ledger, func() {
		if saved = ledger.SSHKey != "" && ledger.Cluster == controller.UUID; saved {
			spec := manualcloud.New(name, ledger.SSHKey)
			spec.Config = ledger.Clouds[name].Spec.Config
			ledger.Clouds[name] = Cloud{Type: manualcloud.Type, Spec: manualcloud.Ending(manualcloud.With(spec, host))}
		}
	})
	if errors.Is(err, clientstore.ErrNotFound) {
		return false, nil
	}
	return saved, err
}

// HasEnrolledHosts reports whether the cloud consists of hosts that were enrolled over SSH.
func (c Cloud) HasEnrolledHosts() bool { return cloudtraits.OfType(c.Type).EnrolledHosts }

// HasHosts reports whether the ledger names any manual host.
func (l Ledger) HasHosts() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(l.Clouds)), func(c Cloud) bool {
		return c.HasEnrolledHosts() && len(manualcloud.Hosts(c.Spec)) > 0
	})
}

// WithoutHost returns the ledger less a manual host, and whether it had it.
func (l Ledger) WithoutHost(id plugins.InstanceID) (Ledger, bool) {
	found := false
	l = l.onlyHosts(func(other plugins.InstanceID) bool {
		found = found || other == id
		return other != id
	})
	return l, found
}

// onlyHosts keeps the manual hosts that keep accepts, to lose the cluster's key
// as they are released.
func (l Ledger) onlyHosts(keep func(plugins.InstanceID) bool) Ledger {
	l.Clouds = maps.Clone(l.Clouds)
	for name, cloud := range l.Clouds {
		if cloud.HasEnrolledHosts() {
			cloud.Spec = manualcloud.Ending(manualcloud.Only(cloud.Spec, keep))
			l.Clouds[name] = cloud
		}
	}
	return l
}

// claimsHost reports whether a claim may hold a manual host.
func (l Ledger) claimsHost(id plugins.InstanceID) bool {
	return slices.ContainsFunc(l.Claims, func(c Claim) bool { return c.Instance == id || c.Candidate.ID == string(id) })
}
