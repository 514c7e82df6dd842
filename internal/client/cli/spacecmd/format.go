package spacecmd

import (
	"io"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

type spaceList struct {
	spaces []*musterv1.Space
	short  bool
}

type spaceView struct {
	ID       string                `json:"id" yaml:"id"`
	Name     string                `json:"name" yaml:"name"`
	JujuName string                `json:"juju-name,omitempty" yaml:"juju-name,omitempty"`
	Subnets  map[string]subnetView `json:"subnets" yaml:"subnets"`
}

type subnetList struct {
	Subnets map[string]subnetView `json:"subnets" yaml:"subnets"`
}

type subnetView struct {
	Type       string   `json:"type" yaml:"type"`
	ProviderID string   `json:"provider-id,omitempty" yaml:"provider-id,omitempty"`
	Status     string   `json:"status" yaml:"status"`
	Space      string   `json:"space,omitempty" yaml:"space,omitempty"`
	Zones      []string `json:"zones" yaml:"zones"`
	VLANTag    int32    `json:"vlan-tag,omitempty" yaml:"vlan-tag,omitempty"`
}

func (l spaceList) document() any {
	if l.short {
		return map[string][]string{"spaces": namesOf(l.spaces)}
	}
	views, names := []spaceView{}, domain.SpaceNames(namesOf(l.spaces))
	for _, space := range l.spaces {
		view := spaceView{ID: termsafe.Line(space.GetId()), Name: termsafe.Line(space.GetName()), Subnets: map[string]subnetView{}}
		view.JujuName = names.JujuName(view.Name)
		for _, subnet := range space.GetSubnets() {
			view.Subnets[termsafe.Line(subnet.GetCidr())] = viewSubnet(subnet, "")
		}
		views = append(views, view)
	}
	return map[string][]spaceView{"spaces": views}
}

func namesOf(spaces []*musterv1.Space) []string {
	names := make([]string, len(spaces))
	for i, space := range spaces {
		names[i] = termsafe.Line(space.GetName())
	}
	return names
}

// listSubnets takes "" for any space or zone. A subnet that names no zone spans them all.
func listSubnets(spaces []*musterv1.Space, inSpace, inZone string) subnetList {
	list := subnetList{Subnets: map[string]subnetView{}}
	for _, space := range spaces {
		if inSpace != "" && space.GetName() != inSpace {
			continue
		}
		for _, subnet := range space.GetSubnets() {
			if zones := subnet.GetZones(); inZone == "" || len(zones) == 0 || slices.Contains(zones, inZone) {
				list.Subnets[termsafe.Line(subnet.GetCidr())] = viewSubnet(subnet, space.GetName())
			}
		}
	}
	return list
}

func viewSubnet(subnet *musterv1.Subnet, space string) subnetView {
	view := subnetView{
		Type: "ipv4", ProviderID: termsafe.Line(subnet.GetId()), Status: "in-use",
		Space: termsafe.Line(space), Zones: termsafe.Lines(subnet.GetZones()), VLANTag: subnet.GetVlanTag(),
	}
	if strings.Contains(subnet.GetCidr(), ":") {
		view.Type = "ipv6"
	}
	return view
}

func writeSpaceTable(w io.Writer, l spaceList) error {
	var table command.Table
	if l.short {
		table.Row("Space")
		for _, name := range namesOf(l.spaces) {
			table.Row(name)
		}
		return table.Write(w)
	}
	names := domain.SpaceNames(namesOf(l.spaces))
	const jujuNameColumn = 3
	table.Row("Name", "Space ID", "Subnets", "Juju name")
	for _, space := range l.spaces {
		name, id, jujuName := space.GetName(), space.GetId(), names.JujuName(space.GetName())
		if len(space.GetSubnets()) == 0 {
			table.Row(name, id, "", jujuName)
		}
		for _, subnet := range space.GetSubnets() {
			table.Row(name, id, subnet.GetCidr(), jujuName)
			name, id, jujuName = "", "", ""
		}
	}
	if !slices.ContainsFunc(names, func(name string) bool { return names.JujuName(name) != "" }) {
		table.Omit(jujuNameColumn)
	}
	return table.Write(w)
}
