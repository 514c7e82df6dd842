package domain

// sharedStamps are the costly part of a goal, which the units of one application and charm have in common.
type sharedStamps struct{ config, leaderSettings Stamp }

func (c UnitContext) sharedStamps() sharedStamps {
	application := c.Application
	return sharedStamps{
		// With the version in it, a change that is undone is still not settled until a hook has run.
		config:         stampOf([]any{application.ConfigVersion, c.Config(), application.Trusted, application.Bindings}),
		leaderSettings: stampOf(application.LeaderSettings),
	}
}

// Goal returns what the unit's hooks must come to have seen.
func (c UnitContext) Goal() UnitGoal { return c.goalWith(c.sharedStamps()) }

func (c UnitContext) goalWith(shared sharedStamps) UnitGoal {
	goal := UnitGoal{
		Dying:          c.Unit.Life != Alive,
		Charm:          c.Unit.Charm.Stamp(),
		Config:         stampOf([]any{shared.config, Addresses(c.Instance, "")}),
		LeaderSettings: shared.leaderSettings,
		Storage:        c.Unit.Storage,
		Secrets:        c.secretsGoal(),
	}
	if c.Leads() {
		goal.LeaderEpoch = c.Application.LeaderEpoch
	}
	return goal
}

// Goals returns what Goal would for each unit. An application's config and leader
// settings may be a megabyte, so they are hashed once, and not for each of its units.
func Goals(contexts []UnitContext) []UnitGoal {
	type sharers struct {
		application ApplicationKey
		charm       Digest
	}
	known := map[sharers]sharedStamps{}
	goals := make([]UnitGoal, len(contexts))
	for i, c := range contexts {
		key := sharers{c.Application.Key, c.Unit.Charm.SHA256}
		if _, found := known[key]; !found {
			known[key] = c.sharedStamps()
		}
		goals[i] = c.goalWith(known[key])
	}
	return goals
}
