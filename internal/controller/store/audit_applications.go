package store

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// What the audit log shows of the commands about applications. It names options, and never their values.

func (c Deploy) audit(added AddedUnits, _ int) AuditAction {
	action := added.audit("deploy", c.Application, c.Placements)
	maps.Copy(action.Details, details(
		"charm", c.Charm.Definition.Name, "sha256", string(c.Charm.SHA256), "channel", c.Revision.Channel,
		"base", constraints.FormatBase(added.Base), "constraints", c.Constraints.String(), "config", keysOf(c.Config),
		"bind", formatBindings(c.Bindings), "trust", ifSet(c.Trust), "force", ifSet(c.Force)))
	return action
}

func (c AddUnits) audit(added AddedUnits, _ int) AuditAction {
	return added.audit("add-unit", c.Application, c.Placements)
}

func (a AddedUnits) audit(name string, key domain.ApplicationKey, placements []placement.Directive) AuditAction {
	action := applicationAction(name, key, details("placement", strings.Join(lists.Map(placements, placement.Directive.String), ",")))
	action.Units = lists.Map(a.Units, func(unit PlacedUnit) domain.UnitName { return unit.Name })
	ids := append(idsOf(a.Machines), lists.Map(a.Units, func(unit PlacedUnit) domain.MachineID { return unit.Machine })...)
	slices.SortFunc(ids, domain.MachineID.Compare)
	action.Machines = slices.Compact(ids)
	return action
}

func (c Configure) audit([]string, int) AuditAction {
	action := applicationAction("config", c.Application, details(
		"set", keysOf(c.Set), "reset", domain.JoinIDs(c.Reset), "bind", formatBindings(c.Bindings), "trust", ifGiven(c.Trust), "force", ifSet(c.Force)))
	if c.Constraints != nil {
		action.Details["constraints"] = c.Constraints.String()
	}
	switch {
	case len(c.Set)+len(c.Reset) > 0:
	case len(c.Bindings) > 0:
		action.Action = "bind"
	case c.Constraints != nil:
		action.Action = "set-constraints"
	case c.Trust != nil:
		action.Action = "trust"
	}
	return action
}

func (c RefreshApplication) audit(Refreshed, int) AuditAction {
	action := applicationAction("refresh", c.Application, details(
		"charm", c.Charm.Definition.Name, "sha256", string(c.Charm.SHA256), "channel", c.Revision.Channel,
		"resources", keysOf(c.Revision.Resources), "config", keysOf(c.Config), "bind", formatBindings(c.Bindings), "trust", ifGiven(c.Trust),
		"switch", ifSet(c.Switch), "force-base", ifSet(c.ForceBase), "force-units", ifSet(c.ForceUnits)))
	if c.Batch > 0 {
		action.Details["batch"] = strconv.Itoa(c.Batch)
	}
	return action
}

func (c RemoveUnits) audit(removals UnitRemovals, _ int) AuditAction {
	action := AuditAction{
		Action: "remove-unit", Model: c.Model, Machines: removedIDs(removals.Machines), Applications: c.Applications, Units: c.Units,
		Details: details("force", ifSet(c.Force), "destroy-storage", ifSet(c.DestroyStorage)),
	}
	if len(c.Applications) > 0 {
		action.Action = "remove-application"
	}
	if len(removals.Units) > 0 {
		action.Units = lists.Map(removals.Units, func(unit UnitRemoval) domain.UnitName { return unit.Name })
	}
	return action
}

func (c Resolve) audit(resolved []domain.UnitName, _ int) AuditAction {
	action := AuditAction{Action: "resolved", Model: c.Model, Units: c.Units, Details: details("all", ifSet(len(c.Units) == 0), "no-retry", ifSet(c.Skip))}
	if len(resolved) > 0 {
		action.Units = resolved
	}
	return action
}

func applicationAction(name string, key domain.ApplicationKey, details map[string]string) AuditAction {
	return AuditAction{Action: name, Model: key.Model, Applications: []domain.ApplicationName{key.Name}, Details: details}
}

func removedUnits(removals []Removal) (units []domain.UnitName) {
	for _, removal := range removals {
		units = append(units, removal.Units...)
	}
	return units
}

func keysOf[V any](values map[string]V) string {
	return domain.JoinIDs(slices.Sorted(maps.Keys(values)))
}

func formatBindings(bindings domain.Bindings) string {
	return strings.Join(lists.Map(slices.Sorted(maps.Keys(bindings)), func(endpoint string) string {
		return strings.TrimPrefix(endpoint+"="+bindings[endpoint], "=")
	}), " ")
}

func ifGiven(flag *bool) string {
	if flag == nil {
		return ""
	}
	return strconv.FormatBool(*flag)
}
