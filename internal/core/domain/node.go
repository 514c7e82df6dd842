package domain

import (
	"cmp"
	"time"

	"github.com/muster-ha/muster/plugins"
)

// Node is what the cluster remembers of a server that a cloud hands out again and
// again. It outlives the machines that have had it, and needs format 2.
type Node struct {
	Cloud CloudName  `json:"cloud"`
	ID    InstanceID `json:"id"`
	Name  string     `json:"name,omitempty"`
	// Seen is roughly when the cloud last offered it, or the cluster last used it.
	Seen time.Time `json:"seen"`
	// Success is the last deployment whose agent started; nil if there has been none.
	Success *Deployment `json:"success,omitempty"`
	// Failures are the latest failed deployments since then, oldest first.
	Failures []Deployment `json:"failures,omitempty"`
	// Quarantine is nil unless the node is quarantined, or would be but for the limit.
	Quarantine *Quarantine `json:"quarantine,omitempty"`
}

// DisplayName returns what people call the node.
func (n Node) DisplayName() string { return cmp.Or(n.Name, string(n.ID)) }

// Quarantined reports whether the node may not be taken.
func (n Node) Quarantined() bool { return n.Quarantine != nil && !n.Quarantine.Withheld }

// Recipe is a digest of what a deployment installs and how. Of two deployments with
// the same recipe, only the node differs.
type Recipe string

// Deployment is one finished attempt on a node.
type Deployment struct {
	Recipe Recipe    `json:"recipe"`
	Began  time.Time `json:"began"`
	Ended  time.Time `json:"ended"`
	// Failure is nil for a success.
	Failure *Failure `json:"failure,omitempty"`
}

// QuarantineCause says what put a node in quarantine.
type QuarantineCause string

// The causes of a quarantine.
const (
	QuarantinedByHand      QuarantineCause = "manual"
	QuarantinedForFailures QuarantineCause = "failed-deployments"
	QuarantinedWhileDown   QuarantineCause = "removed-while-down"
)

// Quarantine keeps a node from being taken until an operator ends it.
type Quarantine struct {
	Cause  QuarantineCause `json:"cause"`
	Reason string          `json:"reason,omitempty"`
	// By is "" unless a user's command caused it.
	By    UserName  `json:"by,omitempty"`
	Since time.Time `json:"since"`
	// Withheld means that it is not in force, because too many nodes were quarantined already.
	Withheld bool `json:"withheld,omitempty"`
}

// NodeQuarantined is the kind of failure of an attempt whose node was quarantined before it was started.
const NodeQuarantined FailureKind = "quarantined"

// NodeName is a node's id, with what people call it.
type NodeName struct {
	ID   InstanceID `json:"id"`
	Name string     `json:"name,omitempty"`
}

// String returns what people call the node.
func (n NodeName) String() string { return cmp.Or(n.Name, string(n.ID)) }

// HasNodes reports whether a cloud may hand the same instance out again. One that makes each
// instance for its machine, or that has only the hosts that operators name, has nothing to quarantine.
func HasNodes(traits plugins.Traits) bool {
	return !traits.LocalProcesses && !traits.SizedOnHost && !traits.EnrolledHosts
}
