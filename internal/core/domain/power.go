package domain

import "github.com/muster-ha/muster/plugins"

// PoweredOff reports whether the cloud last showed the instance of a machine that has joined as off.
func (a Attempt) PoweredOff() bool {
	return a.Phase == Joined && !a.Lost && a.Instance.State == plugins.StateStopped
}

// AutomaticUser stands for a user in an operation that muster ordered by itself, and in its audit entry. No user can have the name.
const AutomaticUser UserName = "(automatic)"

// PowerStage is how far a power cycle's StepAct has come. The power is cut only in the first, and no task returns to that.
type PowerStage string

// The stages.
const (
	PowerSwitchingOff PowerStage = ""
	// PowerSwitchingOn means that the cloud has seen the power off.
	PowerSwitchingOn PowerStage = "switching-on"
	// PowerSparing follows PowerSwitchingOff if the machine came back by itself. It is switched on all the same, in case a cut was on its way.
	PowerSparing PowerStage = "sparing"
	// PowerBooting means that the cloud has seen the power on again.
	PowerBooting PowerStage = "booting"
)
