package domain

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
)

// sharedGoal is the costly part of a goal, which the units of one application and charm have in common.
type sharedGoal struct {
	leaderSettings Stamp
	// config has hashed all that the config's stamp covers but the addresses, which come last.
	config hash.Cloner
}

// Goals returns what Goal would for each unit. An application's config and leader
// settings may be a megabyte, so they are hashed once, and not for each of its units.
func Goals(contexts []UnitContext) []UnitGoal {
	type sharers struct {
		application ApplicationKey
		charm       Digest
	}
	known := map[sharers]sharedGoal{}
	goals := make([]UnitGoal, len(contexts))
	for i, c := range contexts {
		key := sharers{c.Application.Key, c.Unit.Charm.SHA256}
		shared, found := known[key]
		if !found {
			shared = sharedGoalOf(c)
			known[key] = shared
		}
		goals[i] = UnitGoal{
			Dying: c.Unit.Life != Alive, Charm: c.Unit.Charm.Stamp(), Config: shared.configStamp(c),
			LeaderSettings: shared.leaderSettings, Storage: c.Unit.Storage,
		}
		if c.Leads() {
			goals[i].LeaderEpoch = c.Application.LeaderEpoch
		}
	}
	return goals
}

func sharedGoalOf(c UnitContext) sharedGoal {
	application := c.Application
	list, _ := json.Marshal([]any{application.ConfigVersion, c.Config(), application.Trusted, application.Bindings})
	// The list is left open for the addresses.
	list[len(list)-1] = ','
	sum := sha256.New().(hash.Cloner)
	sum.Write(list)
	return sharedGoal{leaderSettings: stampOf(application.LeaderSettings), config: sum}
}

func (s sharedGoal) configStamp(c UnitContext) Stamp {
	sum, _ := s.config.Clone()
	addresses, _ := json.Marshal(Addresses(c.Instance, ""))
	sum.Write(append(addresses, ']'))
	return Stamp(hex.EncodeToString(sum.Sum(nil)[:12]))
}
