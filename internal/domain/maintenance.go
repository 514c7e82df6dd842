package domain

import (
	"strings"
	"time"
)

// MaxMaintenance is the longest maintenance that can be asked for at once.
const MaxMaintenance = 30 * 24 * time.Hour

// Maintenance is a time in which a controller may go down at any moment. It
// holds no date: each leader counts it down on its own monotonic clock.
type Maintenance struct {
	// Serial differs for each value that Left is given.
	Serial uint64        `json:"serial"`
	Left   time.Duration `json:"left"`
	// Clear means that the lead and the votes have been put where the
	// controller's going down does no harm.
	Clear bool `json:"clear,omitempty"`
	// Upgrade means that muster began it, to restart the agent.
	Upgrade bool `json:"upgrade,omitempty"`
}

// String says what status shows.
func (m Maintenance) String() string {
	if m.Upgrade {
		return "in maintenance, to be upgraded"
	}
	left := m.Left.Round(time.Second).String()
	if m.Left >= time.Minute {
		left = strings.Replace(strings.TrimSuffix(m.Left.Round(time.Minute).String(), "0s"), "h0m", "h", 1)
	}
	return "in maintenance for another " + left
}
