package maassim

import (
	"fmt"
	"maps"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/region"
)

const (
	efiBytes = 512 << 20
	// tableBytes is what a partition table and alignment take from a disk.
	tableBytes = 8 << 20
)

// storageJSON is the fields of a machine that describe its disks.
func storageJSON(m *region.Machine) object {
	disks := each(m.Disks, func(disk region.Disk) object { return diskJSON(m, disk) })
	var bytes int64
	for _, disk := range m.Disks {
		bytes += disk.Bytes
	}
	fields := object{
		"storage": float64(bytes) / 1e6, "blockdevice_set": disks, "physicalblockdevice_set": disks, "boot_disk": nil,
		"virtualblockdevice_set": emptyList, "volume_groups": emptyList, "bios_boot_method": nullUnless(m.UEFI, "uefi"),
	}
	if len(disks) > 0 {
		fields["boot_disk"] = disks[0]
	}
	if m.LVM {
		volume := volumeJSON(m)
		fields["blockdevice_set"], fields["virtualblockdevice_set"] = append(disks, volume), []object{volume}
		fields["volume_groups"] = []object{{"id": m.Number, "system_id": m.SystemID, "__incomplete__": true}}
	}
	return fields
}

func blockDeviceJSON(m *region.Machine, id int, name string, bytes int64) object {
	return object{
		"id": id, "name": name, "path": "/dev/disk/by-dname/" + name, "id_path": nil, "size": bytes,
		"system_id": m.SystemID, "resource_uri": uri("nodes/%s/blockdevices/%d/", m.SystemID, id),
		"storage_pool": nil, "partition_table_type": nil, "partitions": emptyList,
	}
}

func diskJSON(m *region.Machine, disk region.Disk) object {
	body := blockDeviceJSON(m, disk.ID, fmt.Sprintf("sd%c", 'a'+(disk.ID-m.Disks[0].ID)%26), disk.Bytes)
	maps.Copy(body, object{
		"type": "physical", "block_size": 512, "tags": disk.Tags, "numa_node": 0, "uuid": nil, "filesystem": nil,
		"model": "disk", "serial": fmt.Sprintf("s%d", disk.ID), "firmware_version": nullUnless(m.VMHost == nil, "1"),
		"available_size": disk.Bytes, "used_size": 0, "used_for": "Unused",
	})
	if disk.ID == m.Disks[0].ID {
		partitions, usedFor := partitionsJSON(m, disk), "GPT partitioned with 1 partition"
		if len(partitions) > 1 {
			usedFor = fmt.Sprintf("GPT partitioned with %d partitions", len(partitions))
		}
		maps.Copy(body, object{
			"available_size": 0, "used_size": disk.Bytes, "used_for": usedFor, "partition_table_type": "GPT", "partitions": partitions,
		})
	}
	return body
}

const rootUse = "ext4 formatted filesystem mounted at /"

func filesystemJSON(id int, kind, label, mountPoint string) object {
	return object{
		"fstype": kind, "label": nullUnless(label != "", label), "mount_point": nullUnless(mountPoint != "", mountPoint),
		"mount_options": nil, "uuid": uuid(3, id),
	}
}

// rootBytes is the size of the root disk's last partition.
func rootBytes(m *region.Machine) int64 {
	if m.UEFI {
		return m.Disks[0].Bytes - tableBytes - efiBytes
	}
	return m.Disks[0].Bytes - tableBytes
}

func partitionsJSON(m *region.Machine, disk region.Disk) (partitions []object) {
	add := func(number int, bytes int64, usedFor, kind, label, mountPoint string) {
		id := 2*disk.ID + number
		partitions = append(partitions, object{
			"id": id, "device_id": disk.ID, "type": "partition", "path": fmt.Sprintf("/dev/disk/by-dname/sda-part%d", number),
			"size": bytes, "bootable": number == 1, "tags": emptyList, "system_id": m.SystemID, "uuid": uuid(2, id),
			"used_for": usedFor, "resource_uri": uri("nodes/%s/blockdevices/%d/partition/%d", m.SystemID, disk.ID, id),
			"filesystem": nullUnless(!m.Unformatted, filesystemJSON(id, kind, label, mountPoint)),
		})
	}
	if m.UEFI {
		add(1, efiBytes, "fat32 formatted filesystem mounted at /boot/efi", "fat32", "efi", "/boot/efi")
	}
	if m.LVM {
		add(2, rootBytes(m), "LVM volume for vgroot", "lvm-pv", "", "")
	} else {
		add(2, rootBytes(m), rootUse, "ext4", "root", "/")
	}
	return partitions
}

func volumeJSON(m *region.Machine) object {
	const firstID = 1_000_000
	id, bytes := firstID+m.Number, rootBytes(m)-tableBytes
	body := blockDeviceJSON(m, id, "vgroot-lvroot", bytes)
	maps.Copy(body, object{
		"type": "virtual", "block_size": 4096, "tags": emptyList, "numa_node": nil, "uuid": uuid(4, id), "model": nil, "serial": nil,
		"available_size": 0, "used_size": bytes, "used_for": rootUse,
		"filesystem": nullUnless(!m.Unformatted, filesystemJSON(id, "ext4", "root", "/")),
	})
	return body
}
