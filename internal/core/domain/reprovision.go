package domain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

// ReprovisionOptions say how a machine is to be installed again.
type ReprovisionOptions struct {
	NewNode bool `json:"new-node,omitempty"`
	// Base is zero to keep the machine's.
	Base plugins.Base `json:"base,omitzero"`
	// Avoid are the nodes of all the machines that are being moved together, if there are several.
	Avoid []plugins.InstanceID `json:"avoid,omitempty"`
}

// Reprovisioning is an operator's order to wipe a machine and install it again. It
// lasts until the new agent has started.
//
// The machine is wiped, in the records, when it is detached from its attempt and
// its agent is forgotten. That happens with the order, except that a controller
// first leaves raft. From then on it is provisioned as a new machine is.
type Reprovisioning struct {
	ReprovisionOptions
	// Replaces is the claim of the instance that is wiped, and FormerBase the base that it had.
	Replaces   plugins.Claim `json:"replaces"`
	FormerBase plugins.Base  `json:"former-base,omitzero"`
	// From is where the machine was: a node, or with Create the place that made its
	// instance. It is zero for a container, and once an operator has named another place.
	From plugins.Candidate `json:"from,omitzero"`

	// Arch and Spaces are what the machine's units and containers need of a new node.
	Arch   string   `json:"arch,omitempty"`
	Spaces []string `json:"spaces,omitempty"`
	// Inherited are the model's constraints, which a machine that was placed on a named host never took.
	Inherited constraints.Value `json:"inherited,omitzero"`
}

// Origin returns where an attempt's instance came from, as a candidate that would stand for it.
func (a Attempt) Origin(cloud plugins.Description) plugins.Candidate {
	chosen := a.Candidate
	// An attempt that a restore learned of from its agent has no record of what was chosen.
	unrecorded := chosen.ID == "" && chosen.Hardware.Zone == "" && a.Zone() != ""
	if isNode := !chosen.Create && chosen.ID != "" || unrecorded && cloud.NamedHosts && !cloud.Traits.SizedOnHost; isNode {
		return plugins.Candidate{ID: string(a.Node()), Name: a.NodeName(), Hardware: plugins.Hardware{Zone: a.Zone()}}
	}
	return plugins.Candidate{ID: chosen.ID, Name: chosen.Name, Create: true, Hardware: plugins.Hardware{Zone: chosen.Hardware.Zone}}
}

// SameNode returns the node that the machine is to take again, or "" if it is not bound to one.
func (r *Reprovisioning) SameNode() plugins.InstanceID {
	if r == nil || r.NewNode || r.From.Create {
		return ""
	}
	return plugins.InstanceID(r.From.ID)
}

// Permits reports whether the machine may take a candidate.
func (r *Reprovisioning) Permits(candidate plugins.Candidate) bool {
	switch {
	case r == nil:
		return true
	case r.SameNode() != "":
		return r.IsFrom(candidate)
	case r.NewNode:
		return !r.IsFrom(candidate) && (candidate.Create || !slices.Contains(r.Avoid, plugins.InstanceID(candidate.ID)))
	default:
		return true
	}
}

// IsFrom reports whether a candidate is the node, or the named place, that the machine had.
func (r *Reprovisioning) IsFrom(candidate plugins.Candidate) bool {
	return r != nil && r.From.ID != "" && candidate.ID == r.From.ID && candidate.Create == r.From.Create
}

// narrow returns the instance to ask for in place of the one that a new machine would get.
func (r *Reprovisioning) narrow(spec plugins.Spec, cloud plugins.Description) plugins.Spec {
	switch {
	case r == nil:
	case r.SameNode() != "":
		// As a named host does, the node outranks what chose it. Its tags, say, may have changed since.
		spec.Constraints = plugins.Constraints{ImageID: spec.Constraints.ImageID, Spaces: spec.Constraints.Spaces}
		if cloud.NamedHosts {
			spec.Placement = plugins.Placement{Instance: r.SameNode()}
		}
	default:
		spec.Constraints.Arch = cmp.Or(spec.Constraints.Arch, r.Arch)
		spaces := &spec.Constraints.Spaces
		spaces.Include = slices.Concat(spaces.Include, lists.Filter(r.Spaces, func(space string) bool { return !slices.Contains(spaces.Include, space) }))
		if spec.Avoid = r.Avoid; r.NewNode && !r.From.Create && !slices.Contains(r.Avoid, plugins.InstanceID(r.From.ID)) {
			spec.Avoid = append(slices.Clone(r.Avoid), plugins.InstanceID(r.From.ID))
		}
		if !r.NewNode && spec.Placement == (plugins.Placement{}) {
			spec.Placement.Zone = r.From.Hardware.Zone
		}
	}
	return spec
}

// PlacedElsewhere returns the order once an operator has said where the machine is to go.
func (r *Reprovisioning) PlacedElsewhere() *Reprovisioning {
	if r == nil {
		return nil
	}
	changed := *r
	changed.NewNode, changed.From, changed.Avoid = false, plugins.Candidate{}, nil
	return &changed
}

// EverStarted is Started, and also holds between a machine's wipe and its new agent's start.
func (m Machine) EverStarted() bool { return m.Started() || m.Reprovisioning != nil }

// AwaitsWipe reports whether the machine is a controller that is leaving raft, to be wiped.
func (m Machine) AwaitsWipe() bool { return m.Reprovisioning != nil && m.Started() && m.Life == Alive }

// BeingReinstalled reports whether the machine has been wiped, and its new agent has yet to start.
func (m Machine) BeingReinstalled() bool {
	return m.Reprovisioning != nil && !m.Started() && m.Life == Alive
}

// Replacing reports whether the machine still has a claim's instance, or is being installed in its place.
func (m Machine) Replacing(claim plugins.Claim) bool {
	return m.Started() && m.Claim == claim || m.Reprovisioning != nil && m.Reprovisioning.Replaces == claim
}

// Wiped returns the machine without its instance and its agent, and asking for what its order says.
func (m Machine) Wiped(now time.Time) Machine {
	if m.Started() {
		m.Since = now
	}
	m.Agent, m.UpgradeFailure, m.Claim = nil, nil, ""
	if m.Controller != nil {
		m.Controller = &Role{Spare: m.Controller.Spare}
	}
	order := m.Reprovisioning
	if order == nil {
		return m
	}
	m.Base = cmp.Or(order.Base, m.Base)
	if order.NewNode && m.Placement.NamesHost() {
		m.Placement, m.Constraints = placement.Directive{}, m.Constraints.Over(order.Inherited)
	}
	return m
}

// Reinstalled returns the machine once an agent has started under a claim, which ends its order.
func (m Machine) Reinstalled(claim plugins.Claim) Machine {
	if order := m.Reprovisioning; order != nil && order.Replaces == claim {
		// A recovery has found that the wipe never took effect.
		m.Base = order.FormerBase
	}
	m.Reprovisioning = nil
	return m
}

// ReinstalledAs reports whether a mark shows that the machine was reprovisioned after the backup
// that its record is from: the cloud has confirmed that the instance on record is gone, and the mark has its number.
func (p Provisioning) ReinstalledAs(mark plugins.Mark) bool {
	current, _ := p.Current()
	return current.Lost && p.Machine.Life == Alive && p.Machine.Started() && p.Machine.Controller == nil &&
		MarkedMachine(mark) == p.Key && mark.Claim != current.Claim && !mark.Keep
}

// Replaced returns the attempt whose instance a reprovisioning is wiping, while it has that instance.
func (p Provisioning) Replaced() (Attempt, bool) {
	if p.Machine == nil || !p.Machine.BeingReinstalled() {
		return Attempt{}, false
	}
	return lists.Find(p.Attempts, func(a Attempt) bool { return a.Claim == p.Machine.Reprovisioning.Replaces && !a.Phase.Over() })
}

// AwaitsOwnRelease reports whether a new attempt must wait for the old instance to go,
// since it needs the same node, or the room that the old instance takes up.
func (p Provisioning) AwaitsOwnRelease() bool {
	_, unreleased := p.Replaced()
	return unreleased && !p.Machine.Reprovisioning.NewNode
}

// HoldsUntilReplaced reports whether an attempt's disks are to be left as they are for
// now, because the machine is moving to a new node and has yet to get one.
func (p Provisioning) HoldsUntilReplaced(attempt Attempt) bool {
	old, unreleased := p.Replaced()
	if !unreleased || old.Claim != attempt.Claim || !p.Machine.Reprovisioning.NewNode || old.Phase != Joined || old.Lost {
		return false
	}
	return !slices.ContainsFunc(p.Attempts, func(a Attempt) bool { return a.Number > old.Number && a.Instance.ID != "" })
}

// ReprovisionWait says what a wiped machine of the named model is waiting for
// before it has a node, and how to end the wait. It is "" if there is nothing to add.
func (p Provisioning) ReprovisionWait(model string) string {
	m := p.Machine
	if m == nil || !m.BeingReinstalled() || m.Claim != "" || m.Halted {
		return ""
	}
	order := m.Reprovisioning
	another := fmt.Sprintf(". To take another node: muster reprovision-machine -m %s --new-node %s", model, p.Key.ID)
	if p.Key.ID.IsContainer() {
		another = ""
	}
	old, unreleased := p.Replaced()
	lacksNode := m.Obstacle != nil && m.Obstacle.Kind == FailureKind(plugins.NoCapacity)
	switch {
	case p.AwaitsOwnRelease() && old.Note != "":
		return fmt.Sprintf("releasing %s to install it again: %s%s", old.NodeName(), old.Note, another)
	case p.AwaitsOwnRelease() && p.Key.ID.IsContainer():
		return fmt.Sprintf("waiting for its host, machine %s, to delete %s and make it again", p.Key.ID.Host(), old.NodeName())
	case p.AwaitsOwnRelease():
		return fmt.Sprintf("releasing %s to install it again", old.NodeName())
	case !lacksNode:
		return ""
	case unreleased && p.HoldsUntilReplaced(old):
		return fmt.Sprintf("waiting for a new node, and keeping %s until then: %s. To take it again: muster retry-provisioning -m %s --to %s %s",
			old.NodeName(), m.Obstacle.Message, model, order.place(), p.Key.ID)
	case !order.NewNode && order.From.ID != "":
		return fmt.Sprintf("waiting to take %s again: %s%s", cmp.Or(order.From.Name, order.From.ID), m.Obstacle.Message, another)
	default:
		return ""
	}
}

// place returns the directive that would send the machine back where it was.
func (r *Reprovisioning) place() placement.Directive {
	if r.From.Create {
		return placement.Directive{Kind: placement.Zone, Value: r.From.Hardware.Zone}
	}
	return placement.Directive{Kind: placement.Instance, Value: r.From.ID}
}
