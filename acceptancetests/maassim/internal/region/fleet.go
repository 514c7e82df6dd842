package region

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/inventory"
)

// fleet is the machines and VM hosts that exist. The region's lock guards it.
type fleet struct {
	inventory inventory.Inventory
	catalogue *Catalogue

	machines     []*machine
	vmHosts      []*VMHost
	compositions []Composition
	lastID       struct{ machine, nic, disk int }
}

func (f *fleet) addNode(node inventory.Node) (*machine, error) {
	id := SystemID(cmp.Or(node.SystemID, f.newSystemID(node.Name)))
	if f.byHostname(node.Name) != nil || f.byID(id) != nil {
		return nil, fmt.Errorf("node %q: its name or system id is taken", node.Name)
	}
	f.lastID.machine++
	m := &machine{failDeploys: &node.FailDeploys, power: neverOn(), Machine: Machine{
		Number: f.lastID.machine, SystemID: id, Hostname: node.Name,
		Zone: enrol(&f.catalogue.Zones, node.Zone), Pool: enrol(&f.catalogue.Pools, node.Pool),
		Arch: f.catalogue.enrolArch(node.Arch), Tags: f.catalogue.enrolTags(node.Tags),
		Cores: node.Cores, Mem: node.Mem, UEFI: node.UEFI, LVM: node.LVM, Status: Ready, Annotations: map[string]string{},
	}}
	m.VMHost = first(f.vmHosts, func(h *VMHost) bool { return h.Name == node.VMHost })
	if len(node.Disks) == 0 && !node.Diskless {
		node.Disks = []inventory.Disk{{Size: 100, Tags: []string{"ssd"}}}
	}
	for _, disk := range node.Disks {
		f.lastID.disk++
		m.Disks = append(m.Disks, Disk{ID: f.lastID.disk, Bytes: int64(disk.Size) * gigabyte, Tags: append([]string{}, disk.Tags...)})
	}
	f.addNICs(m, node)
	f.machines = append(f.machines, m)
	return m, nil
}

// newSystemID derives an id from a name, so that runs are repeatable.
func (f *fleet) newSystemID(name string) string {
	const alphabet = "34678abcdefghkmnpqrstwxy"
	for sum := sha256.Sum256([]byte(name)); ; sum = sha256.Sum256(sum[:]) {
		id := make([]byte, 6)
		for i := range id {
			id[i] = alphabet[int(sum[i])%len(alphabet)]
		}
		if f.byID(SystemID(id)) == nil {
			return string(id)
		}
	}
}

func (f *fleet) byID(id SystemID) *machine {
	return first(f.machines, func(m *machine) bool { return m.SystemID == id })
}

func (f *fleet) byHostname(hostname string) *machine {
	return first(f.machines, func(m *machine) bool { return m.Hostname == hostname })
}

func (f *fleet) cheapest(c *constraints) *machine {
	var best *machine
	for _, m := range f.machines {
		if m.Status == Ready && (best == nil || m.cost() < best.cost()) && c.matches(m) {
			best = m
		}
	}
	return best
}

func (f *fleet) remove(m *machine) {
	m.disown(Releasing)
	f.machines = slices.DeleteFunc(f.machines, func(other *machine) bool { return other == m })
}

func first[T any](list []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return nil
}
