package hooktool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/internal/core/domain"
)

const portSyntax = "PORT[-PORT][/tcp|/udp] | icmp"

type protocol string

const tcp, udp, icmp protocol = "tcp", "udp", "icmp"

// portRange includes both of its ends, which are 0 for ICMP.
type portRange struct {
	protocol protocol
	from, to uint64
}

func parsePortRange(text string) (portRange, error) {
	numbers, name, hasName := strings.Cut(strings.ToLower(text), "/")
	if protocol(numbers) == icmp && !hasName {
		return portRange{protocol: icmp}, nil
	}
	ports := portRange{protocol: tcp}
	if hasName {
		ports.protocol = protocol(name)
	}
	if ports.protocol != tcp && ports.protocol != udp {
		return portRange{}, usagef("invalid protocol in %q; use %s", text, portSyntax)
	}
	from, to, isRange := strings.Cut(numbers, "-")
	if !isRange {
		to = from
	}
	var fromErr, toErr error
	ports.from, fromErr = strconv.ParseUint(from, 10, 16)
	ports.to, toErr = strconv.ParseUint(to, 10, 16)
	if fromErr != nil || toErr != nil || ports.from == 0 || ports.from > ports.to {
		return portRange{}, usagef("invalid port range %q: ports go from 1 to 65535, and the lower comes first", text)
	}
	return ports, nil
}

func (r portRange) String() string {
	switch {
	case r.protocol == icmp:
		return string(icmp)
	case r.from == r.to:
		return fmt.Sprintf("%d/%s", r.from, r.protocol)
	default:
		return fmt.Sprintf("%d-%d/%s", r.from, r.to, r.protocol)
	}
}

// overlaps reports whether two ranges share a port. ICMP has none.
func (r portRange) overlaps(other portRange) bool {
	return r.protocol == other.protocol && r.protocol != icmp && r.from <= other.to && other.from <= r.to
}

// openPorts gives the endpoints of each open range, in order. None stands for all of them.
type openPorts map[portRange][]string

func portsOf(stored []domain.OpenPort) openPorts {
	ports := openPorts{}
	for _, port := range stored {
		if parsed, err := parsePortRange(port.Range); err == nil {
			ports[parsed] = slices.Sorted(slices.Values(port.Endpoints))
		}
	}
	return ports
}

func (p openPorts) ranges() []portRange {
	return slices.SortedFunc(maps.Keys(p), func(a, b portRange) int {
		return cmp.Or(cmp.Compare(a.protocol, b.protocol), cmp.Compare(a.from, b.from))
	})
}

// stored never returns nil, which in a commit's JSON would mean "unchanged".
func (p openPorts) stored() []domain.OpenPort {
	stored := []domain.OpenPort{}
	for _, ports := range p.ranges() {
		stored = append(stored, domain.OpenPort{Range: ports.String(), Endpoints: p[ports]})
	}
	return stored
}

func (p openPorts) equal(other openPorts) bool { return maps.EqualFunc(p, other, slices.Equal) }

func (p openPorts) open(ports portRange, endpoints []string) {
	had, wasOpen := p[ports]
	if len(endpoints) == 0 || wasOpen && len(had) == 0 {
		p[ports] = nil
		return
	}
	p[ports] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(had, endpoints))))
}

// close needs all the charm's endpoints, in order, to keep a range open for the others.
func (p openPorts) close(ports portRange, endpoints, all []string) {
	had, wasOpen := p[ports]
	if wasOpen && len(had) == 0 {
		had = all
	}
	left := slices.DeleteFunc(slices.Clone(had), func(name string) bool { return slices.Contains(endpoints, name) })
	if len(endpoints) == 0 || len(left) == 0 {
		delete(p, ports)
		return
	}
	p[ports] = left
}
