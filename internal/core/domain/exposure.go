package domain

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/core/charm"
)

// maxExposedTo bounds the spaces and subnets that an endpoint is exposed to.
const maxExposedTo = 1000

// With returns the exposure, which may be nil, once some endpoints are exposed. None stands for all.
// What was recorded for those endpoints is replaced.
func (e *Exposure) With(endpoints []string, to ExposedTo, definition charm.Definition, cloud Cloud) (*Exposure, error) {
	if len(to.Spaces)+len(to.CIDRs) > maxExposedTo {
		return nil, NotValidf("an endpoint can be exposed to up to %d spaces and subnets", maxExposedTo)
	}
	for _, cidr := range to.CIDRs {
		if _, err := netip.ParsePrefix(cidr); err != nil {
			return nil, NotValidf("%.100q is not a subnet, such as 10.0.0.0/24", cidr)
		}
	}
	if len(endpoints) == 0 {
		endpoints = []string{""}
	}
	to = ExposedTo{Spaces: slices.Compact(slices.Sorted(slices.Values(to.Spaces))), CIDRs: slices.Compact(slices.Sorted(slices.Values(to.CIDRs)))}
	after := e.clone()
	for _, endpoint := range endpoints {
		if err := cmp.Or(checkExposable(endpoint, definition), cloud.CheckSpaces(to.Spaces...)); err != nil {
			return nil, err
		}
		after.Endpoints[endpoint] = to
	}
	return after, nil
}

// Without returns the exposure once some endpoints are no longer exposed, or nil if none is. None stands for all.
func (e *Exposure) Without(endpoints []string, definition charm.Definition) (*Exposure, error) {
	after := e.clone()
	_, all := after.Endpoints[""]
	for _, endpoint := range slices.Compact(slices.Sorted(slices.Values(endpoints))) {
		if _, recorded := after.Endpoints[endpoint]; recorded {
			delete(after.Endpoints, endpoint)
		} else if err := checkExposable(endpoint, definition); err != nil {
			return nil, err
		} else if all {
			return nil, Conflictf("endpoint %q is exposed only because all are; unexpose the application, then expose the others with --endpoints", endpoint)
		}
	}
	if len(endpoints) == 0 || len(after.Endpoints) == 0 {
		after = nil
	}
	return after, nil
}

func (e *Exposure) clone() *Exposure {
	clone := &Exposure{Endpoints: map[string]ExposedTo{}}
	if e != nil {
		maps.Copy(clone.Endpoints, e.Endpoints)
	}
	return clone
}

func checkExposable(endpoint string, definition charm.Definition) error {
	if known := definition.Bindable(); endpoint != "" && !slices.Contains(known, endpoint) {
		return NotValidf("charm %q has no endpoint %.100q%s", definition.Name, endpoint, suggest.Alternatives(endpoint, known))
	}
	return nil
}
