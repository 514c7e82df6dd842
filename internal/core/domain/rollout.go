package domain

import (
	"time"

	"github.com/muster-ha/muster/plugins"
)

// Rollout is the release that an operator last ordered some machines to run.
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
	// is back, so that no two are ever down together.
	Turn MachineID `json:"turn,omitempty"`
	// Held means that the controller whose turn it is must not restart yet.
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

// Release is a version of muster that a restored cluster runs in place of the
// older one in its backup.
type Release struct {
	Version string `json:"version"`
	// Format is the newest format of state that it can run.
	Format int `json:"format"`
	// Binaries are its agents, and the plugins that replace the cluster's.
	Binaries []Binary `json:"binaries"`
	// Descriptions are what those plugins say of themselves.
	Descriptions []plugins.Description `json:"descriptions,omitempty"`
}
