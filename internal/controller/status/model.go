package status

import (
	"cmp"
	"fmt"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Model returns the status of a model.
func Model(setting store.ModelContext) *musterv1.ModelInfo {
	model := setting.Model
	return &musterv1.ModelInfo{
		Name: model.Name, Uuid: string(model.UUID), Life: Life(model.Life),
		Cloud: string(setting.Cloud.Name), Region: setting.Cloud.Spec.Region,
		Version: setting.Cluster.RolloutOf(model).Version, Upgrade: modelUpgradeNote(setting.Cluster, model),
		IsController: model.UUID == setting.Cluster.ControllerModel,
	}
}

// UpgradeNote says what the controllers' upgrade waits for, if the model is theirs.
func UpgradeNote(cluster domain.Cluster, model domain.Model) string {
	if upgrade := cluster.Upgrade; model.UUID == cluster.ControllerModel && (upgrade.Version != "" || upgrade.Note != "") {
		return fmt.Sprintf("upgrade to %s: %s", cmp.Or(upgrade.Version, cluster.Version), cmp.Or(upgrade.Note, "under way"))
	}
	return ""
}

// modelUpgradeNote is UpgradeNote, or says that a model lags behind the controllers.
func modelUpgradeNote(cluster domain.Cluster, model domain.Model) string {
	if cluster.RolloutOf(model).Version != cluster.Version {
		return fmt.Sprintf("the controllers run %s; to upgrade this model: muster upgrade-model -m %s", cluster.Version, model.Name)
	}
	return UpgradeNote(cluster, model)
}

// machineUpgradeNote says why a machine does not run the release that it is to.
func machineUpgradeNote(cluster domain.Cluster, model domain.Model, machine domain.Machine) string {
	rollout, behind := cluster.Behind(model, machine)
	_, due := cluster.UpgradeDue(model, machine)
	switch failure := machine.FailureOf(rollout); {
	case !behind || machine.Life != domain.Alive:
		return ""
	case failure != "":
		return fmt.Sprintf("upgrade to %s failed, so it stays on %s: %s", rollout.Version, machine.Agent.Version, failure)
	case due:
		return fmt.Sprintf("upgrading from %s to %s", machine.Agent.Version, rollout.Version)
	default:
		return fmt.Sprintf("on %s until its turn for %s", machine.Agent.Version, rollout.Version)
	}
}
