package region

import (
	"net/http"
	"net/url"
	"slices"
)

// exactFilter is a parameter that compares one of a machine's fields with its
// values. With "not_" before its name, it excludes what it would select. An
// empty value counts: it selects the machines that lack the field.
type exactFilter struct {
	name  string
	field func(*machine) string
}

var (
	sharedFilters = []exactFilter{
		{"owner", func(m *machine) string { return m.Owner }},
		{"power_state", func(m *machine) string { return m.PowerState() }},
	}
	// No filter reads workload annotations: only MAAS's web interface has one.
	listFilters = append([]exactFilter{
		{"id", func(m *machine) string { return string(m.SystemID) }},
		{"hostname", func(m *machine) string { return m.Hostname }},
		{"domain", func(*machine) string { return "maas" }},
		{"agent_name", func(m *machine) string { return m.AgentName }},
		{"status", func(m *machine) string { return m.Status.keyword() }},
	}, sharedFilters...)

	// unsimulated are parameters that MAAS takes, about things that the simulator lacks.
	unsimulated = []string{
		"fabrics", "not_fabrics", "fabric_classes", "not_fabric_classes", "vlans", "not_vlans",
		"link_speed", "cpu_speed", "devices", "simple_status", "not_simple_status",
	}
)

// selection is the exact filters that a request gave, as tests of a machine.
type selection []func(*machine) bool

func (s selection) matches(m *machine) bool {
	return !slices.ContainsFunc(s, func(passes func(*machine) bool) bool { return !passes(m) })
}

func takes(filters []exactFilter, key string) bool {
	return slices.ContainsFunc(filters, func(f exactFilter) bool { return key == f.name || key == "not_"+f.name })
}

func (r *Region) parseSelection(form url.Values, filters []exactFilter, problems FieldErrors) (s selection, _ error) {
	for _, key := range unsimulated {
		if form.Has(key) {
			return nil, Refuse(http.StatusNotImplemented, "MAAS takes %s, but the simulator does not.", key)
		}
	}
	for _, owner := range form["owner"] {
		hasAccount := slices.ContainsFunc(r.config.Users, func(u User) bool { return u.Name == owner })
		if !hasAccount && first(r.fleet.machines, func(m *machine) bool { return owner != "" && m.Owner == owner }) == nil {
			problems.add("owner", "No such owner: '%s'.", owner)
		}
	}
	for _, filter := range filters {
		for key, wanted := range map[string]bool{filter.name: true, "not_" + filter.name: false} {
			values := map[string]bool{}
			for _, value := range form[key] {
				values[value] = true
				if filter.name == "status" && !isStatusKeyword(value) {
					problems.add(key, "Select a valid choice. %s is not one of the available choices.", value)
				}
			}
			if len(values) > 0 {
				s = append(s, func(m *machine) bool { return values[filter.field(m)] == wanted })
			}
		}
	}
	return s, nil
}
