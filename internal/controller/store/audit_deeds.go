package store

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Only what is named here reaches the audit log, so a new field cannot leak into it.
func init() {
	audited(func(c Audit, _ Done) Deed {
		c.Deed.Model = c.Model
		return c.Deed
	})
	audited(func(c AddMachines, added Added) Deed {
		return Deed{"add-machine", c.Model, added.IDs, details(
			"base", constraints.FormatBase(c.Base), "constraints", c.Constraints.String(), "placement", c.Placement.String())}
	})
	audited(func(c AddHost, machine domain.Machine) Deed {
		deed := Deed{"add-machine", c.Model, nil, details("host", c.Target)}
		if machine.Key.ID != "" {
			deed.Machines = []domain.MachineID{machine.Key.ID}
		}
		return deed
	})
	audited(func(c RemoveMachines, removals []Removal) Deed {
		deed := Deed{"remove-machine", c.Model, c.IDs, details("force", ifSet(c.Force), "keep-instance", ifSet(c.KeepInstance), "release", ifSet(c.Release))}
		if len(removals) > 0 {
			deed.Machines = removedIDs(removals)
		}
		return deed
	})
	audited(func(c RetryProvisioning, retries []Retry) Deed {
		deed := Deed{"retry-provisioning", c.Model, nil, details(
			"all", ifSet(c.All), "constraints", c.Constraints.String(), "placement", c.Placement.String())}
		for _, retry := range retries {
			if retry.Refusal == "" {
				deed.Machines = append(deed.Machines, retry.ID)
			}
		}
		return deed
	})
	audited(func(c EnableHA, changes HAChanges) Deed {
		deed := Deed{Action: "enable-ha", Machines: changes.changedIDs(), Details: details("constraints", c.Constraints.String())}
		if c.Count > 0 {
			deed.Details["count"] = strconv.Itoa(c.Count)
		}
		return deed
	})
	audited(func(c Declare, declared Declared) Deed {
		deed := Deed{"apply", c.Model, nil, details("prune", ifSet(c.Options.Prune), "controllers", domain.JoinIDs(declared.Controllers.changedIDs()))}
		byFate := map[declaration.Fate][]domain.MachineID{}
		for _, entry := range declared.Machines {
			if entry.Fate != declaration.Kept && entry.Fate != declaration.Surplus {
				deed.Machines, byFate[entry.Fate] = append(deed.Machines, entry.ID), append(byFate[entry.Fate], entry.ID)
			}
		}
		for fate, ids := range byFate {
			deed.Details[string(fate)] = domain.JoinIDs(ids)
		}
		return deed
	})
	auditedByFormat(func(c AddModel, _ domain.Model, format int) Deed {
		deed := Deed{"add-model", c.UUID, nil, ConfigChange{Set: c.Config}.details(format)}
		deed.Details["name"] = c.Name
		return deed
	})
	audited(func(c DestroyModel, removals []Removal) Deed {
		return Deed{"destroy-model", c.Model, removedIDs(removals), details("force", ifSet(c.Force))}
	})
	audited(func(Destroy, Done) Deed { return Deed{Action: "destroy-controller"} })
	auditedByFormat(func(c SetControllerConfig, _ []string, format int) Deed {
		return Deed{Action: "controller-config", Details: c.details(format)}
	})
	auditedByFormat(func(c SetModelDefaults, _ []string, format int) Deed {
		return Deed{Action: "model-defaults", Details: c.details(format)}
	})
	auditedByFormat(func(c SetModelConfig, _ []string, format int) Deed {
		return Deed{"model-config", c.Model, nil, c.details(format)}
	})
	audited(func(c SetConstraints, _ Done) Deed {
		return Deed{"set-model-constraints", c.Model, nil, map[string]string{"constraints": c.Constraints.String()}}
	})
	audited(func(c SetSpaces, _ Done) Deed {
		return Deed{Action: "reload-spaces", Details: details("cloud", string(c.Cloud))}
	})
	audited(func(c SetCredential, _ Done) Deed {
		return Deed{Action: "update-credential", Details: details("cloud", string(c.Cloud))}
	})
	audited(func(c AddPlugin, _ json.RawMessage) Deed {
		return Deed{Action: "add-plugin", Details: details("type", c.Type, "arch", c.Arch, "sha256", string(c.SHA256))}
	})
}

var deeds = map[Kind]func(body, result json.RawMessage, format int) Deed{}

// audited says how the audit log tells of a user's command. The result is zero
// if the command was refused.
func audited[C interface{ Kind() Kind }, R any](tell func(command C, result R) Deed) {
	auditedByFormat(func(command C, result R, _ int) Deed { return tell(command, result) })
}

// auditedByFormat is audited for a command whose entry depends on the state's format.
func auditedByFormat[C interface{ Kind() Kind }, R any](tell func(command C, result R, format int) Deed) {
	var zero C
	deeds[zero.Kind()] = func(body, encodedResult json.RawMessage, format int) Deed {
		var command C
		var result R
		// The command has been decoded once already, and a refusal has no result.
		_, _ = unmarshal(body, &command), unmarshal(encodedResult, &result)
		return tell(command, result, format)
	}
}

func deedOf(envelope Envelope, outcome Outcome, format int) Deed {
	tell, known := deeds[envelope.Kind]
	if !known {
		return Deed{Action: string(envelope.Kind)}
	}
	deed := tell(envelope.Body, outcome.Result, format)
	for name, value := range deed.Details {
		if len(value) > maxDetailLength {
			deed.Details[name] = fmt.Sprintf("%s... (%d bytes)", strings.ToValidUTF8(value[:maxDetailLength], ""), len(value))
		}
	}
	return deed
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

func removedIDs(removals []Removal) (ids []domain.MachineID) {
	for _, removal := range removals {
		ids = append(ids, removal.ID)
	}
	return ids
}

func (c HAChanges) changedIDs() (ids []domain.MachineID) {
	for _, machine := range c.Added {
		ids = append(ids, machine.Key.ID)
	}
	return append(append(ids, c.Converted...), c.Reconstrained...)
}
