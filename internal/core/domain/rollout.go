package domain

import "time"

// Rollout is an operator's latest word on the release of some machines.
type Rollout struct {
	// Version is "" for the cluster's own.
	Version string `json:"version,omitempty"`
	// Round counts the times an operator has asked. An agent gives each one try.
	Round int `json:"round,omitempty"`
	// HealthTimeout is how long a new agent has to prove healthy; zero for the default.
	HealthTimeout time.Duration `json:"health-timeout,omitempty"`
}

// Upgrade is the rollout of the controller model. Its Version is set from an
// operator's order until every controller runs that release.
type Upgrade struct {
	Rollout
	// Format is what the state is raised to at the end.
	Format int `json:"format,omitempty"`
	UpgradeProgress
}

// UpgradeProgress is the part of an upgrade that the leader writes.
type UpgradeProgress struct {
	// Turn is the one controller that may restart. It keeps the turn until it
	// is back, so that no two are ever away together.
	Turn MachineID `json:"turn,omitempty"`
	// Held means that it is not to begin just now.
	Held bool `json:"held,omitempty"`
	// Note tells people what the upgrade is waiting for.
	Note string `json:"note,omitempty"`
}

// UpgradeFailure is an agent's report that it stayed on its old release.
type UpgradeFailure struct {
	Version string `json:"version"`
	Round   int    `json:"round"`
	Reason  string `json:"reason"`
}
