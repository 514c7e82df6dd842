// Package inventory describes the hardware of a simulated MAAS, and reads
// that description from YAML.
package inventory

import (
	"net/netip"
	"time"
)

// Inventory is everything a simulated MAAS manages.
type Inventory struct {
	// DeployTime is how long a node stays Deploying.
	DeployTime time.Duration `yaml:"deploy-time"`
	// EraseTime, if positive, makes every release pass through Disk erasing.
	EraseTime time.Duration `yaml:"erase-time"`
	// Spaces gives each space its one subnet. The name "undefined" stands
	// for a subnet that is in no space.
	Spaces  map[string]netip.Prefix `yaml:"spaces"`
	VMHosts []VMHost                `yaml:"vm-hosts"`
	Nodes   []Node                  `yaml:"nodes"`
}

// Node is a machine that exists before anything is composed.
type Node struct {
	Name string `yaml:"name"`
	// SystemID is derived from Name unless given.
	SystemID string `yaml:"system-id"`
	// Zone and Pool are "default", and Arch is "amd64", unless given.
	Zone  string   `yaml:"zone"`
	Pool  string   `yaml:"pool"`
	Arch  string   `yaml:"arch"`
	Tags  []string `yaml:"tags"`
	Cores int      `yaml:"cores"`
	// Mem is in MiB.
	Mem int `yaml:"mem"`
	// Disks start with the root disk. The default is one 100 GB "ssd".
	Disks []Disk `yaml:"disks"`
	// Diskless leaves out that default. MAAS deploys such a node to memory.
	Diskless bool `yaml:"diskless"`
	// UEFI adds a partition for the firmware, and LVM puts / on a logical volume.
	UEFI bool `yaml:"uefi"`
	LVM  bool `yaml:"lvm"`
	// Spaces each get an interface that is given an address on deployment.
	Spaces []string `yaml:"spaces"`
	// Bond makes the first space's interface a bond of two.
	Bond bool `yaml:"bond"`
	// VLANSpaces each get a tagged interface on the first space's, with an address.
	VLANSpaces []string `yaml:"vlan-spaces"`
	// UnconfiguredSpaces each get an interface that is never given one.
	UnconfiguredSpaces []string `yaml:"unconfigured-spaces"`
	// DisconnectedNICs counts further interfaces with no cable.
	DisconnectedNICs int `yaml:"disconnected-nics"`
	// VMHost makes the node a VM that was composed beforehand on that host.
	VMHost string `yaml:"vm-host"`
	// FailDeploys is how many of the node's first deployments fail.
	FailDeploys int `yaml:"fail-deploys"`
	// DeployedBy names a user who has the node deployed from the start.
	// Nothing runs on such a node.
	DeployedBy string `yaml:"deployed-by"`
}

// Disk is a physical block device.
type Disk struct {
	// Size is in decimal GB.
	Size int      `yaml:"size"`
	Tags []string `yaml:"tags"`
}

// VMHost is a hypervisor on which MAAS composes machines.
type VMHost struct {
	Name  string   `yaml:"name"`
	Zone  string   `yaml:"zone"`
	Pool  string   `yaml:"pool"`
	Arch  string   `yaml:"arch"`
	Tags  []string `yaml:"tags"`
	Cores int      `yaml:"cores"`
	// Mem is in MiB.
	Mem int `yaml:"mem"`
	// Spaces are the networks its VMs can join. A host with none is not a
	// machine that MAAS knows, so it cannot meet an interfaces constraint.
	Spaces []string `yaml:"spaces"`
	// StoragePool, if set, names the pool that holds its VMs' disks.
	StoragePool string `yaml:"storage-pool"`
	// FailDeploys is how many of the first deployments of its VMs fail.
	FailDeploys int `yaml:"fail-deploys"`
}
