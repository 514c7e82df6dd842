package region

import (
	"maps"
	"net/netip"
	"slices"
	"time"
)

// Undefined is the name MAAS shows for a network that is in no space.
const Undefined = "undefined"

// SystemID is MAAS's name for a machine in URLs.
type SystemID string

// User is the holder of an API key.
type User struct {
	Name  string
	Admin bool
}

// Named is a zone or a resource pool.
type Named struct {
	ID   int
	Name string
}

// Network is a space with its one VLAN and subnet. It never changes.
type Network struct {
	ID     int
	Space  string
	Subnet netip.Prefix
	// DHCP is on where machines boot from the network.
	DHCP bool
}

// LinkMode says how an interface is attached to its subnet.
type LinkMode string

// The link modes. An interface with NoLink is on a VLAN only, or on nothing.
const (
	NoLink   LinkMode = ""
	AutoLink LinkMode = "auto"
	LinkUp   LinkMode = "link_up"
)

// NICType is the kind of a network interface.
type NICType string

// The kinds of interface.
const (
	Physical NICType = "physical"
	Bond     NICType = "bond"
	VLAN     NICType = "vlan"
)

// NIC is a machine's network interface.
type NIC struct {
	ID   int
	Name string
	MAC  string
	Type NICType
	// Parents name the interfaces that a bond or a VLAN is made of.
	Parents []string
	// Network is nil when the interface is disconnected.
	Network *Network
	Mode    LinkMode
	Address netip.Addr
}

// Disk is a machine's block device.
type Disk struct {
	ID    int
	Bytes int64
	Tags  []string
}

// Event is an entry in a machine's history.
type Event struct {
	ID          int
	Time        time.Time
	Level       Level
	Type        string
	Action      string
	Description string
	SystemID    SystemID
	Hostname    string
}

// Level is an event's severity.
type Level string

// Levels lists the severities, lowest first.
var Levels = []Level{"AUDIT", "DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"}

// Machine is a copy of a machine's record.
type Machine struct {
	// Number orders machines by age.
	Number    int
	SystemID  SystemID
	Hostname  string
	Zone      Named
	Pool      Named
	Arch      string
	Tags      []string
	Cores     int
	Mem       int
	Disks     []Disk
	UEFI, LVM bool
	NICs      []NIC
	// VMHost is nil for bare metal.
	VMHost *VMHost
	// Dynamic marks a VM that allocate composed, and that release deletes.
	Dynamic bool

	Status      Status
	PoweredOn   bool
	Locked      bool
	Owner       string
	AgentName   string
	Annotations map[string]string
	Image       Image
	UserData    []byte
	Deployments int
	// Installed says that an installation has left its results.
	Installed bool
	// Unformatted says that the allocation's filesystems are gone, though it is not.
	Unformatted bool
	// ErrorDescription is why the machine was last marked failed or broken.
	ErrorDescription string
	// LastEvent is the newest event of level INFO or above, if any.
	LastEvent *Event
}

// PowerType is the name of the machine's power driver.
func (m *Machine) PowerType() string {
	if m.VMHost != nil {
		return VMHostType
	}
	return "ipmi"
}

// PowerState is "on" or "off".
func (m *Machine) PowerState() string {
	if m.PoweredOn {
		return "on"
	}
	return "off"
}

// Addresses lists the addresses that the machine has been assigned.
func (m *Machine) Addresses() []netip.Addr {
	addresses := []netip.Addr{}
	for _, nic := range m.NICs {
		if nic.Address.IsValid() {
			addresses = append(addresses, nic.Address)
		}
	}
	return addresses
}

// machine is the live record, guarded by the region's lock.
type machine struct {
	Machine
	failDeploys *int
	// epoch counts status changes, so that background work can tell that it
	// has been overtaken.
	epoch int
	// allocation orders this allocation among all the region's.
	allocation Serial
	// foreign marks an allocation that was not made through the API.
	foreign bool
	// leaving is set while a release runs its course.
	leaving bool
	// stepTaken closes when the latest step of a release is over.
	stepTaken chan struct{}
	power     powerCycle
	// switching is the power action that is under way, if any.
	switching *powerAction
	// brokenFrom is the status that the machine was last marked broken in.
	brokenFrom Status
}

func (m *machine) snapshot() Machine {
	c := m.Machine
	c.Tags = slices.Clone(c.Tags)
	c.NICs = slices.Clone(c.NICs)
	c.Annotations = maps.Clone(c.Annotations)
	return c
}

func (m *machine) setStatus(status Status) {
	m.Status = status
	m.epoch++
	m.leaving = false
}

// openTo reports whether user may see and change the machine.
func (m *machine) openTo(user User) bool {
	return user.Admin || m.Owner == "" || m.Owner == user.Name
}

// cost is what allocate minimises.
func (m *machine) cost() float64 { return float64(m.Cores) + float64(m.Mem)/1024 }
