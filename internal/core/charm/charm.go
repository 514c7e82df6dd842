// Package charm describes a Juju machine charm: what its metadata declares, and the
// rules about its options. It does no I/O; package charmfile reads the archives.
package charm

import "github.com/muster-ha/muster/plugins"

// JujuVersion is the release of Juju whose contract with charms muster keeps. Hooks
// see it as JUJU_VERSION, and a charm's "assumes" is tested against it.
const JujuVersion = "3.6.14"

// Definition is what muster keeps of a charm's metadata. It is stored.
type Definition struct {
	Name        string `json:"name"`
	Summary     string `json:"summary,omitempty"`
	Subordinate bool   `json:"subordinate,omitempty"`
	// Revision and Version are the archive's files of those names, if it has them.
	Revision int    `json:"revision,omitempty"`
	Version  string `json:"version,omitempty"`
	// Platforms is empty if the charm does not say where it runs.
	Platforms     []Platform             `json:"platforms,omitempty"`
	Options       Options                `json:"options,omitempty"`
	Endpoints     map[string]Endpoint    `json:"endpoints,omitempty"`
	ExtraBindings []string               `json:"extra-bindings,omitempty"`
	Storage       map[string]StorageSpec `json:"storage,omitempty"`
	Actions       map[string]Action      `json:"actions,omitempty"`
	// Resources are all files.
	Resources  map[string]ResourceSpec `json:"resources,omitempty"`
	LXDProfile *LXDProfile             `json:"lxd-profile,omitempty"`
}

// Platform is a base that a charm runs on.
type Platform struct {
	Base plugins.Base `json:"base"`
	// Arches is empty for any architecture.
	Arches []string `json:"arches,omitempty"`
}

// Role is the part that an endpoint plays in a relation.
type Role string

// The roles, named as in metadata.yaml.
const (
	Provides Role = "provides"
	Requires Role = "requires"
	Peers    Role = "peers"
)

// Endpoint is one end of the relations that a charm can take part in.
type Endpoint struct {
	Role      Role   `json:"role"`
	Interface string `json:"interface"`
	// Limit is the most relations that it may have, or 0 for any number.
	Limit    int  `json:"limit,omitempty"`
	Optional bool `json:"optional,omitempty"`
	// ContainerScoped relates only units that share a machine.
	ContainerScoped bool `json:"container-scoped,omitempty"`
}

// StorageSpec is one kind of storage that a charm's units have.
type StorageSpec struct {
	// Block storage cannot be supplied, so a charm may only have it with a Min of 0.
	Block bool `json:"block,omitempty"`
	// Location is where the charm wants it; "" for anywhere.
	Location string `json:"location,omitempty"`
	// Min and Max bound how many instances a unit has. A Max of -1 sets no bound.
	Min int `json:"min"`
	Max int `json:"max"`
}

// ResourceSpec is a file that is supplied beside the charm.
type ResourceSpec struct {
	Filename    string `json:"filename"`
	Description string `json:"description,omitempty"`
}

// LXDProfile is what a charm asks of the LXD instances that its units run in.
type LXDProfile struct {
	Config  map[string]string            `json:"config,omitempty"`
	Devices map[string]map[string]string `json:"devices,omitempty"`
}
