package domain

// Goals returns each unit's Goal. An application's leader settings may be a
// megabyte, so they are stamped once, and not for each of its units.
func Goals(contexts []UnitContext) []UnitGoal {
	settings := map[ApplicationKey]Stamp{}
	goals := make([]UnitGoal, len(contexts))
	for i, c := range contexts {
		stamp, known := settings[c.Application.Key]
		if known {
			c.Application.LeaderSettings = nil
		}
		if goals[i] = c.Goal(); known {
			goals[i].LeaderSettings = stamp
		} else {
			settings[c.Application.Key] = goals[i].LeaderSettings
		}
	}
	return goals
}
