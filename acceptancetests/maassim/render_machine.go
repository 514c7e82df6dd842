package maassim

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/region"
)

// constantFields are the same for every simulated machine.
var constantFields = func() object {
	hardware := object{}
	for _, key := range []string{
		"chassis_serial", "chassis_type", "chassis_vendor", "chassis_version", "cpu_model",
		"mainboard_firmware_date", "mainboard_firmware_vendor", "mainboard_firmware_version", "mainboard_product",
		"mainboard_serial", "mainboard_vendor", "mainboard_version",
		"system_family", "system_product", "system_serial", "system_sku", "system_vendor", "system_version",
	} {
		hardware[key] = "Unknown"
	}
	fields := object{
		"hardware_info": hardware, "cpu_speed": 2000, "description": "", "node_type": 0, "node_type_name": "Machine",
		"disable_ipv4": false, "enable_hw_sync": false, "netboot": true,
		"domain": object{
			"id": 0, "name": "maas", "authoritative": true, "is_default": true, "ttl": nil,
			"resource_record_count": 0, "resource_uri": uri("domains/0/"),
		},
	}
	for _, key := range []string{
		"address_ttl", "current_testing_result_id", "last_sync",
		"next_sync", "parent", "pod", "status_action", "status_message", "swap_size", "sync_interval",
	} {
		fields[key] = nil
	}
	for _, key := range []string{"bcaches", "cache_sets", "raids", "special_filesystems"} {
		fields[key] = emptyList
	}
	for _, key := range []string{"commissioning", "testing", "cpu_test", "interface_test", "memory_test", "network_test", "other_test", "storage_test"} {
		fields[key+"_status"], fields[key+"_status_name"] = -1, "Unknown"
	}
	return fields
}()

// machineJSON leaves agent_name out, as MAAS does.
func (s *server) machineJSON(m region.Machine) object {
	nics := each(m.NICs, func(nic region.NIC) object { return nicJSON(&m, nic) })
	cores := make([]int, m.Cores)
	for i := range cores {
		cores[i] = i
	}
	metal, network := m.VMHost == nil, m.NICs[0].Network
	body := object{
		"system_id": m.SystemID, "locked": m.Locked, "hostname": m.Hostname, "fqdn": m.Hostname + ".maas",
		"resource_uri": uri("machines/%s/", m.SystemID), "hardware_uuid": nullUnless(metal, uuid(1, m.Number)),
		"zone": zoneJSON(m.Zone), "pool": poolJSON(m.Pool), "tag_names": m.Tags,
		"architecture": m.Arch, "cpu_count": m.Cores, "memory": m.Mem,
		"numanode_set":  []object{{"index": 0, "cores": cores, "memory": m.Mem, "hugepages_set": emptyList}},
		"interface_set": nics, "boot_interface": nics[0], "ip_addresses": m.Addresses(),
		"default_gateways": object{
			"ipv4": object{"gateway_ip": nullUnless(network.Subnet.Addr().Is4(), gatewayJSON(network)), "link_id": nil},
			"ipv6": object{"gateway_ip": nullUnless(network.Subnet.Addr().Is6(), gatewayJSON(network)), "link_id": nil},
		},
		"ephemeral_deploy": len(m.Disks) == 0 && m.Image.OS != "",
		"status":           int(m.Status), "status_name": m.Status.String(), "power_type": m.PowerType(), "power_state": m.PowerState(),
		"owner": nullUnless(m.Owner != "", m.Owner), "owner_data": m.Annotations, "workload_annotations": m.Annotations,
		"osystem": m.Image.OS, "distro_series": m.Image.Series,
		"hwe_kernel":                      nullUnless(m.Image.Kernel() != "", m.Image.Kernel()),
		"min_hwe_kernel":                  nullUnless(m.Deployments > 0, ""),
		"current_installation_result_id":  nullUnless(m.Installed, m.Number),
		"virtualmachine_id":               nullUnless(!metal, m.Number),
		"current_commissioning_result_id": nullUnless(!m.Dynamic, m.Number),
	}
	maps.Copy(body, constantFields)
	maps.Copy(body, storageJSON(&m))
	if !metal {
		body["pod"] = object{"id": m.VMHost.ID, "name": m.VMHost.Name, "resource_uri": uri("pods/%d/", m.VMHost.ID)}
	}
	if !m.Dynamic {
		body["commissioning_status"], body["commissioning_status_name"] = 2, "Passed"
	}
	if event := m.LastEvent; event != nil {
		body["status_message"], body["status_action"] = event.Type, event.Action
		if event.Description != "" {
			body["status_message"] = event.Type + " - " + event.Description
		}
	}
	s.addVersionFields(body, &m)
	if fields, odd := s.faults.garbled.Load(m.Hostname); odd {
		maps.Copy(body, fields.(object))
	}
	return body
}

// addVersionFields turns a machine as 3.3 shows it into one of the server's version.
func (s *server) addVersionFields(body object, m *region.Machine) {
	if s.version.AtLeast(3, 6) {
		body["error_description"], body["enable_kernel_crash_dump"] = m.ErrorDescription, false
	}
	if s.version.AtLeast(3, 7) {
		body["is_dpu"] = false
		// No recording of 3.7 has it.
		delete(body, "ip_addresses")
		if host := m.VMHost; host != nil && host.SystemID != "" {
			body["parent"] = object{"system_id": host.SystemID, "resource_uri": uri("machines/%s/", host.SystemID), "__incomplete__": true}
		}
	}
	if !s.version.HasVMHosts() {
		delete(body, "pod")
		delete(body, "virtualmachine_id")
	}
}

func uuid(kind, n int) string { return fmt.Sprintf("00000000-0000-4000-8%03x-%012x", kind, n) }

func nicJSON(m *region.Machine, nic region.NIC) object {
	metal, children := m.VMHost == nil, []string{}
	for _, other := range m.NICs {
		if slices.Contains(other.Parents, nic.Name) {
			children = append(children, other.Name)
		}
	}
	body := object{
		"id": nic.ID, "name": nic.Name, "type": nic.Type, "mac_address": nic.MAC, "system_id": m.SystemID,
		"enabled": true, "link_connected": false, "link_speed": 0, "interface_speed": 1000, "effective_mtu": 1500,
		"vlan": nil, "links": emptyList, "children": children, "parents": append([]string{}, nic.Parents...), "tags": emptyList,
		"discovered": nil, "firmware_version": nil, "numa_node": nullUnless(nic.Type == region.Physical, 0), "params": "", "sriov_max_vf": 0,
		"vendor": nullUnless(metal, ""), "product": nullUnless(metal, ""),
		"resource_uri": uri("nodes/%s/interfaces/%d/", m.SystemID, nic.ID),
	}
	if nic.Network != nil {
		body["vlan"], body["link_connected"], body["link_speed"] = vlanJSON(nic.Network), true, 1000
	}
	if nic.Mode != region.NoLink {
		link := object{"id": nic.ID, "mode": nic.Mode, "subnet": subnetJSON(nic.Network)}
		if nic.Address.IsValid() {
			link["ip_address"] = nic.Address
		}
		body["links"] = []object{link}
	}
	return body
}
