package domain

import (
	"time"

	"github.com/muster-ha/muster/internal/core/charm"
)

// This file has what the controllers tell an agent about its units, as JSON on its
// stream. It is all that most hook tools need, so that a hook asks the controllers nothing.

// HookEnvironment is what all the units of a machine share.
type HookEnvironment struct {
	ModelName string    `json:"model-name"`
	Model     ModelUUID `json:"model"`
	Machine   MachineID `json:"machine"`
	Zone      string    `json:"zone,omitempty"`
	// Address is the machine's best.
	Address string `json:"address,omitempty"`
	// Proxies holds the proxy variables of a hook's environment, such as JUJU_CHARM_HTTP_PROXY and http_proxy.
	Proxies              map[string]string `json:"proxies,omitempty"`
	UpdateStatusInterval time.Duration     `json:"update-status-interval"`
	RetryHooks           bool              `json:"retry-hooks,omitempty"`
}

// UnitAssignment is what an agent is told of one unit.
type UnitAssignment struct {
	// Unit lacks Running and LastReport, which only the agent changes and never needs to hear.
	Unit        Unit            `json:"unit"`
	Application ApplicationUUID `json:"application"`
	Goal        UnitGoal        `json:"goal"`
	// Definition is that of Unit.Charm, without any description.
	Definition     charm.Definition  `json:"definition"`
	Config         charm.Config      `json:"config,omitempty"`
	LeaderSettings map[string]string `json:"leader-settings,omitempty"`
	// ApplicationStatus is given only to the leader.
	ApplicationStatus *WorkloadStatus `json:"application-status,omitempty"`
	Bindings          Bindings        `json:"bindings,omitempty"`
	// Networks has an entry for each space that Bindings can give, "" included.
	Networks map[string]Network `json:"networks,omitempty"`
	// AwaitsAddress is [UnitContext.AwaitsAddress].
	AwaitsAddress bool `json:"awaits-address,omitempty"`
	// Relations are those that the unit is in, or is to enter. Their records and data come as RelationUpdates.
	Relations []RelationID `json:"relations,omitempty"`
}

// Network is a machine's place in one space. It is empty if the machine is not in it.
type Network struct {
	// Devices has the best first.
	Devices []NetworkDevice `json:"devices,omitempty"`
}

// NetworkDevice is one of a machine's interfaces.
type NetworkDevice struct {
	Name      string           `json:"name"`
	MAC       string           `json:"mac,omitempty"`
	Addresses []NetworkAddress `json:"addresses"`
}

// NetworkAddress is an address, with its subnet if the cloud has said what that is.
type NetworkAddress struct {
	Address string `json:"address"`
	CIDR    string `json:"cidr,omitempty"`
}
