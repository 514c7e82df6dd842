package store

import (
	stderrors "errors"
	"net/netip"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Restoration continues the cluster from a backup, on a machine that a client acquired.
type Restoration struct {
	// Machine and Attempt are as in a domain.Seed.
	Machine   domain.Machine `json:"machine"`
	Attempt   domain.Attempt `json:"attempt"`
	KeyDigest domain.Digest  `json:"key"`
	// Skip is how many machine numbers may have been used since the backup.
	Skip int `json:"skip"`
	// Admin, if set, is a new certificate for the admin user. Every other waits for enable-user.
	Admin domain.CredentialID `json:"admin,omitempty"`
	// AdminKey is the digest of that certificate's key. It is stored from format 2.
	AdminKey domain.Digest `json:"admin-key,omitempty"`
	// Cloud, if set, is how the controllers' cloud is reached now.
	Cloud *plugins.Cloud `json:"cloud,omitempty"`
	// Release, if set, is what the new controller runs in place of the backup's own.
	Release *domain.Release `json:"release,omitempty"`
	// Locked are the claims whose instances bear a lock. They are recorded from format 2.
	Locked []plugins.Claim `json:"locked,omitempty"`
}

// holdUnfinished stops all that was under way, since a backup cannot tell how it ended.
func (tx *tx) holdUnfinished() (held []domain.MachineKey, err error) {
	if err := tx.holdRefreshes(); err != nil {
		return nil, err
	}
	machines, err := tx.machines(`SELECT record FROM machine`)
	for _, machine := range machines {
		if machine.Life != domain.Alive || !machine.Started() {
			machine.Held = true
			held = append(held, machine.Key)
			err = stderrors.Join(err, tx.putMachine(machine), tx.revokeSurrender(machine))
		}
	}
	return held, err
}

func (c Restoration) restore(tx *tx, cluster domain.Cluster, member domain.MemberID) (domain.MachineKey, error) {
	address, err := domain.ChoosePeerAddress(c.Attempt.Instance, cluster.Config.HASpace(), netip.Addr{}, true)
	if err != nil {
		return domain.MachineKey{}, domain.NotValidf("the new controller: %v", err)
	}
	if c.Skip < 0 {
		return domain.MachineKey{}, domain.NotValidf("machine numbers cannot go back")
	}
	info, err := tx.ModelContext(cluster.ControllerModel)
	if err != nil {
		return domain.MachineKey{}, err
	}
	if c.Cloud != nil {
		info.Cloud.Spec = *c.Cloud
	}
	if err := stderrors.Join(tx.putCloud(info.Cloud), tx.skipNumbers(c.Skip), c.admitAdmin(tx), tx.recordLocks(c.Locked...)); err != nil {
		return domain.MachineKey{}, err
	}
	// The rotation has most likely finished since the backup, and its old CA is not to be trusted again.
	if err := tx.finishRotation(); err != nil {
		return domain.MachineKey{}, err
	}
	c.Machine.Cloud = info.Cloud.Name
	err = tx.addFirstController(cluster.ControllerModel, c.Machine, c.Attempt, domain.Role{Member: member, PeerAddress: address}, c.KeyDigest)
	if err != nil {
		return domain.MachineKey{}, err
	}
	attempt, err := tx.Attempt(c.Attempt.Claim)
	return attempt.Machine, err
}

// admitAdmin lets in the restoring client, and nobody else.
func (c Restoration) admitAdmin(tx *tx) error {
	if c.Admin == "" {
		return nil
	}
	switch existing, err := tx.User(domain.AdminUser); {
	case err != nil && !domain.IsNotFound(err):
		return err
	case err == nil && existing.Access != domain.Superuser:
		// Whoever had the name with less access does not gain more.
		if _, err := tx.deleteUser(domain.AdminUser); err != nil {
			return err
		}
	}
	if err := tx.suspendUsers(); err != nil {
		return err
	}
	admin, err := tx.User(domain.AdminUser)
	if err != nil && !domain.IsNotFound(err) {
		return err
	}
	admin.Name, admin.Access, admin.Credentials = domain.AdminUser, domain.Superuser, append(admin.Credentials, c.Admin)
	return stderrors.Join(tx.putUser(admin), tx.recordAdminKey([]domain.CredentialID{c.Admin}, c.AdminKey))
}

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
