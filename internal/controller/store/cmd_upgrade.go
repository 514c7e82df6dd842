package store

import (
	stderrors "errors"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// AdvanceUpgrade records the leader's choice of the controller whose turn it is to be upgraded.
type AdvanceUpgrade struct {
	// Round is the upgrade's Round when the choice was made.
	Round    int                    `json:"round"`
	Progress domain.UpgradeProgress `json:"progress"`
}

func (c AdvanceUpgrade) apply(tx *tx) (Done, error) {
	cluster, err := tx.Cluster()
	if err != nil {
		return Done{}, err
	}
	if cluster.Upgrade.Round != c.Round {
		return Done{}, domain.Conflictf("the upgrade was ordered again after this step was decided")
	}
	cluster.Upgrade.UpgradeProgress = c.Progress
	return Done{}, tx.putCluster(cluster)
}

// FinishUpgrade makes the staged release the cluster's own, once every member
// runs it: its format, its plugins, and its agent for new controllers. The other
// models stay at the release they had.
type FinishUpgrade struct {
	Round int `json:"round"`
}

func (c FinishUpgrade) apply(tx *tx) (Done, error) {
	controllers, err := tx.Controllers()
	if err != nil {
		return Done{}, err
	}
	if err := c.check(controllers); err != nil {
		return Done{}, err
	}
	return Done{}, tx.finishUpgrade(controllers.Cluster)
}

// finishUpgrade stores the cluster at the release that its Upgrade names.
func (tx *tx) finishUpgrade(cluster domain.Cluster) error {
	upgrade := cluster.Upgrade
	if upgrade.Version != cluster.Version {
		if err := tx.leaveModelsBehind(cluster); err != nil {
			return err
		}
		if err := tx.switchBinaries(cluster); err != nil {
			return err
		}
	}
	cluster.Version = upgrade.Version
	cluster.Upgrade = domain.Upgrade{Rollout: domain.Rollout{Round: upgrade.Round, HealthTimeout: upgrade.HealthTimeout}}
	if err := tx.putCluster(cluster); err != nil {
		return err
	}
	if err := tx.putSingleton(stagedPluginsRecord, nil); err != nil {
		return err
	}
	return tx.raiseFormat(upgrade.Format)
}

func (c FinishUpgrade) check(controllers domain.Controllers) error {
	upgrade := controllers.Cluster.Upgrade
	if upgrade.Version == "" || upgrade.Round != c.Round || upgrade.Turn != "" {
		return domain.Conflictf("that upgrade is not about to finish")
	}
	for _, member := range controllers.Membership.Members {
		if _, known := controllers.ByMember(member.ID); !known {
			return domain.Conflictf("member %s has no machine, so its release is not known", member.ID)
		}
	}
	for _, machine := range controllers.Machines {
		if machine.Member() != "" && (!machine.Started() || machine.Agent.Version != upgrade.Version) {
			return domain.Conflictf("machine %s does not run %s", machine.Key.ID, upgrade.Version)
		}
	}
	return nil
}

func (tx *tx) leaveModelsBehind(cluster domain.Cluster) error {
	models, err := tx.Models()
	for _, model := range models {
		if model.UUID == cluster.ControllerModel {
			continue
		}
		if model.Rollout = cluster.RolloutOf(model); model.Rollout.Version == cluster.Upgrade.Version {
			model.Rollout.Version = ""
		}
		err = stderrors.Join(err, tx.putModel(model))
	}
	return err
}

// switchBinaries keeps the old agents for the models that lag, and the plugins
// that the release does not replace.
func (tx *tx) switchBinaries(cluster domain.Cluster) error {
	agents, err := tx.Agents(cluster, cluster.Upgrade.Version)
	if err != nil {
		return err
	}
	binaries, err := tx.Binaries()
	for _, binary := range binaries {
		switch name, release := binary.Name.Split(); {
		case release != "":
		case name == domain.AgentBinary:
			err = stderrors.Join(err, tx.renameBinary(binary, name.At(cluster.Version)))
		case !slices.Contains(archesOf(agents), binary.Arch):
			err = stderrors.Join(err, tx.deleteBinary(binary))
		}
	}
	for _, binary := range binaries {
		if name, release := binary.Name.Split(); release == cluster.Upgrade.Version {
			err = stderrors.Join(err, tx.renameBinary(binary, name))
		}
	}
	if err != nil {
		return err
	}
	descriptions, err := readSingleton[[]plugins.Description](tx.Reader, stagedPluginsRecord)
	for _, description := range descriptions {
		err = stderrors.Join(err, tx.updateDescriptions(description.Type, description))
	}
	return err
}

// ReportUpgradeFailure records that an agent stays on its old release.
type ReportUpgradeFailure struct {
	Claim   plugins.Claim         `json:"claim"`
	Failure domain.UpgradeFailure `json:"failure"`
}

func (c ReportUpgradeFailure) apply(tx *tx) (Done, error) {
	machine, _, err := tx.Holder(c.Claim)
	if err != nil {
		return Done{}, err
	}
	machine.UpgradeFailure = &c.Failure
	return Done{}, tx.putMachine(machine)
}

// PruneBinaries forgets the binaries that nothing refers to.
type PruneBinaries struct{}

func (PruneBinaries) apply(tx *tx) (Done, error) {
	unneeded, err := tx.UnneededBinaries()
	for _, binary := range unneeded {
		err = stderrors.Join(err, tx.deleteBinary(binary))
	}
	return Done{}, err
}
