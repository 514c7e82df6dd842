package domain

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/muster-ha/muster/plugins"
)

func TestControllersReplicateInOneFamily(t *testing.T) {
	for name, test := range map[string]struct {
		// Each machine is a voter, a joiner or booting, then its addresses. A star marks the present one.
		machines []string
		want     string
	}{
		"dual-stack prefers IPv4":       {[]string{"voter *10.0.0.1 fd00::1", "joiner fd00::2 10.0.0.2"}, "10.0.0.1 10.0.0.2"},
		"a joiner follows IPv6":         {[]string{"voter *fd00::1", "joiner 10.0.0.2 fd00::2"}, "fd00::1 fd00::2"},
		"IPv6 in use stays":             {[]string{"voter 10.0.0.1 *fd00::1", "joiner 10.0.0.2 fd00::2"}, "fd00::1 fd00::2"},
		"a sole voter moves":            {[]string{"voter *10.0.0.1 fd00::1", "joiner *10.0.0.2 fd00::2", "joiner fd00::3"}, "fd00::1 fd00::2 fd00::3"},
		"but not for half a boot":       {[]string{"voter *10.0.0.1 fd00::1", "booting fd00::2"}, "10.0.0.1 waits"},
		"nor for joiners that differ":   {[]string{"voter *10.0.0.1 fd00::1", "joiner 10.0.0.2", "joiner fd00::3"}, "10.0.0.1 10.0.0.2 waits"},
		"a quorum is never put at risk": {[]string{"voter *10.0.0.1 fd00::1", "voter *10.0.0.2 fd00::2", "joiner fd00::3"}, "10.0.0.1 10.0.0.2 waits"},
	} {
		var c Controllers
		for i, line := range test.machines {
			words := strings.Fields(line)
			machine := Controller{Machine: Machine{Life: Alive, Controller: &Role{Member: MemberID(fmt.Sprint(i))}}}
			if words[0] != "booting" {
				machine.Agent = &Agent{}
			}
			if words[0] == "voter" {
				c.Membership.Members = append(c.Membership.Members, Member{ID: machine.Member(), Voter: true})
			}
			var device plugins.Interface
			for _, word := range words[1:] {
				text, present := strings.CutPrefix(word, "*")
				device.Addresses = append(device.Addresses, netip.MustParseAddr(text))
				if present {
					machine.Controller.PeerAddress = netip.MustParseAddr(text)
				}
			}
			machine.Attempt.Instance.Interfaces = []plugins.Interface{device}
			c.Machines = append(c.Machines, machine)
		}
		var got []string
		for _, machine := range c.Machines {
			address, err := c.ChoosePeerAddress(machine)
			if got = append(got, address.String()); err != nil && strings.Contains(err.Error(), "replicate over IPv4") {
				got[len(got)-1] = "waits"
			}
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %q; want %s", name, got, test.want)
		}
	}
}
