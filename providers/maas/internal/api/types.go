package api

// SystemID identifies a node.
type SystemID string

// Status is a node's place in its life cycle. New versions of MAAS may add more.
type Status int

// The statuses that the provider decides on.
const (
	// Unreadable is no status of MAAS's. It stands for that of a node whose status,
	// owner or annotations cannot be read.
	Unreadable Status = -1

	Ready             Status = 4
	Reserved          Status = 5
	Deployed          Status = 6
	Broken            Status = 8
	Deploying         Status = 9
	Allocated         Status = 10
	FailedDeployment  Status = 11
	Releasing         Status = 12
	FailedReleasing   Status = 13
	DiskErasing       Status = 14
	FailedDiskErasing Status = 15
	failedTesting     Status = 22
)

// Known says whether MAAS 3.7 has the status.
func (s Status) Known() bool { return s >= 0 && s <= failedTesting }

// Leaving says that a release has begun, whether or not it is going well.
func (s Status) Leaving() bool { return s >= Releasing && s <= FailedDiskErasing }

// Releasable says that MAAS acts on a release in this status.
func (s Status) Releasable() bool {
	switch s {
	case Allocated, Reserved, Deploying, Deployed, Broken, FailedDeployment, FailedReleasing, FailedDiskErasing:
		return true
	default:
		return false
	}
}

// Names that MAAS gives to the absence of a choice.
const (
	NoSpace     = "undefined"
	DefaultZone = "default"
)

// Ref names a zone, pool, tag or VM host.
type Ref struct {
	Name string `json:"name"`
}

// Node is what the API calls a machine. Whatever MAAS leaves null is zero.
type Node struct {
	ID               SystemID          `json:"system_id"`
	Hostname         string            `json:"hostname"`
	FQDN             string            `json:"fqdn"`
	Status           Status            `json:"status"`
	StatusName       string            `json:"status_name"`
	StatusMessage    string            `json:"status_message"`
	ErrorDescription string            `json:"error_description"`
	Owner            string            `json:"owner"`
	Locked           bool              `json:"locked"`
	Annotations      map[string]string `json:"workload_annotations"`
	PowerState       string            `json:"power_state"`
	InMemory         bool              `json:"ephemeral_deploy"`
	Architecture     string            `json:"architecture"`
	Cores            uint64            `json:"cpu_count"`
	MemMiB           uint64            `json:"memory"`
	Tags             []string          `json:"tag_names"`
	Zone             Ref               `json:"zone"`
	Pool             Ref               `json:"pool"`
	VMHost           Ref               `json:"pod"`
	BootDisk         Disk              `json:"boot_disk"`
	Disks            []Disk            `json:"blockdevice_set"`
	Interfaces       []Interface       `json:"interface_set"`

	// ImageCleared says that the node names no operating system. Deploying sets
	// one, and it is cleared with the agent_name.
	ImageCleared bool `json:"-"`
	// Flaw says what could not be read, if anything.
	Flaw string `json:"-"`
}

// Disk is a physical or virtual block device.
type Disk struct {
	Bytes      uint64     `json:"size"`
	Tags       []string   `json:"tags"`
	Filesystem Filesystem `json:"filesystem"`
	Partitions []struct {
		Filesystem Filesystem `json:"filesystem"`
	} `json:"partitions"`
}

// Filesystem is what a disk or partition will hold once deployed.
type Filesystem struct {
	MountPoint string `json:"mount_point"`
}

// Interface is a network device of a node.
type Interface struct {
	Name    string `json:"name"`
	MAC     string `json:"mac_address"`
	Enabled bool   `json:"enabled"`
	VLAN    VLAN   `json:"vlan"`
	Links   []Link `json:"links"`
	// Discovered holds DHCP leases that MAAS has seen.
	Discovered []Link `json:"discovered"`
}

// LinkMode says how an interface gets an address.
type LinkMode string

// The modes that yield an address.
const (
	Auto   LinkMode = "auto"
	DHCP   LinkMode = "dhcp"
	Static LinkMode = "static"
)

// Link ties an interface to a subnet.
type Link struct {
	Mode    LinkMode `json:"mode"`
	Address string   `json:"ip_address"`
}

// VLAN is a layer 2 network. It is VLANs that belong to spaces.
type VLAN struct {
	Tag   int    `json:"vid"`
	Space string `json:"space"`
}

// Space is a set of subnets.
type Space struct {
	ID      int    `json:"id"`
	Name    string `json:"name"`
	Subnets []struct {
		ID   int    `json:"id"`
		CIDR string `json:"cidr"`
		VLAN VLAN   `json:"vlan"`
	} `json:"subnets"`
}

// VMHost is a hypervisor that MAAS drives.
type VMHost struct {
	Name          string   `json:"name"`
	Architectures []string `json:"architectures"`
	Capabilities  []string `json:"capabilities"`
	Tags          []string `json:"tags"`
	Zone          Ref      `json:"zone"`
	Pool          Ref      `json:"pool"`
	// Node has no id if MAAS does not know the hypervisor as a machine.
	Node struct {
		ID SystemID `json:"system_id"`
	} `json:"host"`
	Total         Resources `json:"total"`
	Used          Resources `json:"used"`
	CPUOvercommit float64   `json:"cpu_over_commit_ratio"`
	MemOvercommit float64   `json:"memory_over_commit_ratio"`
}

// Resources are what a VM host has, or has given out.
type Resources struct {
	Cores     float64 `json:"cores"`
	MemMiB    float64 `json:"memory"`
	DiskBytes float64 `json:"local_storage"`
}

// Event is one entry of a node's history.
type Event struct {
	ID          int64    `json:"id"`
	Node        SystemID `json:"node"`
	Level       string   `json:"level"`
	Type        string   `json:"type"`
	Description string   `json:"description"`
}
