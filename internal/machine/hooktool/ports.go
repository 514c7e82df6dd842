package hooktool

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/core/domain"
)

func openPort(c *Context, flags *pflag.FlagSet) action {
	return c.changePorts("open", flags, func(ports portRange, endpoints []string) error {
		if _, isOpen := c.ports[ports]; !isOpen && len(c.ports) >= domain.MaxOpenPorts {
			return errors.Errorf("the unit has %d ranges open, which is the limit; open one range for ports that are next to each other", len(c.ports))
		}
		c.ports.open(ports, endpoints)
		return nil
	})
}

func closePort(c *Context, flags *pflag.FlagSet) action {
	return c.changePorts("close", flags, func(ports portRange, endpoints []string) error {
		c.ports.close(ports, endpoints, c.endpoints())
		return nil
	})
}

// changePorts checks the arguments of open-port or close-port, and calls change with the context locked.
func (c *Context) changePorts(verb string, flags *pflag.FlagSet, change func(portRange, []string) error) action {
	list := flags.String("endpoints", "", "The endpoints to "+verb+" it for, with commas between them. The default is all")
	return func(_ context.Context, args []string, _ Files) (any, error) {
		if len(args) == 0 {
			return nil, usagef("no port or range specified")
		}
		ports, err := parsePortRange(args[0])
		if err != nil {
			return nil, err
		}
		endpoints := strings.Fields(strings.ReplaceAll(*list, ",", " "))
		c.mu.Lock()
		defer c.mu.Unlock()
		if err = c.checkPorts(ports, endpoints); err == nil {
			err = change(ports, endpoints)
		}
		return nil, errors.Annotatef(err, "cannot %s %s (unit %q)", verb, ports, c.unitName())
	}
}

// checkPorts refuses an unknown endpoint, and a range that overlaps a different one or another unit's.
func (c *Context) checkPorts(ports portRange, endpoints []string) error {
	own, isOwn := c.ports[ports]
	for _, name := range endpoints {
		// A refresh may have taken away an endpoint that the range is still open for.
		if !slices.Contains(c.endpoints(), name) && !slices.Contains(own, name) {
			return errors.Errorf("the charm has no endpoint %q", name)
		}
	}
	if isOwn {
		return nil
	}
	byUnit := map[domain.UnitName]openPorts{}
	for unit, stored := range c.config.OtherPorts {
		byUnit[unit] = portsOf(stored)
	}
	byUnit[c.unitName()] = c.ports
	for _, unit := range slices.Sorted(maps.Keys(byUnit)) {
		for _, open := range byUnit[unit].ranges() {
			if open.overlaps(ports) {
				return errors.Errorf("port range conflicts with %s (unit %q)", open, unit)
			}
		}
	}
	return nil
}

func openedPorts(c *Context, flags *pflag.FlagSet) action {
	withEndpoints := flags.Bool("endpoints", false, "Print each range's endpoints, or * for all of them")
	return func(context.Context, []string, Files) (any, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		lines := []string{}
		for _, port := range c.ports.stored() {
			line := port.Range
			if *withEndpoints {
				line += " (" + cmp.Or(strings.Join(port.Endpoints, ","), "*") + ")"
			}
			lines = append(lines, line)
		}
		return lines, nil
	}
}
