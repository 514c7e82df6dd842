package domain

import (
	"net/netip"
	"time"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

// Life only moves forward: Alive, Dying, Dead, and then the record is removed.
type Life string

// The stages of life.
const (
	Alive Life = "alive"
	// Dying means that an operator has asked for removal.
	Dying Life = "dying"
	// Dead means that nothing depends on the machine, so its instance may go.
	Dead Life = "dead"
)

// Machine is the stored intent for one machine, and how far it has come.
type Machine struct {
	Key         MachineKey          `json:"key"`
	Life        Life                `json:"life"`
	Cloud       CloudName           `json:"cloud"`
	Base        plugins.Base        `json:"base,omitzero"`
	Constraints constraints.Value   `json:"constraints,omitzero"`
	Placement   placement.Directive `json:"placement,omitzero"`
	// Label is the name that a declaration or an operator gave the machine, if any.
	Label string `json:"label,omitempty"`
	// LabelledByHand means that no declaration has counted the machine under its label
	// yet, so apply prunes neither it nor another in its place. It needs format 2.
	LabelledByHand bool `json:"labelled-by-hand,omitempty"`
	// Group is what the machine has from its group in a fleet file. It needs format 2.
	Group GroupSettings `json:"group,omitzero"`
	// MadeFor is the unit that the machine was added for, if it was. It needs format 2.
	MadeFor UnitName `json:"made-for,omitempty"`
	// BundleName is what the bundle that added the machine called it. Unlike a label, it is
	// not unique, and does not keep the machine once its units have gone. It needs format 2.
	BundleName string `json:"bundle-name,omitempty"`
	// Adopted names the running instance that an operator brought in. Such a
	// machine never gets another.
	Adopted plugins.InstanceID `json:"adopted,omitempty"`
	// Locked means that every command that would wipe the machine refuses it. It needs format 2.
	Locked bool `json:"locked,omitempty"`
	// LockMark is nil on a container, and where no lock is wanted or left on the instance's mark. It needs format 2.
	LockMark *LockMark `json:"lock-mark,omitempty"`
	// Reprovisioning is nil unless the machine is being wiped and installed again. It needs format 2.
	Reprovisioning *Reprovisioning `json:"reprovisioning,omitempty"`
	// Since is when the machine was added, wiped, first started, or died.
	Since time.Time `json:"since"`

	// Claim names the current attempt; "" if there is none.
	Claim plugins.Claim `json:"claim,omitempty"`
	// Failures counts failed attempts since an operator last asked for one.
	Failures int `json:"failures,omitempty"`
	// Round counts the times an operator has asked again. Each ends any backoff.
	Round int `json:"round,omitempty"`
	// Halted means that no attempt is made until an operator asks.
	Halted bool `json:"halted,omitempty"`
	// Obstacle tells people why the machine is not provisioned.
	Obstacle *Failure `json:"obstacle,omitempty"`

	// Agent is nil until the agent first starts, and again from a wipe until the next one does.
	Agent *Agent `json:"agent,omitempty"`
	// UpgradeFailure is the last upgrade that the agent gave up.
	UpgradeFailure *UpgradeFailure `json:"upgrade-failure,omitempty"`
	// Activity is set while a rolling operation's task runs on the machine. It needs format 2.
	Activity *Activity `json:"activity,omitempty"`
	// AutoPowerCycled is when muster last ordered a power cycle by itself. It needs format 2.
	AutoPowerCycled time.Time `json:"auto-power-cycled,omitzero"`
	// Controller is nil unless the machine has the controller role.
	Controller *Role `json:"controller,omitempty"`
	// FormerController means that the machine has had that role. It needs format 2.
	FormerController bool `json:"former-controller,omitempty"`

	// Held means that a restore or a recovery found the machine half provisioned
	// or half removed. Nothing more is done until an operator retries or removes it.
	Held bool `json:"held,omitempty"`
	// Forced means that removal does not wait for the agent.
	Forced       bool `json:"forced,omitempty"`
	KeepInstance bool `json:"keep-instance,omitempty"`
}

// Agent is what a machine's agent reported.
type Agent struct {
	Version  string `json:"version"`
	Hostname string `json:"hostname,omitempty"`
	// Base is what the machine runs. It is only shown: nothing inherits it.
	Base plugins.Base `json:"base,omitzero"`
	// Boot is "" if the agent is too old to report it. It needs format 2.
	Boot BootID `json:"boot,omitempty"`
}

// BootID changes each time that a machine boots. On a shared host, it changes with
// each restart of the agent that stands for a reboot.
type BootID string

// Role is a machine's part in the cluster of controllers.
type Role struct {
	// Member is "" until the agent has enlisted.
	Member MemberID `json:"member,omitempty"`
	// Former is the id that the machine had before it lost its replica.
	Former MemberID `json:"former,omitempty"`
	// PeerAddress is where raft listens; zero until one can be chosen.
	PeerAddress netip.Addr `json:"peer-address,omitzero"`
	// Retired means that the role is ending though the machine lives on.
	Retired bool `json:"retired,omitempty"`
	// Replaces names the unreachable controller that this one was ordered for,
	// until it has taken over. The two count as one.
	Replaces MachineID `json:"replaces,omitempty"`
	// Spare names a replacement for this controller that was cancelled after
	// it had started. It is used again, so that unused replacements do not accumulate.
	Spare MachineID `json:"spare,omitempty"`
	// Maintenance is nil unless the controller is in maintenance.
	Maintenance *Maintenance `json:"maintenance,omitempty"`
	// Damage is the last damage that the machine found in its replica, until an operator
	// deletes the note there. Only people read it.
	Damage *Damage `json:"damage,omitempty"`
	// Note tells people what the peergrouper is waiting for.
	Note string `json:"note,omitempty"`
}

// Started reports whether the machine's agent has started, since it was added or last wiped.
func (m Machine) Started() bool { return m.Agent != nil }

// WantsRole reports whether the machine is meant to be a controller now. One that
// is leaving raft to be wiped is not, until it has left.
func (m Machine) WantsRole() bool {
	return m.Controller != nil && m.Life == Alive && !m.Controller.Retired && !m.AwaitsWipe()
}

// HasHeldKeys reports whether the cluster's keys may have been written to the machine's disks.
func (m Machine) HasHeldKeys() bool { return m.Controller != nil || m.FormerController }

// Member returns the machine's raft id, and "" if it has none.
func (m Machine) Member() MemberID {
	if m.Controller == nil {
		return ""
	}
	return m.Controller.Member
}

// Spec returns the instance to ask a cloud for.
func (m Machine) Spec(model config.Values, cloud plugins.Description, arches []string) plugins.Spec {
	wanted := m.Constraints
	if len(wanted.Plugin().Spaces.Include) == 0 {
		// A machine that excludes the default space has opted out of it.
		if withDefault, err := wanted.WithSpaces(config.ModelOf(model).DefaultSpace); err == nil {
			wanted = withDefault
		}
	}
	return m.Reprovisioning.narrow(plugins.Spec{
		Base:        m.Base,
		Constraints: wanted.Plugin(),
		Placement:   m.Placement.Plugin(),
		Arches:      arches,
		Settings:    config.ProviderSettings(cloud.Settings, withPool(model, m.Group.Pool)),
	}, cloud)
}

// Inherit returns a machine's constraints: its own override those that it inherits.
// So does its placement: a named host overrides every inherited constraint but
// image-id, and a named zone overrides the inherited zones.
func Inherit(own, inherited constraints.Value, to placement.Directive) constraints.Value {
	switch to.Kind {
	case placement.Host, placement.Instance, placement.SSH:
		inherited = inherited.Only("image-id")
	case placement.Zone:
		inherited = inherited.Without("zones")
	}
	return own.Over(inherited)
}
