package store

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

// auditGroups adds an apply's pools, renames and updates. Of user data it says only which machines' changed.
func auditGroups(action *AuditAction, groups []declaration.Group, entries []declaration.Entry) {
	var pools []string
	for _, group := range groups {
		if group.Pool != "" {
			pools = append(pools, group.Label+"="+group.Pool)
		}
	}
	renames, updated := map[string]bool{}, map[declaration.Key][]domain.MachineID{}
	for _, entry := range entries {
		if entry.RenamedFrom != "" {
			renames[entry.RenamedFrom+" to "+entry.Label] = true
		}
		for _, key := range entry.Updated {
			updated[key] = append(updated[key], entry.ID)
		}
		listed := entry.Fate != declaration.Kept && entry.Fate != declaration.Surplus
		if !listed && (entry.RenamedFrom != "" || len(entry.Updated) > 0) {
			action.Machines = append(action.Machines, entry.ID)
		}
	}
	maps.Copy(action.Details, details("pools", domain.JoinIDs(pools), "renamed", domain.JoinIDs(slices.Sorted(maps.Keys(renames)))))
	for key, ids := range updated {
		action.Details["updated-"+string(key)] = domain.JoinIDs(ids)
	}
}
