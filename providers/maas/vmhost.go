package maas

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

// mayCompose says whether a VM may stand in when no existing node matches. A
// tag or a name asks for particular hardware, which a new VM is not.
func mayCompose(spec plugins.Spec) bool {
	if len(spec.Constraints.Tags.Include) > 0 || spec.Placement.Host != "" || spec.Placement.Instance != "" {
		return false
	}
	return spec.Settings[settingCompose] != composeNever || spec.Constraints.VirtType == virtualMachine
}

// MAAS sizes disks in decimal units.
const gigabyte = 1e9

type vmSize struct{ cores, memMiB, diskGB uint64 }

// sizeFor is MAAS's default VM, grown to meet the constraints.
func sizeFor(c plugins.Constraints) vmSize {
	return vmSize{
		cores:  max(c.Cores, 1),
		memMiB: max(c.MemMiB, 2048),
		diskGB: max(uint64(math.Ceil(float64(c.RootDiskMiB)*mebibyte/gigabyte)), 8),
	}
}

// refusalMemory is how long a VM host that failed to compose comes last.
const refusalMemory = 10 * time.Minute

// vmOrder is a kind of VM on one host. A host that cannot make it may make another kind.
type vmOrder struct {
	host                      string
	size                      vmSize
	arch, spaces, storageTags string
}

func orderFor(host api.VMHost, spec plugins.Spec) vmOrder {
	c := spec.Constraints
	return vmOrder{host.Name, sizeFor(c), c.Arch, strings.Join(c.Spaces.Include, ","), c.RootDiskSource}
}

func hostAttributes(h api.VMHost) attributes {
	t := attributes{zone: h.Zone.Name, pool: h.Pool.Name, tags: h.Tags}
	for _, architecture := range h.Architectures {
		t.arches = append(t.arches, debianArch(architecture))
	}
	return t
}

// matchHosts returns the VM hosts that can compose for the spec, or else the
// reason that none can. The least used come first, which spreads VMs over
// them, except that one which has just refused must not starve the others.
// One that keeps refusing is left out for longer each time.
func matchHosts(hosts []api.VMHost, spec plugins.Spec, refusals *backoffs[vmOrder], now time.Time) (suitable []api.VMHost, shortfall string) {
	var rs requirements[api.VMHost]
	rs.imply(is, "able to compose", func(h api.VMHost) bool { return slices.Contains(h.Capabilities, "composable") })
	rs.addAttributes(spec, hostAttributes)
	if len(spec.Constraints.Spaces.Include) > 0 {
		rs.imply(has, "networks known to MAAS, which a spaces constraint needs", func(h api.VMHost) bool { return h.Node.ID != "" })
	}
	size := sizeFor(spec.Constraints)
	rs.imply(has, fmt.Sprintf("room for cores=%d mem=%dM and %d GB of disk", size.cores, size.memMiB, size.diskGB), func(h api.VMHost) bool {
		return roomOn(h, size) > 0
	})
	rs.addAgent(spec, hostAttributes)
	past := func(h api.VMHost) backoff { return refusals.of(orderFor(h, spec)) }
	rs = append(rs, requirement[api.VMHost]{
		verb: is, object: "due for another try", implied: true,
		met:  func(h api.VMHost) bool { return past(h).obstacle(now) == "" },
		hint: func(delayed []api.VMHost) string { return past(delayed[0]).obstacle(now) },
	})
	suitable, shortfall = applyRequirements(slices.Clone(hosts), verb{"VM host", "VM hosts"}, rs)
	load := func(h api.VMHost) float64 {
		if now.Sub(past(h).failed) < refusalMemory {
			return math.Inf(1)
		}
		return h.Used.MemMiB / h.Total.MemMiB
	}
	slices.SortFunc(suitable, func(a, b api.VMHost) int {
		return cmp.Or(cmp.Compare(load(a), load(b)), cmp.Compare(a.Name, b.Name))
	})
	return suitable, shortfall
}

// roomOn returns how many more VMs of one size fit on a host.
func roomOn(h api.VMHost, size vmSize) uint64 {
	return uint64(max(0, min(
		(h.Total.Cores*h.CPUOvercommit-h.Used.Cores)/float64(size.cores),
		(h.Total.MemMiB*h.MemOvercommit-h.Used.MemMiB)/float64(size.memMiB),
		(h.Total.DiskBytes-h.Used.DiskBytes)/(float64(size.diskGB)*gigabyte),
	)))
}

func offerHosts(hosts []api.VMHost, spec plugins.Spec) plugins.Offer {
	size := sizeFor(spec.Constraints)
	offer := plugins.Offer{Room: map[string]uint64{}}
	for _, host := range hosts {
		offer.Room[host.Name] = roomOn(host, size)
		offer.Candidates = append(offer.Candidates, plugins.Candidate{
			ID: host.Name, Name: host.Name, Create: true,
			Hardware: plugins.Hardware{
				Arch: chooseArch(hostAttributes(host).arches, spec), Cores: size.cores, MemMiB: size.memMiB,
				RootDiskMiB: size.diskGB * gigabyte / mebibyte, Tags: host.Tags, Zone: host.Zone.Name,
			},
		})
	}
	return offer
}
