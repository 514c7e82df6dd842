package netplan

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// inOpenVSwitch returns the ids that netplan hands to Open vSwitch: those that
// ask for it, and whatever is built on one of those.
func inOpenVSwitch(all []definition) map[string]bool {
	ids := map[string]bool{}
	for known := -1; known < len(ids); {
		known = len(ids)
		for _, d := range all {
			members := get(d.settings, "interfaces")
			if get(d.settings, "openvswitch") != nil || ids[text(d.settings, "link")] ||
				members != nil && slices.ContainsFunc(members.Content, func(member *yaml.Node) bool { return ids[member.Value] }) {
				ids[d.id] = true
			}
		}
	}
	return ids
}

// openVSwitchBridges returns the names of Open vSwitch's bridges, which the kernel
// does not show as bridges, but containers can join. Its VLANs are bridges too.
func openVSwitchBridges(files Files) []string {
	// A file that cannot be read is reported when a device is to be bridged.
	all, _ := definitionsIn(files)
	ids := inOpenVSwitch(all)
	var names []string
	for _, d := range all {
		if ids[d.id] && (d.kind == "bridges" || d.kind == "vlans") {
			names = append(names, d.id)
		}
	}
	return names
}
