package config

import "time"

// Release 0.1.0 has neither of these keys.
const (
	powerCycleAfterKey   = "power-cycle-after"
	powerCycleWhenOffKey = "power-cycle-when-off"
)

// PowerCycling says whether a model's machines are power-cycled when they stay down.
type PowerCycling struct {
	// After is how long a machine must stay down first. Zero means never.
	After time.Duration
	// WhenOff includes the machines whose power is off.
	WhenOff bool
}
