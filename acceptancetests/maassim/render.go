package maassim

import (
	"fmt"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/region"
)

// rackID is the system id of the one rack controller.
const rackID = "qftkgn"

// object is a JSON object. Nothing reads one back, so it needs no finer type.
type object = map[string]any

var emptyList = []any{}

func each[T any](items []T, render func(T) object) []object {
	objects := make([]object, len(items))
	for i, item := range items {
		objects[i] = render(item)
	}
	return objects
}

func uri(format string, args ...any) string { return base + fmt.Sprintf(format, args...) }

// nullUnless is value if the condition holds, else JSON's null.
func nullUnless(condition bool, value any) any {
	if condition {
		return value
	}
	return nil
}

func zoneJSON(zone region.Named) object {
	return object{"id": zone.ID, "name": zone.Name, "description": "", "resource_uri": uri("zones/%s/", zone.Name)}
}

func poolJSON(pool region.Named) object {
	body := object{"id": pool.ID, "name": pool.Name, "description": "", "resource_uri": uri("resourcepool/%d/", pool.ID)}
	if pool.ID == 0 {
		body["description"] = "Default pool"
	}
	return body
}

func tagJSON(name string) object {
	return object{"name": name, "comment": "", "definition": "", "kernel_opts": "", "resource_uri": uri("tags/%s/", name)}
}

func vlanJSON(n *region.Network) object {
	id := 5000 + n.ID
	return object{
		"id": id, "vid": 0, "name": "untagged", "mtu": 1500, "space": n.Space,
		"fabric": fmt.Sprintf("fabric-%d", n.ID-1), "fabric_id": n.ID - 1,
		"dhcp_on": n.DHCP, "external_dhcp": nil, "relay_vlan": nil,
		"primary_rack": nullUnless(n.DHCP, rackID), "secondary_rack": nil, "resource_uri": uri("vlans/%d/", id),
	}
}

func gatewayJSON(n *region.Network) any { return nullUnless(n.DHCP, n.Subnet.Addr().Next()) }

func subnetJSON(n *region.Network) object {
	return object{
		"id": n.ID, "name": n.Subnet, "cidr": n.Subnet, "description": "", "space": n.Space, "vlan": vlanJSON(n),
		"gateway_ip": gatewayJSON(n), "dns_servers": emptyList, "rdns_mode": 2, "managed": true,
		"active_discovery": false, "allow_dns": true, "allow_proxy": true, "disabled_boot_architectures": emptyList,
		"resource_uri": uri("subnets/%d/", n.ID),
	}
}

func spaceJSON(n *region.Network) object {
	body := object{
		"id": n.ID, "name": n.Space, "description": "", "resource_uri": uri("spaces/%d/", n.ID),
		"subnets": []object{subnetJSON(n)}, "vlans": []object{vlanJSON(n)},
	}
	if n.Space == region.Undefined {
		body["id"], body["resource_uri"] = -1, uri("spaces/undefined/")
		body["description"] = "Backward compatibility object to ensure objects not associated with a space can be found."
	}
	return body
}

func vmHostJSON(collection string, host *region.VMHost, used region.Resources) object {
	resources := func(cores, mem int, bytes int64) object {
		return object{"cores": cores, "memory": mem, "local_storage": bytes}
	}
	total, capabilities, pools := host.Total, []string{"composable", "dynamic_local_storage", "over_commit"}, []object{}
	if name := host.StoragePool; name != "" {
		capabilities = append(capabilities, "storage_pools")
		pools = []object{{
			"id": name, "name": name, "type": "lvm", "path": "/var/lib/" + name, "default": true,
			"total": total.Bytes, "used": used.Bytes, "available": total.Bytes - used.Bytes,
		}}
	}
	return object{
		"id": host.ID, "name": host.Name, "type": region.VMHostType, "version": "", "tags": host.Tags,
		"zone": zoneJSON(host.Zone), "pool": poolJSON(host.Pool), "architectures": []string{host.Arch},
		"capabilities": capabilities,
		"host":         object{"__incomplete__": true, "system_id": nullUnless(host.SystemID != "", host.SystemID)},
		"total":        resources(total.Cores, total.Mem, total.Bytes),
		"used":         resources(used.Cores, used.Mem, used.Bytes),
		"available":    resources(total.Cores-used.Cores, total.Mem-used.Mem, total.Bytes-used.Bytes),

		"cpu_over_commit_ratio": 1.0, "memory_over_commit_ratio": 1.0, "default_macvlan_mode": nil,
		"storage_pools": pools, "resource_uri": uri("%s/%d/", collection, host.ID),
	}
}

// matchesJSON is an allocation's constraints_by_type.
func matchesJSON(a region.Allocation) object {
	body := object{}
	if len(a.Matches.Interfaces) > 0 {
		body["interfaces"] = a.Matches.Interfaces
	}
	if len(a.Matches.Storage) > 0 {
		body["storage"] = a.Matches.Storage
	}
	if a.Verbose == nil {
		return body
	}
	interfaces, storage := map[string]map[int][]int{}, map[int]map[int]string{}
	for number, matches := range a.Verbose {
		for label, ids := range matches.Interfaces {
			if interfaces[label] == nil {
				interfaces[label] = map[int][]int{}
			}
			interfaces[label][number] = ids
		}
		for label, ids := range matches.Storage {
			if storage[number] == nil {
				storage[number] = map[int]string{}
			}
			for _, id := range ids {
				storage[number][id] = label
			}
		}
	}
	body["verbose_interfaces"], body["verbose_storage"] = interfaces, storage
	return body
}
