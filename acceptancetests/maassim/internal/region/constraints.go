package region

import (
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

var (
	sharedParameters = []string{
		"system_id", "arch", "not_arch", "cpu_count", "mem", "tags", "not_tags", "zone", "not_in_zone", "pool", "not_in_pool",
		"interfaces", "subnets", "not_subnets", "storage", "pod", "not_pod", "pod_type", "not_pod_type", "agent_name",
	}
	listParameters     = parameters{listFilters, append([]string{"mac_address"}, sharedParameters...)}
	allocateParameters = parameters{sharedFilters, append([]string{
		"name", "comment", "dry_run", "verbose", "bridge_all", "bridge_stp", "bridge_fd", "bridge_type",
	}, sharedParameters...)}
)

// parameters are what one call takes.
type parameters struct {
	exact  []exactFilter
	others []string
}

// constraints is a validated request to list or allocate.
type constraints struct {
	// values holds the parameters that were given and not empty.
	values        url.Values
	arches        []string
	cores, mem    float64
	tags, notTags []string
	selection     selection
	interfaces    []interfaceConstraint
	// subnets needs one network of each element.
	subnets    [][]*Network
	notSubnets []*Network
	storage    []storageConstraint
}

func (r *Region) parseConstraints(form url.Values, allowed parameters) (_ *constraints, err error) {
	c := &constraints{values: url.Values{}}
	problems := FieldErrors{}
	if c.selection, err = r.parseSelection(form, allowed.exact, problems); err != nil {
		return nil, err
	}
	for key, values := range form {
		if !slices.Contains(allowed.others, key) && !takes(allowed.exact, key) {
			problems.add(key, "No such constraint.")
		} else if values = slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == "" }); len(values) > 0 {
			c.values[key] = values
		}
	}
	c.cores = parseNumber(c.values, "cpu_count", "Invalid CPU count: number required.", problems)
	c.mem = parseNumber(c.values, "mem", "Invalid memory: number of MiB required.", problems)
	c.tags, c.notTags = splitTags(c.values["tags"]), splitTags(c.values["not_tags"])
	if unknown := missing(c.tags, r.catalogue.Tags); len(unknown) > 0 {
		problems.add("tags", "No such tag(s): %s.", quoted(unknown))
	}
	checkNames(c.values, "zone", r.catalogue.Zones, problems)
	checkNames(c.values, "pool", r.catalogue.Pools, problems)
	for _, asked := range c.values["arch"] {
		before := len(c.arches)
		for _, arch := range r.catalogue.Arches {
			if arch == asked || strings.HasPrefix(arch, asked+"/") {
				c.arches = append(c.arches, arch)
			}
		}
		if len(c.arches) == before {
			problems.add("arch", "Architecture not recognised.")
		}
	}
	c.storage = parseStorage(last(c.values["storage"]), problems)
	if err := r.catalogue.parseNetworking(c, problems); err != nil {
		return nil, err
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return c, nil
}

// last is the value Django takes when a single-valued parameter is repeated.
func last(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// flag reads a boolean parameter.
func flag(form url.Values, key string) bool {
	return slices.Contains([]string{"true", "yes", "on", "y", "t", "1"}, strings.ToLower(last(form[key])))
}

// parseNumber reads a minimum. Of several, MAAS takes the lowest.
func parseNumber(values url.Values, key, complaint string, problems FieldErrors) float64 {
	if !values.Has(key) {
		return 0
	}
	lowest := math.Inf(1)
	for _, text := range values[key] {
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			problems.add(key, "%s", complaint)
		}
		lowest = min(lowest, n)
	}
	return lowest
}

func splitTags(values []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(values, " "), ",", " "))
}

// missing returns the items of wanted that are not in have.
func missing(wanted, have []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(w string) bool { return slices.Contains(have, w) })
}

func checkNames(values url.Values, kind string, known []Named, problems FieldErrors) {
	var names []string
	for _, n := range known {
		names = append(names, n.Name)
	}
	for _, key := range []string{kind, "not_in_" + kind} {
		if unknown := missing(values[key], names); len(unknown) > 0 {
			problems.add(key, "No such %s(s): %s.", kind, strings.Join(unknown, ", "))
		}
	}
}

// admits reports whether the parameter is absent, or names one of have.
func (c *constraints) admits(key string, have ...string) bool {
	return !c.values.Has(key) || c.names(key, have...)
}

func (c *constraints) names(key string, have ...string) bool {
	return slices.ContainsFunc(c.values[key], func(v string) bool { return slices.Contains(have, v) })
}

func (c *constraints) admitsVMHost(name, powerType string) bool {
	return c.admits("pod", name) && !c.names("not_pod", name) &&
		c.admits("pod_type", powerType) && !c.names("not_pod_type", powerType)
}

func (c *constraints) admitsArch(arch string) bool {
	return (len(c.arches) == 0 || slices.Contains(c.arches, arch)) && !c.names("not_arch", arch)
}

func (c *constraints) matches(m *machine) bool {
	if !c.selection.matches(m) {
		return false
	}
	var macs []string
	for _, nic := range m.NICs {
		macs = append(macs, nic.MAC)
	}
	var vmHost string
	if m.VMHost != nil {
		vmHost = m.VMHost.Name
	}
	identity := c.admits("system_id", string(m.SystemID)) && c.admits("name", m.Hostname, m.Hostname+".maas") &&
		c.admits("mac_address", macs...)
	place := c.admits("zone", m.Zone.Name) && !c.names("not_in_zone", m.Zone.Name) &&
		c.admits("pool", m.Pool.Name) && !c.names("not_in_pool", m.Pool.Name) &&
		c.admitsVMHost(vmHost, m.PowerType())
	hardware := c.admitsArch(m.Arch) && float64(m.Cores) >= c.cores && float64(m.Mem) >= c.mem &&
		len(missing(c.tags, m.Tags)) == 0 && len(missing(c.notTags, m.Tags)) == len(c.notTags)
	return identity && place && hardware && c.matchesSubnets(m) &&
		c.matchInterfaces(m) != nil && c.matchStorage(m) != nil
}

// noMatch words allocate's 409.
func (c *constraints) noMatch() string {
	if c.values.Has("system_id") {
		return fmt.Sprintf("No machine with system ID %s available.", last(c.values["system_id"]))
	}
	var given, resolved []string
	for _, key := range slices.Sorted(maps.Keys(c.values)) {
		given = append(given, fmt.Sprintf("('%s', [%s])", key, quoted(c.values[key])))
		switch key {
		case "agent_name", "comment", "dry_run", "verbose":
		case "arch":
			resolved = append(resolved, "arch="+strings.Join(c.arches, ","))
		case "mem":
			resolved = append(resolved, fmt.Sprintf("mem=%.1f", c.mem))
		case "cpu_count":
			resolved = append(resolved, fmt.Sprintf("cpu_count=%.1f", c.cores))
		default:
			resolved = append(resolved, key+"="+strings.Join(c.values[key], ","))
		}
	}
	if len(resolved) == 0 {
		return "No machine available."
	}
	return fmt.Sprintf(`No available machine matches constraints: [%s] (resolved to "%s")`,
		strings.Join(given, ", "), strings.Join(resolved, " "))
}
