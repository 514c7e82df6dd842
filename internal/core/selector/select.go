package selector

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/core/domain"
)

// maxListed bounds the ids and the names in one message.
const maxListed = 12

// Model is the machines to select from.
type Model struct {
	Name string
	// Machines are in order of id.
	Machines []Machine
}

// reading is the machines that a selector means under one key.
type reading struct {
	key Key
	ids []domain.MachineID
}

// Select returns each machine that a selector means, once, in the order of the selectors.
// An id is taken as it is, so that each command says in its own way that it is missing.
func (m Model) Select(selectors []Selector) ([]domain.MachineID, error) {
	var ids []domain.MachineID
	seen := map[domain.MachineID]bool{}
	for _, s := range selectors {
		meant, err := m.read(s)
		if err != nil {
			return nil, err
		}
		for _, id := range meant.ids {
			if !seen[id] {
				ids, seen[id] = append(ids, id), true
			}
		}
	}
	return ids, nil
}

// SelectOne is Select for a command that acts on exactly one machine.
func (m Model) SelectOne(s Selector) (domain.MachineID, error) {
	meant, err := m.read(s)
	switch {
	case err != nil:
		return "", err
	case len(meant.ids) > 1:
		return "", domain.NotValidf("%q matches %d machines, and this command takes one: %s", s, len(meant.ids), m.describe(meant.ids))
	}
	return meant.ids[0], nil
}

// SelectToWipe is Select for a command that erases machines. It refuses a label, a zone, a tag or
// an application that brings in a controller among other machines, unless that one is named too.
func (m Model) SelectToWipe(selectors []Selector) ([]domain.MachineID, error) {
	unnamed := map[domain.MachineID]bool{}
	for _, machine := range m.Machines {
		if machine.Controller {
			unnamed[machine.ID] = true
		}
	}
	mixed := make([][]domain.MachineID, len(selectors))
	var named []domain.MachineID
	for i, s := range selectors {
		meant, err := m.read(s)
		if err != nil {
			return nil, err
		}
		broad := slices.Contains([]Key{Label, Zone, Tag, Application}, meant.key)
		if broad && slices.ContainsFunc(meant.ids, func(id domain.MachineID) bool { return !unnamed[id] }) {
			mixed[i] = meant.ids
		} else {
			named = append(named, meant.ids...)
		}
	}
	for _, id := range named {
		delete(unnamed, id)
	}
	for i, ids := range mixed {
		if controllers := lists.Filter(ids, func(id domain.MachineID) bool { return unnamed[id] }); len(controllers) > 0 {
			others := lists.Filter(ids, func(id domain.MachineID) bool { return !unnamed[id] })
			return nil, domain.NotValidf("%q would also wipe a controller: %s; add its id if you mean that, or else name only the others: %s",
				selectors[i], m.describe(controllers), strings.Join(domain.Strings(others), " "))
		}
	}
	return m.Select(selectors)
}

// read returns the one set of machines that a selector means.
func (m Model) read(s Selector) (reading, error) {
	if id, isID := s.ID(); isID {
		return reading{ids: []domain.MachineID{id}}, nil
	}
	var readings []reading
	for _, key := range s.keys() {
		found := lists.Filter(m.Machines, func(machine Machine) bool {
			return s.fits(machine, key, func(value, name string) bool { return value == name })
		})
		if len(found) > 0 {
			readings = append(readings, reading{key, lists.Map(found, func(machine Machine) domain.MachineID { return machine.ID })})
		}
	}
	if len(readings) == 0 {
		return reading{}, m.NoMatch(s)
	}
	first := readings[0]
	if slices.ContainsFunc(readings, func(other reading) bool { return !slices.Equal(other.ids, first.ids) }) {
		meanings := lists.Map(readings, func(r reading) string {
			return fmt.Sprintf("%s for %s", Selector{r.key, s.Value}, abridge(domain.Strings(r.ids)))
		})
		return reading{}, domain.NotValidf("%q has more than one meaning; write %s", s, strings.Join(meanings, "; or "))
	}
	// Whoever types a hostname expects one machine.
	if s.Key == "" && first.key == Hostname && len(first.ids) > 1 {
		return reading{}, domain.NotValidf("%d machines have the hostname %q: %s; give an id, or %s for them all",
			len(first.ids), s, m.describe(first.ids), Selector{Hostname, s.Value})
	}
	return first, nil
}

// NoMatch is the error for a selector that matches nothing, with what may have been meant.
func (m Model) NoMatch(s Selector) error {
	return domain.NotFoundf("no machine matches %.80q in model %q%s", s, m.Name, m.hint(s))
}

func (m Model) hint(s Selector) string {
	for _, key := range allKeys {
		if other := (Selector{key, s.Value}); slices.Contains(m.known(other), s.Value) {
			return fmt.Sprintf("; did you mean %q?", other)
		}
	}
	known := m.known(s)
	if value, found := suggest.Closest(s.Value, known); found {
		return fmt.Sprintf("; did you mean %q?", Selector{s.Key, value})
	}
	if s.Key != "" && len(known) > 0 {
		return fmt.Sprintf("; %s can be %s", s.Key, abridge(known))
	}
	return `; "muster status" lists the machines`
}

// known returns the values that would match something in the place of a selector's.
func (m Model) known(s Selector) []string {
	var known []string
	for _, machine := range m.Machines {
		for _, key := range s.keys() {
			known = append(known, s.names(machine, key)...)
		}
	}
	slices.Sort(known)
	return slices.Compact(known)
}

// describe returns text such as "1 (node1), 2 (node2)".
func (m Model) describe(ids []domain.MachineID) string {
	names := make(map[domain.MachineID]string, len(m.Machines))
	for _, machine := range m.Machines {
		names[machine.ID] = cmp.Or(machine.Hostnames...)
	}
	return abridge(lists.Map(ids, func(id domain.MachineID) string {
		if names[id] == "" {
			return string(id)
		}
		return fmt.Sprintf("%s (%s)", id, names[id])
	}))
}

func abridge(items []string) string { return lists.Abridge(items, ", ", maxListed) }
