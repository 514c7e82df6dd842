package api

import (
	"net/netip"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// tunnelAddresses returns where a controller may connect for a user. A container's addresses are what
// its host's agent says, and a model's writer is root on that host and may set ssh-port. Taking both
// on trust would give them any port of anything that a controller can reach, itself included.
func tunnelAddresses(r store.Reader, who Caller, to login) ([]string, error) {
	if who.Access == domain.Superuser || !to.machine.ID.IsContainer() {
		return to.addresses, nil
	}
	cluster, err := r.Cluster()
	if err != nil {
		return nil, err
	}
	attempts, err := r.Attempts()
	if err != nil {
		return nil, err
	}
	var foreign []netip.Addr
	for _, attempt := range attempts {
		if attempt.Machine.Model != to.machine.Model && !attempt.Machine.ID.IsContainer() && attempt.Phase.Open() {
			foreign = append(foreign, domain.Addresses(attempt.Instance, "")...)
		}
	}
	usualPort := domain.Model{}.Settings(cluster).SSHPort
	allowed := lists.Filter(to.addresses, func(address string) bool { return mayTunnelTo(address, usualPort, foreign) })
	if len(allowed) == 0 {
		return nil, domain.Forbiddenf(`only a superuser may use --proxy for container %s, since its address is not its own or its ssh-port is not the default; use "muster exec", or leave out --proxy`,
			to.machine.ID)
	}
	return allowed, nil
}

func mayTunnelTo(text string, port uint16, foreign []netip.Addr) bool {
	address, err := netip.ParseAddrPort(text)
	return err == nil && address.Port() == port && address.Addr().IsGlobalUnicast() && !slices.Contains(foreign, address.Addr().WithZone(""))
}
