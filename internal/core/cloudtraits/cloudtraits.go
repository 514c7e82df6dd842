// Package cloudtraits supplies a provider's traits where they were not recorded.
//
// Release 0.1.0 had no [plugins.Traits]. Its bundled plugins declare none, its state
// and backups hold none, and the client's files still record only a cloud's type.
// This is the one place that maps those types to their traits.
package cloudtraits

import (
	"reflect"

	"github.com/muster-ha/muster/plugins"
)

// released must never change: commands that are already in the log depend on it.
// A plugin that gains a trait declares it.
var released = map[string]plugins.Traits{
	"local":  {LocalProcesses: true},
	"lxd":    {SizedOnHost: true},
	"maas":   {ConfigKeys: []string{"request-lifetime"}},
	"manual": {EnrolledHosts: true, ConfigKeys: []string{"hosts", "forget-key"}},
}

// OfType returns the traits of a cloud of which only the type is on record.
func OfType(cloudType string) plugins.Traits { return released[cloudType] }

// Fill gives a description that declares no traits those of its type.
func Fill(description plugins.Description) plugins.Description {
	if reflect.ValueOf(description.Traits).IsZero() {
		description.Traits = OfType(description.Type)
	}
	return description
}

// Implied reports whether [Fill] would restore a description's traits if they were left out.
func Implied(description plugins.Description) bool {
	return reflect.DeepEqual(Fill(description).Traits, OfType(description.Type))
}
