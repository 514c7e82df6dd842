package storedjson

import (
	"net/netip"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/plugins"
)

// The tags in this package are format 1's spelling, and never change. A field
// that a later format adds is omitzero, so that older records read as before. Where a
// type is converted directly, a change to the SDK's fields stops this package compiling.

type base struct {
	OS      string `json:"OS"`
	Channel string `json:"Channel"`
}

func baseOf(b plugins.Base) base { return base(b) }
func (b base) sdk() plugins.Base { return plugins.Base(b) }

type instance struct {
	ID         plugins.InstanceID `json:"ID"`
	Name       string             `json:"Name"`
	State      plugins.State      `json:"State"`
	Message    string             `json:"Message"`
	Mark       mark               `json:"Mark"`
	Hardware   hardware           `json:"Hardware"`
	Interfaces []networkInterface `json:"Interfaces"`
}

func instanceOf(i plugins.Instance) instance {
	return instance{
		ID: i.ID, Name: i.Name, State: i.State, Message: i.Message,
		Mark: markOf(i.Mark), Hardware: hardwareOf(i.Hardware), Interfaces: lists.Map(i.Interfaces, interfaceOf),
	}
}

func (i instance) sdk() plugins.Instance {
	return plugins.Instance{
		ID: i.ID, Name: i.Name, State: i.State, Message: i.Message,
		Mark: i.Mark.sdk(), Hardware: i.Hardware.sdk(), Interfaces: lists.Map(i.Interfaces, networkInterface.sdk),
	}
}

type mark struct {
	Cluster    plugins.ClusterID `json:"Cluster"`
	Generation uint64            `json:"Generation"`
	Claim      plugins.Claim     `json:"Claim"`
	Model      string            `json:"Model"`
	Machine    string            `json:"Machine"`
	Keep       bool              `json:"Keep"`
	Tenure     plugins.Tenure    `json:"Tenure"`
}

func markOf(m plugins.Mark) mark {
	return mark{Cluster: m.Cluster, Generation: m.Generation, Claim: m.Claim, Model: m.Model, Machine: m.Machine, Keep: m.Keep, Tenure: m.Tenure}
}

func (m mark) sdk() plugins.Mark {
	return plugins.Mark{Cluster: m.Cluster, Generation: m.Generation, Claim: m.Claim, Model: m.Model, Machine: m.Machine, Keep: m.Keep, Tenure: m.Tenure}
}

type hardware struct {
	Arch        string   `json:"Arch"`
	Cores       uint64   `json:"Cores"`
	MemMiB      uint64   `json:"MemMiB"`
	RootDiskMiB uint64   `json:"RootDiskMiB"`
	Tags        []string `json:"Tags"`
	Zone        string   `json:"Zone"`
}

func hardwareOf(h plugins.Hardware) hardware { return hardware(h) }
func (h hardware) sdk() plugins.Hardware     { return plugins.Hardware(h) }

type networkInterface struct {
	Name      string       `json:"Name"`
	MAC       string       `json:"MAC"`
	Space     string       `json:"Space"`
	Addresses []netip.Addr `json:"Addresses"`
}

func interfaceOf(i plugins.Interface) networkInterface { return networkInterface(i) }
func (i networkInterface) sdk() plugins.Interface      { return plugins.Interface(i) }

type candidate struct {
	ID       string   `json:"ID"`
	Name     string   `json:"Name"`
	Create   bool     `json:"Create"`
	Hardware hardware `json:"Hardware"`
}

func candidateOf(c plugins.Candidate) candidate {
	return candidate{ID: c.ID, Name: c.Name, Create: c.Create, Hardware: hardwareOf(c.Hardware)}
}

func (c candidate) sdk() plugins.Candidate {
	return plugins.Candidate{ID: c.ID, Name: c.Name, Create: c.Create, Hardware: c.Hardware.sdk()}
}
