package store

import (
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Configure changes an application's settings. It returns the names of those that it
// changed: options, "trust", "constraints" and endpoints.
type Configure struct {
	Application domain.ApplicationKey `json:"application"`
	// Set is as the user typed it.
	Set   charm.Config `json:"set,omitempty"`
	Reset []string     `json:"reset,omitempty"`
	// Trust and Constraints are nil to leave them as they are.
	Trust       *bool              `json:"trust,omitempty"`
	Constraints *constraints.Value `json:"constraints,omitempty"`
	// Bindings are merged over the application's.
	Bindings domain.Bindings `json:"bindings,omitempty"`
	// Force binds to a space that some unit's machine is not in.
	Force bool `json:"force,omitempty"`
}

func (c Configure) apply(tx *tx) ([]string, error) {
	info, before, definition, err := tx.openApplication(c.Application)
	if err != nil {
		return nil, err
	}
	after, changed, err := c.change(tx, info, before, definition)
	if err != nil || len(changed) == 0 {
		return nil, err
	}
	if err := tx.checkMayShape(after); err != nil {
		return nil, err
	}
	return changed, tx.putApplication(after)
}

// change returns the application with the new settings, and the names of those that differ.
func (c Configure) change(tx *tx, info ModelContext, before domain.Application, definition charm.Definition) (after domain.Application, changed []string, err error) {
	after = before
	if after.Config, err = domain.ChangeConfig(definition, before.Config, c.Set, c.Reset); err != nil {
		return after, nil, err
	}
	if after.Bindings, err = before.Bindings.Merge(c.Bindings, definition, info.Cloud); err != nil {
		return after, nil, err
	}
	rebound := changedKeys(before.Bindings, after.Bindings)
	changed = append(changedKeys(before.Config, after.Config), rebound...)
	if c.Trust != nil && *c.Trust != before.Trusted {
		after.Trusted, changed = *c.Trust, append(changed, "trust")
	}
	if before.Trusted && !after.Trusted {
		if err := tx.checkTrustUnused(info, after.Key); err != nil {
			return after, nil, err
		}
	}
	if len(changed) > 0 {
		after.ConfigVersion++
		if err := tx.noteAllUnits(after.Key); err != nil {
			return after, nil, err
		}
	}
	if c.Constraints != nil && !c.Constraints.Equal(before.Constraints) {
		after.Constraints, changed = *c.Constraints, append(changed, "constraints")
	}
	if len(rebound) > 0 || c.Constraints != nil {
		if err := tx.checkApplicationConstraints(info.Cloud, after); err != nil {
			return after, nil, err
		}
	}
	if len(rebound) > 0 && !c.Force {
		err = tx.checkUnitsInSpaces(info, after.Key, without(after.Bindings.Demanded(info.Cloud), before.Bindings.Demanded(info.Cloud)))
	}
	return after, changed, err
}

func (tx *tx) checkUnitsInSpaces(info ModelContext, application domain.ApplicationKey, spaces []string) error {
	units, err := tx.aliveUnitContexts(application)
	for _, unit := range units {
		if space, lacks := missingSpace(info, unit.Machine, unit.Instance, spaces); lacks {
			return domain.Conflictf("cannot bind to space %q: machine %s, which has unit %s, is not in it (bind --force binds all the same)",
				space, unit.Machine.Key.ID, unit.Unit.Key.Name)
		}
	}
	return err
}

// changedKeys returns, in order, the keys that were added, deleted or given another value.
func changedKeys[M ~map[string]string](before, after M) []string {
	var keys []string
	for key, value := range after {
		if old, had := before[key]; !had || old != value {
			keys = append(keys, key)
		}
	}
	for key := range maps.Keys(before) {
		if _, has := after[key]; !has {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
