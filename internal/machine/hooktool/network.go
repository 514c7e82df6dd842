package hooktool

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/juju/errors"
	"github.com/spf13/pflag"

	"github.com/muster-ha/muster/internal/core/domain"
)

// networkInfo is what network-get prints. YAML repeats three keys under the names that older charms read.
type networkInfo struct {
	Devices []boundDevice `json:"bind-addresses" yaml:"bind-addresses"`
	Egress  []string      `json:"egress-subnets" yaml:"egress-subnets"`
	Ingress []string      `json:"ingress-addresses" yaml:"ingress-addresses"`
}

type boundDevice struct {
	MAC       string         `json:"mac-address" yaml:"mac-address"`
	Name      string         `json:"interface-name" yaml:"interface-name"`
	Addresses []boundAddress `json:"addresses" yaml:"addresses"`
	OldMAC    string         `json:"-" yaml:"macaddress"`
	OldName   string         `json:"-" yaml:"interfacename"`
}

type boundAddress struct {
	Hostname string `json:"hostname" yaml:"hostname"`
	Value    string `json:"value" yaml:"value"`
	CIDR     string `json:"cidr" yaml:"cidr"`
	OldValue string `json:"-" yaml:"address"`
}

// endpoints returns, in order, every name that a charm may use for a binding or a port.
func (c *Context) endpoints() []string {
	names := append(c.config.Assignment.Definition.Bindable(), domain.JujuInfo)
	slices.Sort(names)
	return slices.Compact(names)
}

// networkOf describes the machine in an endpoint's space. Its lists are empty if the machine has no address there.
func (c *Context) networkOf(endpoint string) networkInfo {
	return describeNetwork(c.config.Assignment.Networks[c.config.Assignment.Bindings.SpaceOf(endpoint)])
}

func describeNetwork(network domain.Network) networkInfo {
	info := networkInfo{Egress: []string{}}
	for _, device := range network.Devices {
		bound := boundDevice{MAC: device.MAC, Name: device.Name, OldMAC: device.MAC, OldName: device.Name}
		for _, address := range device.Addresses {
			bound.Addresses = append(bound.Addresses, boundAddress{Value: address.Address, CIDR: address.CIDR, OldValue: address.Address})
			info.Ingress = append(info.Ingress, address.Address)
		}
		if len(bound.Addresses) > 0 {
			info.Devices = append(info.Devices, bound)
		}
	}
	// A host that was added by name has no address to make a subnet of.
	if best, err := netip.ParseAddr(first(info.Ingress)); err == nil {
		info.Egress = []string{netip.PrefixFrom(best, best.BitLen()).String()}
	}
	return info
}

func networkGet(c *Context, flags *pflag.FlagSet) action {
	relation := relationFlag(flags)
	bind := flags.Bool("bind-address", false, "Print the address to listen on")
	ingress := flags.Bool("ingress-address", false, "Print the address to give to others")
	egress := flags.Bool("egress-subnets", false, "Print the subnets that this unit's connections come from")
	primary := flags.Bool("primary-address", false, "The older name of --bind-address")
	return func(_ context.Context, args []string, _ Files) (any, error) {
		binding, err := c.bindingFor(first(args), *relation)
		info := c.networkOf(binding)
		switch {
		case err != nil:
			return nil, err
		case binding == "":
			return nil, usagef("no binding name specified")
		case !slices.Contains(c.endpoints(), binding):
			return nil, errors.Errorf("no network config found for binding %q: the charm's metadata does not declare it", binding)
		case len(info.Ingress) == 0:
			return nil, errors.Errorf("no network config found for binding %q: the machine has no address in its space", binding)
		case *primary && (*bind || *ingress || *egress):
			return nil, errors.New("--primary-address must be the only flag specified")
		}
		asked := map[string]any{}
		if *bind || *primary {
			asked["bind-address"] = info.Ingress[0]
		}
		if *ingress {
			asked["ingress-address"] = info.Ingress[0]
		}
		if *egress {
			asked["egress-subnets"] = info.Egress
		}
		switch len(asked) {
		case 0:
			return info, nil
		case 1:
			return slices.Collect(maps.Values(asked))[0], nil
		default:
			return asked, nil
		}
	}
}

func unitGet(c *Context, _ *pflag.FlagSet) action {
	return func(_ context.Context, args []string, _ Files) (any, error) {
		address := c.config.Environment.Address
		switch key := first(args); key {
		case "public-address":
		case "private-address":
			if bound := c.networkOf("").Ingress; len(bound) > 0 {
				address = bound[0]
			}
		default:
			return nil, usagef("unknown setting %q; use private-address or public-address", key)
		}
		if address == "" {
			return nil, errors.Errorf("%s not found: the cloud has reported no address for the machine", args[0])
		}
		return address, nil
	}
}
