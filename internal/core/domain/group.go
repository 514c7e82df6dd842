package domain

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

// PoolSetting is the provider's setting that a group's pool overrides.
const PoolSetting = "maas-pool"

// withPool returns a model's config with a group's pool in place of its own.
func withPool(model config.Values, pool string) config.Values {
	if pool == "" {
		return model
	}
	values := config.Values{}
	maps.Copy(values, model)
	values[PoolSetting] = pool
	return values
}

// GroupSettings are what a machine has from its group in a fleet file. They
// hold for each of its attempts.
type GroupSettings struct {
	// Pool, unless "", replaces the model's.
	Pool string `json:"pool,omitempty"`
	// OnePerZone keeps the machine out of the zones of the others with its label.
	OnePerZone bool `json:"one-per-zone,omitempty"`
	// UserData names the text that is added to the model's cloudinit-userdata.
	// The text is stored apart, once for each model.
	UserData Digest `json:"user-data,omitempty"`
	// Booted is set if UserData changed while the machine had an instance.
	Booted BootedWith `json:"booted,omitzero"`
}

// BootedWith is the user data that one attempt's instance was given.
type BootedWith struct {
	Claim    plugins.Claim `json:"claim"`
	UserData Digest        `json:"user-data,omitempty"`
}

// UserDataDigest returns the name of a group's user data, which is "" if it has none.
func UserDataDigest(text string) Digest {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return Digest(hex.EncodeToString(sum[:]))
}

// WithUserData returns the machine with other user data for its later attempts.
func (m Machine) WithUserData(digest Digest) Machine {
	booted := BootedWith{Claim: m.Claim, UserData: m.Group.UserData}
	if m.Group.Booted.Claim == m.Claim {
		booted = m.Group.Booted
	}
	if m.Claim == "" || booted.UserData == digest {
		booted = BootedWith{}
	}
	m.Group.UserData, m.Group.Booted = digest, booted
	return m
}

// BootedWithOtherUserData reports whether the machine's instance is older than its user data.
func (m Machine) BootedWithOtherUserData() bool {
	return m.Claim != "" && m.Group.Booted.Claim == m.Claim
}

// Whereabouts is where a machine is: the instance that it has, or has claimed.
type Whereabouts struct {
	Instance plugins.Instance
	// Created means that the cloud made the instance for the machine.
	Created bool
}

// Whereabouts returns where the machine is, and false if it is nowhere yet. While it is
// between instances to be reprovisioned, that is where it was.
func (p Provisioning) Whereabouts() (Whereabouts, bool) {
	if attempt, found := p.Current(); found && attempt.Phase.Open() {
		instance := attempt.Instance
		instance.ID, instance.Name, instance.Hardware.Zone = attempt.Node(), attempt.NodeName(), attempt.Zone()
		return Whereabouts{Instance: instance, Created: attempt.Candidate.Create}, true
	}
	if p.Machine == nil || p.Machine.Reprovisioning == nil {
		return Whereabouts{}, false
	}
	from := p.Machine.Reprovisioning.From
	node := Whereabouts{Instance: plugins.Instance{Hardware: from.Hardware}, Created: from.Create}
	if !from.Create {
		node.Instance.ID, node.Instance.Name = plugins.InstanceID(from.ID), from.Name
	}
	return node, from.ID != "" || from.Hardware.Zone != ""
}

// ZoneHold is one machine's hold on a zone, against the others with its label.
type ZoneHold struct {
	Zone    string    `json:"zone"`
	Machine MachineID `json:"machine"`
	// Awaited means that the machine is placed in the zone, and has no node there yet.
	Awaited bool `json:"awaited,omitempty"`
	// Node stands in for Zone if the machine awaits a node that it names. Only the cloud knows that node's zone.
	Node placement.Directive `json:"node,omitzero"`
	// Former means that the machine was in the zone, and is being reprovisioned.
	Former bool `json:"former,omitempty"`
}

// ZoneHolds are the holds of the machines that have one label.
type ZoneHolds []ZoneHold

// ZoneHolds returns the zones that a machine keeps others out of. One that is being
// removed keeps its zone until the cloud has its instance back.
func (p Provisioning) ZoneHolds() (holds ZoneHolds) {
	if p.Machine == nil {
		return nil
	}
	for _, attempt := range p.Attempts {
		if attempt.Phase.Open() || p.Machine.Life != Alive && !attempt.Phase.Over() {
			holds = append(holds, ZoneHold{Zone: attempt.Zone(), Machine: p.Key.ID})
		}
	}
	switch m := p.Machine; {
	case m.Life != Alive:
	case m.Reprovisioning != nil && m.Reprovisioning.From.Hardware.Zone != "":
		holds = append(holds, ZoneHold{Zone: m.Reprovisioning.From.Hardware.Zone, Machine: p.Key.ID, Former: true})
	case len(holds) == 0 && m.Placement.Kind == placement.Zone:
		holds = append(holds, ZoneHold{Zone: m.Placement.Value, Machine: p.Key.ID, Awaited: true})
	case len(holds) == 0 && m.Placement.NamesHost():
		holds = append(holds, ZoneHold{Node: m.Placement, Machine: p.Key.ID, Awaited: true})
	}
	return holds
}

// Bars reports whether the rule of one for each zone keeps a machine out of a zone,
// and which machine holds it. A node in no known zone is barred, with no holder.
func (holds ZoneHolds) Bars(machine Machine, zone string) (holder MachineID, barred bool) {
	// A machine that shared its zone before there was a rule may go back to it.
	if !machine.Group.OnePerZone || slices.Contains(holds, ZoneHold{Zone: zone, Machine: machine.Key.ID, Former: true}) {
		return "", false
	}
	for _, hold := range holds {
		// Two machines that await one zone must not wait for each other.
		yields := !hold.Awaited || machine.Placement.Kind != placement.Zone
		if hold.Zone == zone && hold.Machine != machine.Key.ID && yields {
			return hold.Machine, true
		}
	}
	return "", zone == ""
}
