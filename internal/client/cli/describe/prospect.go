package describe

import "github.com/muster-ha/muster/agent/api/musterv1"

// Prospect is the node that a dry run would take.
type Prospect struct {
	// Machine is "" for a running host, whose number is not known beforehand.
	Machine   string `json:"machine,omitempty" yaml:"machine,omitempty"`
	Node      string `json:"node,omitempty" yaml:"node,omitempty"`
	Zone      string `json:"zone,omitempty" yaml:"zone,omitempty"`
	Shortfall string `json:"shortfall,omitempty" yaml:"shortfall,omitempty"`
}

// ProspectOf converts what the API says.
func ProspectOf(p *musterv1.Prospect) Prospect {
	return Prospect{Machine: p.GetMachine(), Node: p.GetNode(), Zone: p.GetZone(), Shortfall: p.GetShortfall()}
}

func (p Prospect) String() string {
	if p.Shortfall != "" {
		return Machine(p.Machine) + " would wait for a node: " + p.Shortfall
	}
	text := Machine(p.Machine) + " would get a new instance"
	if p.Node != "" {
		text = Machine(p.Machine) + " would take " + p.Node
	}
	if p.Zone != "" {
		text += " in zone " + p.Zone
	}
	return text
}
