package domain

import (
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/plugins"
)

// UnitContext is a unit, with the other records that decide what it is to do.
type UnitContext struct {
	Unit        Unit
	Application Application
	// Charm is the one that Unit.Charm names.
	Charm   Charm
	Machine Machine
	// Instance is zero while the machine has none.
	Instance plugins.Instance
	// SecretHooks has at least those of the unit and of its application.
	SecretHooks SecretHooks
	// Relations are those that the unit is in or is to enter, by id.
	Relations []UnitRelation
}

// Config returns the values that the unit's hooks see.
func (c UnitContext) Config() charm.Config {
	return c.Charm.Definition.Options.Effective(c.Application.Config)
}

// Leads reports whether the unit is its application's leader.
func (c UnitContext) Leads() bool { return c.Application.Leader == c.Unit.Key.Name }

// AwaitsAddress reports whether the cloud has yet to give an address that the unit's hooks may ask for.
// An agent can start before the cloud has been read again. Once the instance has booted, no more are expected.
func (c UnitContext) AwaitsAddress() bool {
	if c.Instance.State != plugins.StateHeld && c.Instance.State != plugins.StateBooting {
		return false
	}
	for _, space := range c.Application.Bindings {
		if len(Addresses(c.Instance, space)) == 0 {
			return true
		}
	}
	return len(Addresses(c.Instance, "")) == 0
}

// Owed returns the next hook that the unit owes, as far as the controllers know.
func (c UnitContext) Owed() (Hook, bool) { return c.OwedToward(c.Goal()) }

// OwedToward is Owed for a caller that has the unit's goal already.
func (c UnitContext) OwedToward(goal UnitGoal) (Hook, bool) { return c.owedWithRelations(goal) }

// Settled reports whether the unit is alive, is not in error, and owes no hook.
func (c UnitContext) Settled() bool {
	_, owes := c.Owed()
	return c.Unit.Life == Alive && c.Unit.Failure == nil && !owes
}
