package restore

import (
	"cmp"
	"maps"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/binaries/release"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/recovery/backup"
)

// chooseRelease returns the release that the new controller runs in place of the
// backup's, or nil for the backup's own. What a restore protects against is up to
// the agent, so the default is the newer of the two.
//
// wanted is the operator's --agent-version, client is this program's version, and
// available is what the client has agents of, which may be nothing.
func chooseRelease(saved backup.Manifest, wanted, client string, available *release.Release) (*domain.Release, error) {
	own, offered := saved.Cluster.Version, cmp.Or(available.Number, client)
	switch {
	case wanted == own, wanted == "" && !version.Older(own, offered):
		return nil, nil
	case wanted != "" && !version.Older(own, wanted):
		return nil, errors.Errorf("the backup is of release %s, and cannot be restored as %s; restore it, then use upgrade-controller", own, wanted)
	case wanted != "" && wanted != offered:
		return nil, errors.Errorf("the backup has the agent of %s, and this client that of %s; for %s, give its archive with --agent-archive", own, offered, wanted)
	}
	arches := saved.Arches()
	missing := slices.DeleteFunc(slices.Clone(arches), func(arch string) bool { return slices.Contains(available.Arches(), arch) })
	if len(missing) > 0 {
		return nil, errors.Errorf("the backup is of release %[1]s, and this client has no agent of %[2]s for %[3]s; "+
			"give that archive with --agent-archive, or keep the backup's agent with --agent-version %[1]s", own, offered, domain.JoinIDs(missing))
	}
	// As in an upgrade, a plugin is taken only if the cluster has a use for it.
	binaries := slices.DeleteFunc(slices.Clone(available.Binaries), func(offer domain.Binary) bool {
		used := slices.ContainsFunc(saved.Binaries, func(b domain.Binary) bool { return b.Name == offer.Name })
		return !used || !slices.Contains(arches, offer.Arch)
	})
	return &domain.Release{Version: available.Number, Format: available.Format, Binaries: binaries}, nil
}

// programs returns the binaries that the new controller is to hold, and where each is.
func (r *Restore) programs() ([]domain.Binary, map[domain.Digest]string) {
	paths := map[domain.Digest]string{}
	for _, binary := range r.Backup.Binaries {
		paths[binary.SHA256] = r.Backup.Path(binary.SHA256)
	}
	if r.Upgrade == nil {
		return r.Backup.Binaries, paths
	}
	maps.Copy(paths, r.available.Paths)
	binaries := slices.Clone(r.Upgrade.Binaries)
	for _, old := range r.Backup.Binaries {
		replaced := slices.ContainsFunc(r.Upgrade.Binaries, func(b domain.Binary) bool { return b.Name == old.Name && b.Arch == old.Arch })
		switch {
		case old.Name == domain.AgentBinary:
			// The other models stay at it until upgrade-model.
			old.Name = old.Name.At(r.Backup.Cluster.Version)
		case replaced:
			continue
		}
		binaries = append(binaries, old)
	}
	return binaries, paths
}

// version returns the release that the new controller runs.
func (r *Restore) version() string {
	if r.Upgrade != nil {
		return r.Upgrade.Version
	}
	return r.Backup.Cluster.Version
}
