package declaration

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Sites holds, for each application, the machines of its alive units, oldest unit first.
type Sites map[domain.ApplicationName][]domain.MachineID

// Hosts holds the machines that a file's labels stand for.
type Hosts map[string][]domain.MachineID

// hostOf returns a container's host, and any other machine itself.
func hostOf(id domain.MachineID) domain.MachineID { return cmp.Or(id.Host(), id) }

// Locate adds to the known hosts those that can be told by their units. A bundle's names for its
// machines mean nothing outside it, so a machine is the bundle's only if it has a unit that the
// bundle puts there. names, which is what bundles have called the machines, only settles ties.
func (w Workloads) Locate(known Hosts, sites Sites, names map[domain.MachineID]string) Hosts {
	type pair struct {
		label string
		host  domain.MachineID
	}
	shared := map[pair]int{}
	for _, application := range w.Applications {
		wanted := map[Target]bool{}
		for _, target := range w.Targets(application) {
			if target.Machine != "" {
				wanted[target] = true
			}
		}
		for _, site := range sites[application.Name] {
			for target := range wanted {
				if target.Container == site.IsContainer() {
					shared[pair{target.Machine, hostOf(site)}]++
				}
			}
		}
	}
	// An exported bundle calls the machines by their ids, whatever the one that added them did.
	var byName, byID int
	for p := range shared {
		byName, byID = byName+oneIf(names[p.host] == p.label), byID+oneIf(string(p.host) == p.label)
	}
	agrees := func(p pair) int {
		return oneIf(byName >= byID && names[p.host] == p.label || byName < byID && string(p.host) == p.label)
	}
	hosts, taken := Hosts{}, map[domain.MachineID]bool{}
	for label, ids := range known {
		hosts[label] = ids
		for _, id := range ids {
			taken[id] = true
		}
	}
	for _, p := range slices.SortedFunc(maps.Keys(shared), func(a, b pair) int {
		return cmp.Or(shared[b]-shared[a], agrees(b)-agrees(a), len(a.label)-len(b.label), cmp.Compare(a.label, b.label), a.host.Compare(b.host))
	}) {
		if len(hosts[p.label]) == 0 && !taken[p.host] {
			hosts[p.label], taken[p.host] = []domain.MachineID{p.host}, true
		}
	}
	return hosts
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// Seat is the place of one of the units that a file declares.
type Seat struct {
	Target Target
	// Machine has the unit, and is "" if the unit is missing.
	Machine domain.MachineID
}

// Seats holds each application's seats, in the file's order.
type Seats map[domain.ApplicationName][]Seat

// Seat matches the units that exist with those that are declared. Every unit counts, wherever it is, so
// no application is ever given more than its number. Those that are where the file says are seated first.
func (w Workloads) Seat(hosts Hosts, sites Sites) (Seats, error) {
	ordered, err := w.InPlacementOrder()
	all := Seats{}
	for _, application := range ordered {
		seats, standing := make([]Seat, application.Units), slices.Clone(sites[application.Name])
		for i, target := range w.Targets(application) {
			seats[i].Target = target
		}
		for _, suits := range []func(Target, domain.MachineID) bool{
			func(t Target, site domain.MachineID) bool {
				return slices.ContainsFunc(all.Places(t, hosts), func(place domain.MachineID) bool { return t.isAt(place, site) })
			},
			func(t Target, _ domain.MachineID) bool { return t.Machine == "" && t.Application == "" },
			func(Target, domain.MachineID) bool { return true },
		} {
			for i, seat := range seats {
				if seat.Machine != "" {
					continue
				}
				if at := slices.IndexFunc(standing, func(site domain.MachineID) bool { return suits(seat.Target, site) }); at >= 0 {
					seats[i].Machine = standing[at]
					standing = slices.Delete(standing, at, at+1)
				}
			}
		}
		all[application.Name] = seats
	}
	return all, err
}

// isAt reports whether a unit at site is where the target wants it, given one of the target's places.
func (t Target) isAt(place, site domain.MachineID) bool {
	if t.Container {
		return site.Host() == hostOf(place)
	}
	return site == place
}

// Places returns the machines that a target may mean, if they exist.
func (s Seats) Places(target Target, hosts Hosts) []domain.MachineID {
	if target.Unit == nil {
		return hosts[target.Machine]
	}
	if beside := s[target.Application][*target.Unit].Machine; beside != "" {
		return []domain.MachineID{beside}
	}
	return nil
}

// Choose returns the machine for a missing unit, or for its container, or "" for a new one.
// Among the machines of one label, it is the first with the fewest of the application's units.
func (s Seats) Choose(application domain.ApplicationName, target Target, hosts Hosts) domain.MachineID {
	places := s.Places(target, hosts)
	if len(places) == 0 {
		return ""
	}
	load := map[domain.MachineID]int{}
	for _, seat := range s[application] {
		load[hostOf(seat.Machine)]++
	}
	chosen := slices.MinFunc(places, func(a, b domain.MachineID) int { return load[a] - load[b] })
	if target.Container {
		return hostOf(chosen)
	}
	return chosen
}

// Needs reports whether a missing unit is to go on a label's machine.
func (s Seats) Needs(label string) bool {
	for _, seats := range s {
		if slices.ContainsFunc(seats, func(seat Seat) bool { return seat.Machine == "" && seat.Target.Machine == label }) {
			return true
		}
	}
	return false
}
