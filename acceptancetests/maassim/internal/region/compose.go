package region

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/inventory"
)

// VMHostType is the driver of every VM host, and the power type of its VMs.
const VMHostType = "virsh"

// Resources is an amount of a VM host's capacity.
type Resources struct {
	Cores, Mem int
	Bytes      int64
}

// VMHost is a hypervisor.
type VMHost struct {
	ID   int
	Name string
	// SystemID is empty unless the host is a machine that MAAS knows.
	SystemID   SystemID
	Zone, Pool Named
	Arch       string
	Tags       []string
	Total      Resources
	// StoragePool is empty for a host that has none.
	StoragePool string

	networks    []*Network
	failDeploys int
}

func (f *fleet) addVMHost(host inventory.VMHost) {
	h := &VMHost{
		ID: len(f.vmHosts) + 1, Name: host.Name, Arch: f.catalogue.enrolArch(host.Arch), Tags: f.catalogue.enrolTags(host.Tags),
		Zone: enrol(&f.catalogue.Zones, host.Zone), Pool: enrol(&f.catalogue.Pools, host.Pool),
		Total: Resources{Cores: host.Cores, Mem: host.Mem, Bytes: 1000 * gigabyte}, failDeploys: host.FailDeploys,
		StoragePool: host.StoragePool,
	}
	for _, space := range host.Spaces {
		h.networks = append(h.networks, f.catalogue.network(space))
		h.SystemID = SystemID(f.newSystemID("vm-host/" + host.Name))
	}
	f.vmHosts = append(f.vmHosts, h)
}

// VMHosts lists the hypervisors.
func (r *Region) VMHosts() []*VMHost { return r.fleet.vmHosts }

// Used is what a host's VMs take up.
func (r *Region) Used(host *VMHost) Resources {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fleet.used(host)
}

func (f *fleet) used(host *VMHost) Resources {
	var used Resources
	for _, m := range f.machines {
		if m.VMHost != host {
			continue
		}
		used.Cores += m.Cores
		used.Mem += m.Mem
		for _, disk := range m.Disks {
			used.Bytes += disk.Bytes
		}
	}
	return used
}

// composeOnMiss makes a VM on the first eligible host with room. As in MAAS,
// name, pool, not_in_zone, not_subnets and dry_run play no part, and the VM is
// recorded in the default zone.
func (f *fleet) composeOnMiss(c *constraints) *machine {
	for _, host := range f.vmHosts {
		excluded := len(c.notTags) > 0 && len(missing(c.notTags, host.Tags)) == 0
		if excluded || len(missing(c.tags, host.Tags)) > 0 || !c.admits("zone", host.Zone.Name) || !c.admitsVMHost(host.Name, VMHostType) {
			continue
		}
		if m, err := f.compose(host, c, inventory.Node{Pool: host.Pool.Name}, true); err == nil {
			return m
		}
	}
	return nil
}

// Compose makes a Ready VM on a host, which outlives its release.
func (r *Region) Compose(user User, host *VMHost, form url.Values) (Machine, error) {
	if !user.Admin {
		return Machine{}, errAdminOnly
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	c, err := r.parseConstraints(url.Values{
		"cpu_count": form["cores"], "mem": form["memory"], "arch": form["architecture"],
		"storage": form["storage"], "interfaces": form["interfaces"],
	}, allocateParameters)
	if err != nil {
		return Machine{}, err
	}
	problems := FieldErrors{}
	node := inventory.Node{
		Name: last(form["hostname"]),
		Zone: chooseByID(form, "zone", r.catalogue.Zones, host.Zone, problems),
		Pool: chooseByID(form, "pool", r.catalogue.Pools, host.Pool, problems),
	}
	if len(problems) > 0 {
		return Machine{}, problems
	}
	m, err := r.fleet.compose(host, c, node, false)
	if err != nil {
		return Machine{}, err
	}
	return m.snapshot(), nil
}

func chooseByID(form url.Values, key string, choices []Named, fallback Named, problems FieldErrors) string {
	id := cmp.Or(last(form[key]), strconv.Itoa(fallback.ID))
	for _, choice := range choices {
		if strconv.Itoa(choice.ID) == id {
			return choice.Name
		}
	}
	problems.add(key, "Select a valid choice. That choice is not one of the available choices.")
	return ""
}

// compose completes node, of which the caller may set name, zone and pool.
func (f *fleet) compose(host *VMHost, c *constraints, node inventory.Node, dynamic bool) (*machine, error) {
	cores, mem, storage := cmp.Or(c.cores, 1), cmp.Or(c.mem, 2048), c.storage
	if len(storage) == 0 {
		storage = []storageConstraint{{gigabytes: 8}}
	}
	var gigabytes float64
	for _, entry := range storage {
		gigabytes += math.Ceil(entry.gigabytes)
		node.Disks = append(node.Disks, inventory.Disk{Size: max(1, int(math.Ceil(entry.gigabytes))), Tags: entry.tags})
	}
	used := f.used(host)
	node.Spaces = f.catalogue.spacesForVM(host, c)
	if !c.admitsArch(host.Arch) || node.Spaces == nil || cores > float64(host.Total.Cores-used.Cores) ||
		mem > float64(host.Total.Mem-used.Mem) || gigabytes*gigabyte > float64(host.Total.Bytes-used.Bytes) {
		return nil, Refuse(http.StatusServiceUnavailable, "Unable to compose machine because: %s cannot provide it.", host.Name)
	}
	node.Name = cmp.Or(node.Name, fmt.Sprintf("composed-%d", f.lastID.machine+1))
	node.Cores, node.Mem = int(math.Ceil(cores)), int(math.Ceil(mem))
	node.Arch, node.Tags, node.VMHost = host.Arch, host.Tags, host.Name
	if err := f.inventory.ValidateNode(node); err != nil {
		return nil, FieldErrors{"__all__": {err.Error()}}
	}
	m, err := f.addNode(node)
	if err != nil {
		return nil, FieldErrors{"hostname": {err.Error()}}
	}
	m.Dynamic, m.failDeploys = dynamic, &host.failDeploys
	f.compositions = append(f.compositions, Composition{
		Hostname: m.Hostname, VMHost: host.Name, AgentName: last(c.values["agent_name"]),
		ByAllocate: dynamic, DryRun: flag(c.values, "dry_run"),
	})
	return m, nil
}

// spacesForVM gives a space for each interface, or nil if the host cannot.
func (cat *Catalogue) spacesForVM(host *VMHost, c *constraints) []string {
	if len(c.interfaces) == 0 {
		networks := slices.Concat(host.networks, cat.Networks)
		return []string{cmp.Or(first(networks, func(n *Network) bool { return n.DHCP }), networks[0]).Space}
	}
	var spaces []string
	bootable := false
	for _, ic := range c.interfaces {
		network := first(host.networks, func(n *Network) bool { return ic.matches(NIC{Network: n}) })
		if network == nil {
			return nil
		}
		spaces = append(spaces, network.Space)
		bootable = bootable || network.DHCP
	}
	if !bootable {
		return nil
	}
	return spaces
}
