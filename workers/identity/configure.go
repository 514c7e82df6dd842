package identity

import (
	"net/netip"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
)

// Configure returns the config with an assignment applied. A replica is to run
// only under the member id that both the assignment and the certificate name.
func Configure(config agentconfig.Config, assignment *musterv1.AttachResponse) (agentconfig.Config, error) {
	if addresses := assignment.GetApiAddresses(); len(addresses) > 0 {
		config.APIAddresses = addresses
	}
	if trusted := assignment.GetAuthority().GetCaCertificates(); trusted != "" {
		config.CACert = trusted
	}
	config.Logging = assignment.GetLoggingConfig()
	config.Controller, config.Peers = nil, nil

	role := assignment.GetController()
	self, err := config.Identity()
	certified := self.Member != "" && string(self.Member) == role.GetMember()
	if err != nil || role.GetPeerAddress() == "" || !certified {
		return config, err
	}
	controller := &agentconfig.Controller{Member: self.Member, ElectionTimeout: role.GetElectionTimeout().AsDuration()}
	if controller.PeerAddress, err = netip.ParseAddrPort(role.GetPeerAddress()); err != nil {
		return config, err
	}
	for _, text := range role.GetListenAddresses() {
		address, err := netip.ParseAddrPort(text)
		if err != nil {
			return config, err
		}
		controller.ListenAddresses = append(controller.ListenAddresses, address)
	}
	config.Controller, config.Peers = controller, map[domain.MemberID]netip.AddrPort{}
	for member, text := range role.GetPeers() {
		if config.Peers[domain.MemberID(member)], err = netip.ParseAddrPort(text); err != nil {
			return config, err
		}
	}
	return config, nil
}
