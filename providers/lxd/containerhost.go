package lxd

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

const (
	configContainerHost = "container-host"
	configSpaces        = "spaces"
	// settingViaNAT comes from the host's agent, and is no model config. It lists
	// the controllers' addresses that a container can reach only through its host.
	settingViaNAT = "via-nat"
	natBridgeName = "lxdbr0"
)

// containerHost is a machine whose agent makes containers in the local LXD.
// Its spaces are those of the machine's cloud, not LXD's networks.
type containerHost struct {
	spaces map[string][]netip.Prefix
	// proxies are the model's, as LXD's own settings.
	proxies rest.Config
}

func parseContainerHost(config map[string]string) (*containerHost, error) {
	switch value := config[configContainerHost]; value {
	case "", "false":
		return nil, nil
	case "true":
	default:
		return nil, plugins.Errorf(plugins.Invalid, "%s is %q, not true or false", configContainerHost, value)
	}
	host := &containerHost{spaces: map[string][]netip.Prefix{}, proxies: proxySettings(config)}
	for line := range strings.Lines(config[configSpaces]) {
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		subnet, err := netip.ParsePrefix(fields[len(fields)-1])
		if err != nil || len(fields) == 1 {
			return nil, plugins.Errorf(plugins.Invalid, "%s has the line %q, which is not a name and a CIDR", configSpaces, strings.TrimSpace(line))
		}
		name := strings.Join(fields[:len(fields)-1], " ")
		host.spaces[name] = append(host.spaces[name], subnet)
	}
	return host, nil
}

// planNICs joins a bridge in each wanted space, and the NAT bridge if any
// space has none, if no space is wanted, or if the agent asks for it.
func (h *containerHost) planNICs(networks []network, spec plugins.Spec) (nicPlan, error) {
	var plan nicPlan
	var unbridged []string
	for _, space := range spec.Constraints.Spaces.Include {
		if i := slices.IndexFunc(networks, func(n network) bool { return h.inSpace(n, space) }); i >= 0 {
			plan.nics = append(plan.nics, plannedNIC{device: networks[i].device(), network: networks[i], space: space})
		} else {
			unbridged = append(unbridged, space)
		}
	}
	bridged := len(plan.nics) > 0 && len(unbridged) == 0
	if bridged && spec.Settings[settingViaNAT] == "" {
		return plan, nil
	}
	bridge, found := natBridge(networks)
	if !found {
		return plan, plugins.Errorf(plugins.Invalid, "the host's LXD has no NAT bridge")
	}
	nic := plannedNIC{device: bridge.device(), network: bridge}
	if len(plan.nics) > 0 {
		// The default route is an earlier NIC's, if its DHCP gives one.
		var err error
		if nic.routes, err = bridge.routesTo(strings.Fields(spec.Settings[settingViaNAT])); err != nil {
			return plan, plugins.Errorf(plugins.Invalid, "%s: %w", settingViaNAT, err)
		}
	}
	plan.nics = append(plan.nics, nic)
	plan.note = "behind NAT on " + bridge.name
	if bridged {
		plan.note = "also " + plan.note + ", to reach the controllers"
	} else if len(unbridged) > 0 {
		plan.note += ": the host has no bridge in space " + strings.Join(unbridged, ", ")
	}
	return plan, nil
}

func (h *containerHost) inSpace(n network, space string) bool {
	return !n.nat && slices.ContainsFunc(n.addresses, func(address netip.Prefix) bool {
		return slices.ContainsFunc(h.spaces[space], func(subnet netip.Prefix) bool { return subnet.Contains(address.Addr()) })
	})
}

func natBridge(networks []network) (network, bool) {
	if i := slices.IndexFunc(networks, func(n network) bool { return n.nat }); i >= 0 {
		return networks[i], true
	}
	return network{}, false
}

// prepareHost adds what a fresh LXD lacks, and changes nothing that an operator has set.
func (p *provider) prepareHost(ctx context.Context, s *site) error {
	unlock, err := p.locks.Lock(ctx, configContainerHost)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.ensureProxies(ctx); err != nil {
		return fmt.Errorf("giving LXD the model's proxies: %w", err)
	}
	bridge, err := s.ensureNATBridge(ctx)
	if err != nil {
		return fmt.Errorf("making LXD's NAT bridge: %w", err)
	}
	resource := rest.Path("", "profiles", "default")
	profile, version, err := rest.GetVersion[rest.Profile](ctx, s.api, resource)
	if err != nil {
		return err
	}
	name, root := rootDisk(profile.Devices)
	if root != nil {
		return nil
	}
	pool, err := s.ensurePool(ctx)
	if err != nil {
		return fmt.Errorf("making LXD's storage pool: %w", err)
	}
	added := rest.Devices{name: {"type": "disk", "path": "/", "pool": pool}}
	if len(nicNames(profile.Devices)) == 0 {
		added["eth0"] = rest.Config{"type": "nic", "name": "eth0", "network": bridge}
	}
	return s.api.Patch(ctx, resource, version, rest.Update{Devices: added})
}

func (s *site) ensurePool(ctx context.Context) (string, error) {
	collection := rest.Path("", "storage-pools")
	pools, err := rest.Get[[]rest.Pool](ctx, s.api, collection.Expanded())
	if err != nil {
		return "", err
	}
	if len(pools) > 0 {
		return pools[0].Name, nil
	}
	pool := rest.Pool{Name: "default", Driver: "dir"}
	_, err = s.api.Change(ctx, http.MethodPost, collection, pool)
	return pool.Name, err
}

func (s *site) ensureNATBridge(ctx context.Context) (string, error) {
	networks, err := s.networks(ctx, defaultProject)
	if err != nil {
		return "", err
	}
	if bridge, found := natBridge(networks); found {
		return bridge.name, nil
	}
	name := natBridgeName
	for i := 1; slices.ContainsFunc(networks, func(n network) bool { return n.name == name }); i++ {
		name = fmt.Sprintf("lxdbr%d", i)
	}
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return "", err
	}
	used := slices.Concat(slices.Collect(maps.Values(s.host.spaces))...)
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			used = append(used, prefix)
		}
	}
	config, err := natConfig(used)
	if err != nil {
		return "", err
	}
	_, err = s.api.Change(ctx, http.MethodPost, rest.Path("", "networks"), rest.Network{Name: name, Type: "bridge", Config: config})
	return name, err
}

// natConfig chooses subnets that hide none in use. LXD's own choice knows
// nothing of the site's spaces, and probes the network to make up for that.
func natConfig(used []netip.Prefix) (rest.Config, error) {
	config := rest.Config{"ipv4.nat": "true", "ipv6.address": "none"}
	if slices.ContainsFunc(used, func(p netip.Prefix) bool { return p.Addr().Is6() && p.Addr().IsGlobalUnicast() }) {
		local := [16]byte{0: 0xfd, 15: 1}
		_, _ = rand.Read(local[1:6])
		config["ipv6.address"], config["ipv6.nat"] = netip.PrefixFrom(netip.AddrFrom16(local), 64).String(), "true"
	}
	for _, block := range [][2]byte{{10, 213}, {172, 29}, {192, 168}} {
		for third := byte(254); third > 0; third-- {
			gateway := netip.PrefixFrom(netip.AddrFrom4([4]byte{block[0], block[1], third, 1}), 24)
			if !slices.ContainsFunc(used, gateway.Overlaps) {
				config["ipv4.address"] = gateway.String()
				return config, nil
			}
		}
	}
	return nil, plugins.Errorf(plugins.Invalid, "no private subnet is free: make a NAT bridge with lxc network create")
}
