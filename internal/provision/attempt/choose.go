package attempt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Offer asks a provider for candidates. For one that cannot list any, it makes
// up one for each permitted zone.
func Offer(ctx context.Context, provider Cloud, abilities plugins.Abilities, spec plugins.Spec) (plugins.Offer, error) {
	if arch := spec.Constraints.Arch; arch != "" && !slices.Contains(spec.Arches, arch) {
		return plugins.Offer{}, plugins.Errorf(plugins.Invalid,
			"muster has no agent for %s, only for %s", arch, strings.Join(spec.Arches, ", "))
	}
	if abilities.Candidates {
		return provider.Candidates(ctx, spec)
	}
	var zones []string
	if abilities.Zones {
		var err error
		if zones, err = provider.Zones(ctx); err != nil {
			return plugins.Offer{}, err
		}
	}
	if len(zones) == 0 {
		return plugins.Offer{Candidates: []plugins.Candidate{{Create: true}}}, nil
	}
	var offer plugins.Offer
	for _, zone := range zones {
		if constraints.ZoneAllowed(spec, zone) {
			offer.Candidates = append(offer.Candidates, plugins.Candidate{Create: true, Hardware: plugins.Hardware{Zone: zone}})
		}
	}
	if len(offer.Candidates) == 0 {
		offer.Shortfall = fmt.Sprintf("the cloud has zones %s; none of those is permitted", strings.Join(zones, ", "))
	}
	return offer, nil
}

// Usage counts the instances that a new one is to be spread away from.
type Usage struct {
	Zones map[string]int `json:"zones,omitempty"`
	// Places counts created instances by the id of their candidate.
	Places map[string]int `json:"places,omitempty"`
	// Promised are the placements of machines that have yet to choose.
	Promised []plugins.Placement `json:"promised,omitempty"`
	// ZoneHolds are those of the machine's label, if it has the rule of one for each zone.
	ZoneHolds domain.ZoneHolds `json:"zone-holds,omitempty"`
}

// Add counts one more instance.
func (u *Usage) Add(candidate plugins.Candidate) {
	if u.Zones == nil {
		u.Zones = map[string]int{}
	}
	if u.Places == nil {
		u.Places = map[string]int{}
	}
	u.Zones[candidate.Hardware.Zone]++
	if candidate.Create {
		u.Places[candidate.ID]++
	}
}

// AddAttempt counts the instance that an attempt has, or has asked for.
func (u *Usage) AddAttempt(attempt domain.Attempt) {
	attempt.Candidate.Hardware.Zone = attempt.Zone()
	u.Add(attempt.Candidate)
}

// named counts the machines that are waiting for this very node.
func (u Usage) named(candidate plugins.Candidate) (count int) {
	for _, promise := range u.Promised {
		host, _, _ := strings.Cut(promise.Host, ".")
		name, _, _ := strings.Cut(candidate.Name, ".")
		if host != "" && strings.EqualFold(host, name) || promise.Instance != "" && string(promise.Instance) == candidate.ID {
			count++
		}
	}
	return count
}

// crowd counts the machines that are in a zone or bound for it.
func (u Usage) crowd(zone string, candidates []plugins.Candidate) int {
	count := u.Zones[zone]
	for _, promise := range u.Promised {
		if zone != "" && promise.Zone == zone {
			count++
		}
	}
	for _, candidate := range candidates {
		if candidate.Hardware.Zone == zone {
			count += u.named(candidate)
		}
	}
	return count
}

// Preference is what makes one candidate better than another.
type Preference struct {
	Usage
	// Failed counts, by candidate id, the machine's failed attempts.
	Failed map[string]int
	// Resting says, by candidate id, why one is not to be asked for again yet.
	Resting map[string]*domain.Failure
	// Reprovisioning, unless nil, says where the machine was.
	Reprovisioning *domain.Reprovisioning
}

// exists reports whether a candidate is a node that stands ready, and not one to be created.
func exists(candidate plugins.Candidate) bool { return !candidate.Create }

// failureKey names a candidate that has let a machine down. A bare zone has no id.
func failureKey(candidate plugins.Candidate) string {
	return cmp.Or(candidate.ID, "zone="+candidate.Hardware.Zone)
}

// awaited says why none of some candidates can be chosen yet, or is nil if none is resting.
func (p Preference) awaited(candidates []plugins.Candidate) *domain.Failure {
	for _, candidate := range candidates {
		if failure := p.Resting[failureKey(candidate)]; failure != nil {
			return failure
		}
	}
	return nil
}

// Choose picks an existing node before a new one, then one that no other
// machine names, then one that has failed least, then the nearest to where a
// reprovisioned machine was, then the emptiest zone and place,
// then the provider's favourite. It waits for an existing node that is
// resting, and does not make a new one while that stands idle.
func Choose(candidates []plugins.Candidate, prefer Preference) (plugins.Candidate, bool) {
	if len(prefer.Resting) > 0 {
		someExist := slices.ContainsFunc(candidates, exists)
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(c plugins.Candidate) bool {
			return prefer.Resting[failureKey(c)] != nil || someExist && c.Create
		})
	}
	if len(candidates) == 0 {
		return plugins.Candidate{}, false
	}
	creates := func(c plugins.Candidate) int {
		if c.Create {
			return 1
		}
		return 0
	}
	crowds := map[string]int{}
	for _, c := range candidates {
		if _, counted := crowds[c.Hardware.Zone]; !counted {
			crowds[c.Hardware.Zone] = prefer.crowd(c.Hardware.Zone, candidates)
		}
	}
	return slices.MinFunc(candidates, func(a, b plugins.Candidate) int {
		return cmp.Or(
			cmp.Compare(creates(a), creates(b)),
			cmp.Compare(prefer.named(a), prefer.named(b)),
			cmp.Compare(prefer.Failed[failureKey(a)], prefer.Failed[failureKey(b)]),
			cmp.Compare(distance(a, prefer.Reprovisioning), distance(b, prefer.Reprovisioning)),
			cmp.Compare(crowds[a.Hardware.Zone], crowds[b.Hardware.Zone]),
			cmp.Compare(prefer.Places[a.ID], prefer.Places[b.ID]),
		)
	}), true
}
