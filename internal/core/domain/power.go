package domain

import "github.com/muster-ha/muster/plugins"

// PoweredOff reports whether the cloud last showed the instance of a machine that has joined as off.
func (a Attempt) PoweredOff() bool {
	return a.Phase == Joined && !a.Lost && a.Instance.State == plugins.StateStopped
}
