// Package region holds the state of a simulated MAAS and the rules by which it
// changes. It keeps real MAAS's surprises on purpose.
package region

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/boot"
	"github.com/muster-ha/muster/acceptancetests/maassim/internal/inventory"
)

const (
	defaultName = "default"
	defaultArch = "amd64/generic"
	gigabyte    = 1_000_000_000
)

// Config is what a Region is made from.
type Config struct {
	Inventory inventory.Inventory
	Booter    boot.Booter
	Clock     clock.Clock
	Version   Version
	// Images are like "ubuntu/jammy". The first is the site's default.
	Images []string
	// Users are the names of the accounts.
	Users []string
}

// Region is a simulated MAAS without its HTTP face. One lock guards it all.
type Region struct {
	config   Config
	networks []*Network
	vmHosts  []*VMHost

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu           sync.Mutex
	machines     []*machine
	zones, pools []Named
	tags, arches []string
	events       []Event
	lastID       struct{ machine, nic, disk int }
	serial       Serial
	eraseTime    time.Duration
	eraseChanged chan struct{}
	stall        *stall
	compositions []Composition
	releases     []Release
	stopErrors   []error
}

// Open builds a region. The caller must Close it.
func Open(config Config) (*Region, error) {
	inv := config.Inventory
	if err := inv.Validate(); err != nil {
		return nil, fmt.Errorf("inventory: %w", err)
	}
	r := &Region{
		config:       config,
		zones:        []Named{{ID: 1, Name: defaultName}},
		pools:        []Named{{ID: 0, Name: defaultName}},
		arches:       []string{defaultArch},
		eraseTime:    inv.EraseTime,
		eraseChanged: make(chan struct{}),
	}
	for i, space := range slices.Sorted(maps.Keys(inv.Spaces)) {
		r.networks = append(r.networks, &Network{ID: i + 1, Space: space, Subnet: inv.Spaces[space], DHCP: bootsFrom(inv, space)})
	}
	if !config.Version.HasVMHosts() {
		inv.VMHosts = nil
	}
	for _, host := range inv.VMHosts {
		r.addVMHost(host)
	}
	for _, node := range inv.Nodes {
		if _, err := r.addNode(node); err != nil {
			return nil, err
		}
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r, nil
}

// Close powers every machine off, keeping its disk, and reports the machines
// that ever failed to stop. No other call may be in progress or follow.
func (r *Region) Close() error {
	r.cancel()
	r.workers.Wait()
	return errors.Join(r.stopErrors...)
}

func bootsFrom(inv inventory.Inventory, space string) bool {
	return slices.ContainsFunc(inv.Nodes, func(n inventory.Node) bool { return n.Spaces[0] == space }) ||
		slices.ContainsFunc(inv.VMHosts, func(h inventory.VMHost) bool { return slices.Index(h.Spaces, space) == 0 })
}

func (r *Region) addNode(node inventory.Node) (*machine, error) {
	id := SystemID(cmp.Or(node.SystemID, r.newSystemID(node.Name)))
	if r.byHostname(node.Name) != nil || r.byID(id) != nil {
		return nil, fmt.Errorf("node %q: its name or system id is taken", node.Name)
	}
	r.lastID.machine++
	m := &machine{failDeploys: &node.FailDeploys, Machine: Machine{
		Number: r.lastID.machine, SystemID: id, Hostname: node.Name,
		Zone: enrol(&r.zones, node.Zone), Pool: enrol(&r.pools, node.Pool),
		Arch: r.enrolArch(node.Arch), Tags: r.enrolTags(node.Tags),
		Cores: node.Cores, Mem: node.Mem, UEFI: node.UEFI, LVM: node.LVM, Status: Ready, Annotations: map[string]string{},
	}}
	if i := slices.IndexFunc(r.vmHosts, func(h *VMHost) bool { return h.Name == node.VMHost }); i >= 0 {
		m.VMHost = r.vmHosts[i]
	}
	if len(node.Disks) == 0 && !node.Diskless {
		node.Disks = []inventory.Disk{{Size: 100, Tags: []string{"ssd"}}}
	}
	for _, disk := range node.Disks {
		r.lastID.disk++
		m.Disks = append(m.Disks, Disk{ID: r.lastID.disk, Bytes: int64(disk.Size) * gigabyte, Tags: append([]string{}, disk.Tags...)})
	}
	r.addNICs(m, node)
	if node.DeployedBy != "" {
		r.acquire(m, node.DeployedBy, "", "")
		m.setStatus(Deployed)
		m.foreign, m.PoweredOn, m.Installed, m.Image = true, true, true, parseImage(r.config.Images[0])
	}
	r.machines = append(r.machines, m)
	return m, nil
}

// newSystemID derives an id from a name, so that runs are repeatable.
func (r *Region) newSystemID(name string) string {
	const alphabet = "34678abcdefghkmnpqrstwxy"
	for sum := sha256.Sum256([]byte(name)); ; sum = sha256.Sum256(sum[:]) {
		id := make([]byte, 6)
		for i := range id {
			id[i] = alphabet[int(sum[i])%len(alphabet)]
		}
		if r.byID(SystemID(id)) == nil {
			return string(id)
		}
	}
}

// enrol finds a zone or pool by name, creating it if need be.
func enrol(list *[]Named, name string) Named {
	name = cmp.Or(name, defaultName)
	if i := slices.IndexFunc(*list, func(n Named) bool { return n.Name == name }); i >= 0 {
		return (*list)[i]
	}
	added := Named{ID: (*list)[0].ID + len(*list), Name: name}
	*list = append(*list, added)
	return added
}

func (r *Region) enrolTags(tags []string) []string {
	for _, tag := range tags {
		if !slices.Contains(r.tags, tag) {
			r.tags = append(r.tags, tag)
		}
	}
	return append([]string{}, tags...)
}

func (r *Region) enrolArch(arch string) string {
	arch = cmp.Or(arch, defaultArch)
	if !strings.Contains(arch, "/") {
		arch += "/generic"
	}
	if !slices.Contains(r.arches, arch) {
		r.arches = append(r.arches, arch)
	}
	return arch
}

func (r *Region) network(space string) *Network {
	return first(r.networks, func(n *Network) bool { return n.Space == space })
}

func (r *Region) byID(id SystemID) *machine {
	return first(r.machines, func(m *machine) bool { return m.SystemID == id })
}

func (r *Region) byHostname(hostname string) *machine {
	return first(r.machines, func(m *machine) bool { return m.Hostname == hostname })
}

func first[T any](list []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return nil
}

func (r *Region) record(m *machine, event Event) {
	event.ID, event.Time = len(r.events)+1, r.config.Clock.Now()
	event.SystemID, event.Hostname = m.SystemID, m.Hostname
	event.Level = cmp.Or(event.Level, "INFO")
	r.events = append(r.events, event)
	if event.Level != "DEBUG" {
		m.LastEvent = &event
	}
}

// Networks lists the subnets.
func (r *Region) Networks() []*Network { return copyOf(r, &r.networks) }

// Zones lists the zones, empty ones included.
func (r *Region) Zones() []Named { return copyOf(r, &r.zones) }

// Pools lists the resource pools, by name.
func (r *Region) Pools() []Named {
	return slices.SortedFunc(slices.Values(copyOf(r, &r.pools)), func(a, b Named) int { return cmp.Compare(a.Name, b.Name) })
}

// Tags lists every tag that a machine or VM host has ever carried.
func (r *Region) Tags() []string { return copyOf(r, &r.tags) }

// Events lists all events, oldest first.
func (r *Region) Events() []Event { return copyOf(r, &r.events) }

func copyOf[T any](r *Region, list *[]T) []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(*list)
}
