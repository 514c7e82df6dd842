package region

import (
	"slices"
	"strconv"
	"strings"
)

// interfaceConstraint is one label of the interfaces parameter. An interface
// must pass one test of every key, so a repeated key means "either".
type interfaceConstraint struct {
	label string
	tests map[string][]func(NIC) bool
}

func (ic interfaceConstraint) matches(nic NIC) bool {
	for key, tests := range ic.tests {
		passes := slices.ContainsFunc(tests, func(test func(NIC) bool) bool { return test(nic) })
		if passes == strings.HasPrefix(key, "not_") {
			return false
		}
	}
	return true
}

// parseNetworking returns an error for an unknown space, which is a 404.
func (cat *Catalogue) parseNetworking(c *constraints, problems FieldErrors) error {
	for _, key := range []string{"subnets", "not_subnets"} {
		for _, specifier := range c.values[key] {
			networks, err := cat.subnetsBySpecifier(specifier)
			switch {
			case err != nil:
				return err
			case key == "not_subnets":
				c.notSubnets = append(c.notSubnets, networks...)
			case len(networks) == 0:
				problems.add(key, "No matching subnets found.")
			default:
				c.subnets = append(c.subnets, networks)
			}
		}
	}
	for text := range strings.SplitSeq(last(c.values["interfaces"]), ";") {
		if text == "" {
			continue
		}
		ic, err := cat.parseInterface(text, problems)
		if err != nil {
			return err
		}
		c.interfaces = append(c.interfaces, ic)
	}
	return nil
}

func (cat *Catalogue) parseInterface(text string, problems FieldErrors) (interfaceConstraint, error) {
	label, pairs, _ := strings.Cut(text, ":")
	ic := interfaceConstraint{label: label, tests: map[string][]func(NIC) bool{}}
	for pair := range strings.SplitSeq(pairs, ",") {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || label == "" {
			problems.add("interfaces", "Malformed constraint: '%s' (required format: '<label>:<key>=<value>[,<key2>=<value2>[,...]]')", text)
			break
		}
		var networks []*Network
		var err error
		test := func(nic NIC) bool { return slices.Contains(networks, nic.Network) }
		switch strings.TrimPrefix(key, "not_") {
		case "space":
			networks, err = cat.subnetsBySpecifier("space:" + value)
		case "subnet", "subnet_cidr", "cidr":
			networks, err = cat.subnetsBySpecifier(value)
		case "name":
			test = func(nic NIC) bool { return nic.Name == value }
		case "id":
			test = func(nic NIC) bool { return strconv.Itoa(nic.ID) == value }
		default:
			problems.add("interfaces", "Unknown interfaces constraint: '%s'.", key)
		}
		if err != nil {
			return ic, err
		}
		ic.tests[key] = append(ic.tests[key], test)
	}
	return ic, nil
}

func (cat *Catalogue) subnetsBySpecifier(specifier string) ([]*Network, error) {
	space, bySpace := strings.CutPrefix(specifier, "space:")
	var found []*Network
	for _, n := range cat.Networks {
		id, cidr := strconv.Itoa(n.ID), n.Subnet.String()
		if bySpace && (space == n.Space || space == id && n.Space != Undefined) ||
			slices.Contains([]string{id, "id:" + id, cidr, "cidr:" + cidr, "name:" + cidr}, specifier) {
			found = append(found, n)
		}
	}
	if bySpace && len(found) == 0 && space != Undefined {
		return nil, NotFound("Space")
	}
	return found, nil
}

func (c *constraints) matchesSubnets(m *machine) bool {
	linked := func(networks []*Network) bool {
		return slices.ContainsFunc(m.NICs, func(nic NIC) bool {
			return nic.Mode != NoLink && slices.Contains(networks, nic.Network)
		})
	}
	for _, networks := range c.subnets {
		if !linked(networks) {
			return false
		}
	}
	return !linked(c.notSubnets)
}

// matchInterfaces maps each label to interface ids, or is nil for no match.
func (c *constraints) matchInterfaces(m *machine) map[string][]int {
	ids := map[string][]int{}
	for _, ic := range c.interfaces {
		for _, nic := range m.NICs {
			if ic.matches(nic) {
				ids[ic.label] = append(ids[ic.label], nic.ID)
			}
		}
		if len(ids[ic.label]) == 0 {
			return nil
		}
	}
	return ids
}
