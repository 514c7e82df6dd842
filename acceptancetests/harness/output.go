package harness

import (
	"cmp"
	"maps"
	"slices"
)

// Status is the JSON of "muster status".
type Status struct {
	Model        Model                  `json:"model"`
	Machines     map[string]Machine     `json:"machines"`
	Applications map[string]Application `json:"applications"`
}

// Model is the model of a [Status].
type Model struct {
	Version string `json:"version"`
	Status  State  `json:"model-status"`
}

// Machine is one machine of a [Status].
type Machine struct {
	Agent       State              `json:"juju-status"`
	Instance    State              `json:"machine-status"`
	InstanceID  string             `json:"instance-id"`
	DisplayName string             `json:"display-name"`
	Addresses   []string           `json:"ip-addresses"`
	Constraints string             `json:"constraints"`
	Hardware    string             `json:"hardware"`
	Label       string             `json:"label"`
	Adopted     bool               `json:"adopted"`
	Containers  map[string]Machine `json:"containers"`
	BootID      string             `json:"boot-id"`
	// Activity is what an operation is doing to it.
	Activity string `json:"activity"`
	// Power is "off" or empty.
	Power string `json:"power"`
	// Vote is empty for a machine that is no controller.
	Vote   string `json:"controller-member-status"`
	Leader bool   `json:"ha-primary"`
	// VoteMessage says what a controller is waiting for.
	VoteMessage string       `json:"controller-member-message"`
	Maintenance *Maintenance `json:"maintenance"`
}

// Maintenance is shown only for a controller that is in maintenance.
type Maintenance struct {
	Left      string `json:"left"`
	MayGoDown bool   `json:"may-go-down"`
}

// State is the status of a machine's agent or of its instance.
type State struct {
	Current string `json:"current"`
	Message string `json:"message"`
	// Life is empty while the machine is alive.
	Life string `json:"life"`
	// Version is the release that an agent runs.
	Version string `json:"version"`
}

// IDs returns the machines' ids in numeric order.
func (s Status) IDs() []string { return inOrder(s.Machines) }

// WithVote returns the ids, in numeric order, of the machines that have a
// controller-member-status such as "has-vote".
func (s Status) WithVote(vote string) []string {
	return slices.DeleteFunc(s.IDs(), func(id string) bool { return s.Machines[id].Vote != vote })
}

// Controller is one controller in the JSON of "muster show-controller".
type Controller struct {
	Details  ControllerDetails            `json:"details"`
	Machines map[string]ControllerMachine `json:"controller-machines"`
}

// ControllerDetails says which cluster a [Controller] is, and where.
type ControllerDetails struct {
	UUID         string   `json:"uuid"`
	Cloud        string   `json:"cloud"`
	APIEndpoints []string `json:"api-endpoints"`
	CACert       string   `json:"ca-cert"`
}

// ControllerMachine is one machine of a [Controller].
type ControllerMachine struct {
	InstanceID  string       `json:"instance-id"`
	HAStatus    string       `json:"ha-status"`
	Leader      bool         `json:"ha-primary"`
	Message     string       `json:"message"`
	Maintenance *Maintenance `json:"maintenance"`
}

// IDs returns the controller machines' ids in numeric order.
func (c Controller) IDs() []string { return inOrder(c.Machines) }

func inOrder[T any](byID map[string]T) []string {
	return slices.SortedFunc(maps.Keys(byID), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
}
