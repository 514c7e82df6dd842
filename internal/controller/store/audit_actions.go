package store

import (
	"maps"
	"slices"
	"strconv"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/sshkeys"
	"github.com/muster-ha/muster/plugins"
)

// What the audit log shows of each user's command. Only what is named here reaches
// the log, so a new field cannot leak into it. The result is zero if the command
// was refused, and the last parameter is the state's format.

func (c Audit) audit(_ Done, _ int) AuditAction {
	c.AuditAction.Model = c.Model
	return c.AuditAction
}

func (c Destroy) audit(_ Done, format int) AuditAction {
	return AuditAction{Action: "destroy-controller", Details: details("force", ifSet(c.Force && format >= 2))}
}

func (c EnableHA) audit(changes HAChanges, _ int) AuditAction {
	action := AuditAction{Action: "enable-ha", Machines: changes.changedIDs(), Details: details("constraints", c.Constraints.String())}
	if c.Count > 0 {
		action.Details["count"] = strconv.Itoa(c.Count)
	}
	return action
}

func (c StartMaintenance) audit(_ Done, _ int) AuditAction {
	return AuditAction{Action: "maintenance", Machines: []domain.MachineID{c.Machine}, Details: details("for", c.For.String())}
}

func (c EndMaintenance) audit(_ bool, _ int) AuditAction {
	return AuditAction{Action: "maintenance", Machines: []domain.MachineID{c.Machine}, Details: details("done", "true")}
}

func (c AddModel) audit(_ domain.Model, format int) AuditAction {
	action := AuditAction{Action: "add-model", Model: c.UUID, Details: ConfigChange{Set: c.Config}.details(format)}
	action.Details["name"] = c.Name
	return action
}

func (c DestroyModel) audit(removals []Removal, _ int) AuditAction {
	return AuditAction{Action: "destroy-model", Model: c.Model, Machines: removedIDs(removals), Units: removedUnits(removals), Details: details("force", ifSet(c.Force))}
}

func (c SetControllerConfig) audit(_ []string, format int) AuditAction {
	return AuditAction{Action: "controller-config", Details: c.details(format)}
}

func (c SetModelDefaults) audit(_ []string, format int) AuditAction {
	return AuditAction{Action: "model-defaults", Details: c.details(format)}
}

func (c SetModelConfig) audit(_ []string, format int) AuditAction {
	return AuditAction{Action: "model-config", Model: c.Model, Details: c.details(format)}
}

func (c SetConstraints) audit(_ Done, _ int) AuditAction {
	return AuditAction{Action: "set-model-constraints", Model: c.Model, Details: map[string]string{"constraints": c.Constraints.String()}}
}

func (c SetSpaces) audit(_ Done, _ int) AuditAction {
	return AuditAction{Action: "reload-spaces", Details: details("cloud", string(c.Cloud))}
}

func (c SetCredential) audit(_ Done, _ int) AuditAction {
	return AuditAction{Action: "update-credential", Details: details("cloud", string(c.Cloud))}
}

func (c UpdateCloud) audit(_ Done, format int) AuditAction {
	return AuditAction{Action: "update-cloud", Details: details(
		"cloud", string(c.Cloud), "endpoint", hideSecrets(format, "endpoint", c.Endpoint), "skip-tls-verify", ifSet(c.SkipTLSVerify))}
}

func (c AddPlugin) audit(_ domain.Digest, _ int) AuditAction {
	return AuditAction{Action: "add-plugin", Details: details("type", c.Type, "arch", c.Arch, "sha256", string(c.SHA256))}
}

func (c AddMachines) audit(added Added, _ int) AuditAction {
	return AuditAction{Action: "add-machine", Model: c.Model, Machines: added.IDs, Details: details(
		"base", constraints.FormatBase(c.Base), "constraints", c.Constraints.String(), "placement", c.Placement.String())}
}

func (c AddHost) audit(machine domain.Machine, _ int) AuditAction {
	return AuditAction{Action: "add-machine", Model: c.Model, Machines: listOf(machine.Key.ID), Details: details("host", c.Target)}
}

func (c AdoptInstance) audit(machine domain.MachineKey, _ int) AuditAction {
	return AuditAction{Action: "adopt-machine", Model: c.Model, Machines: listOf(machine.ID), Details: details("instance", string(c.Instance))}
}

func (c TakeBack) audit(_ Done, _ int) AuditAction {
	ids := lists.Map(c.Instances, func(instance plugins.Instance) plugins.InstanceID { return instance.ID })
	return AuditAction{Action: "adopt-machine", Details: details("taken-back", domain.JoinIDs(ids))}
}

func (c Declare) audit(declared Declared, _ int) AuditAction {
	action := AuditAction{Action: "apply", Model: c.Model, Details: details("prune", ifSet(c.Options.Prune), "controllers", domain.JoinIDs(declared.Controllers.changedIDs()))}
	byFate := map[declaration.Fate][]domain.MachineID{}
	for _, entry := range declared.Machines {
		if entry.Fate != declaration.Kept && entry.Fate != declaration.Surplus {
			action.Machines, byFate[entry.Fate] = append(action.Machines, entry.ID), append(byFate[entry.Fate], entry.ID)
		}
	}
	for fate, ids := range byFate {
		action.Details[string(fate)] = domain.JoinIDs(ids)
	}
	auditGroups(&action, c.Declaration.Machines, declared.Machines)
	return action
}

func (c RetryProvisioning) audit(retries []Retry, _ int) AuditAction {
	action := AuditAction{Action: "retry-provisioning", Model: c.Model, Details: details(
		"all", ifSet(c.All), "constraints", c.Constraints.String(), "placement", c.Placement.String())}
	for _, retry := range retries {
		if retry.Refusal == "" {
			action.Machines = append(action.Machines, retry.ID)
		}
	}
	return action
}

func (c RemoveMachines) audit(removals []Removal, _ int) AuditAction {
	action := AuditAction{Action: "remove-machine", Model: c.Model, Machines: c.IDs, Details: details("force", ifSet(c.Force), "keep-instance", ifSet(c.KeepInstance), "release", ifSet(c.Release))}
	if len(removals) > 0 {
		action.Machines, action.Units = removedIDs(removals), removedUnits(removals)
	}
	return action
}

func (c AddUser) audit(_ domain.Invitation, _ int) AuditAction {
	return AuditAction{Action: "add-user", Details: details("name", string(c.User), "access", string(c.Access))}
}

func (c ResetUser) audit(_ domain.Invitation, _ int) AuditAction {
	return AuditAction{Action: "reset-user", Details: details("name", string(c.User))}
}

func (c RescueAdmin) audit(_ domain.Invitation, _ int) AuditAction {
	return AuditAction{Action: "reset-admin", Details: details("name", string(c.User))}
}

func (RegisterUser) audit(Done, int) AuditAction { return AuditAction{Action: "register"} }

func (c EnableUser) audit(enabled Enabled, _ int) AuditAction {
	return AuditAction{Action: "enable-user", Details: details("name", string(c.User), "added-keys", userFingerprints(enabled.Keys))}
}

func (c RemoveUser) audit(removal UserRemoval, _ int) AuditAction {
	return AuditAction{Action: "remove-user", Details: details("name", string(c.User), "removed-keys", userFingerprints(removal.Keys))}
}

func (c ChangeSSHKeys) audit(changes sshkeys.Changes, _ int) AuditAction {
	action := AuditAction{Action: "add-ssh-key", Model: c.Model, Details: details(
		"added", fingerprints(changes.Added), "removed", fingerprints(changes.Removed), "user", string(c.For))}
	if len(c.Add) == 0 {
		action.Action = "remove-ssh-key"
	}
	return action
}

func (c OrderUpgrade) audit(plan UpgradePlan, _ int) AuditAction {
	return AuditAction{Action: "upgrade-controller", Details: details("from", plan.From, "to", c.Version, "added-arches", domain.JoinIDs(plan.AddedArches))}
}

func (c OrderModelUpgrade) audit(plan ModelUpgradePlan, _ int) AuditAction {
	return AuditAction{Action: "upgrade-model", Model: c.Model, Details: details("from", plan.From, "to", plan.To)}
}

// details takes names and values by turns, and leaves out the empty values.
func details(pairs ...string) map[string]string {
	all := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		all[pairs[i]] = pairs[i+1]
	}
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return all
}

func ifSet(flag bool) string {
	if flag {
		return "true"
	}
	return ""
}

func (c ConfigChange) details(format int) map[string]string {
	all := make(map[string]string, len(c.Set)+len(c.Reset))
	for _, key := range c.Reset {
		all[key] = "(reset)"
	}
	for key, value := range c.Set {
		all[key] = hideSecrets(format, key, value)
	}
	return all
}

// listOf returns a list of the one id, or none for "".
func listOf(id domain.MachineID) []domain.MachineID {
	if id == "" {
		return nil
	}
	return []domain.MachineID{id}
}

func removedIDs(removals []Removal) []domain.MachineID {
	return lists.Map(removals, func(removal Removal) domain.MachineID { return removal.ID })
}

func (c HAChanges) changedIDs() []domain.MachineID {
	return slices.Concat(idsOf(c.Added), c.Converted, c.Reconstrained)
}
