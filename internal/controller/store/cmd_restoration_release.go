package store

import (
	"github.com/muster-ha/muster/internal/core/domain"
)

// upgradeRestored makes a newer release the restored cluster's own, as a
// finished upgrade does, and returns the cluster as it then is. An upgrade that
// the backup caught under way is called off.
func (tx *tx) upgradeRestored(cluster domain.Cluster, release domain.Release) (domain.Cluster, error) {
	format, err := tx.Format()
	if err != nil {
		return cluster, err
	}
	if release.Version == cluster.Version || release.Format < format {
		return cluster, domain.Conflictf("release %s, of format %d, cannot take over from %s, of format %d",
			release.Version, release.Format, cluster.Version, format)
	}
	for _, binary := range release.Binaries {
		binary.Name = binary.Name.At(release.Version)
		if err := tx.putBinary(binary); err != nil {
			return cluster, err
		}
	}
	if err := tx.stagePlugins(release.Descriptions); err != nil {
		return cluster, err
	}
	// In a new round, an agent that once failed to upgrade to this release tries again.
	cluster.Upgrade = domain.Upgrade{
		Rollout: domain.Rollout{Version: release.Version, Round: cluster.Upgrade.Round + 1}, Format: release.Format,
	}
	if err := tx.finishUpgrade(cluster); err != nil {
		return cluster, err
	}
	return tx.Cluster()
}
