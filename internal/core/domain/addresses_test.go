package domain

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/muster-ha/muster/plugins"
)

func TestChoosePeerAddress(t *testing.T) {
	for name, test := range map[string]struct {
		// Each device is its space, then its addresses.
		devices        []string
		space, present string
		first          bool
		want           string
	}{
		"the only one":          {devices: []string{"one 127.0.1.1"}, want: "127.0.1.1"},
		"IPv4 before IPv6":      {devices: []string{"one fe80::1 fd00::1 127.0.1.1"}, want: "127.0.1.1"},
		"IPv6 alone":            {devices: []string{"one fe80::1 fd00::1"}, want: "fd00::1"},
		"in the space":          {devices: []string{"one 127.0.1.1", "two 127.0.2.1"}, space: "two", want: "127.0.2.1"},
		"moved by the space":    {devices: []string{"one 127.0.1.1", "two 127.0.2.1"}, space: "two", present: "127.0.1.1", want: "127.0.2.1"},
		"kept beside a new one": {devices: []string{"one 127.0.1.1", "two 127.0.2.1"}, present: "127.0.2.1", want: "127.0.2.1"},
		"the first controller":  {devices: []string{"one 127.0.1.1", "two 127.0.2.1"}, first: true, want: "127.0.1.1"},
		"ambiguous":             {devices: []string{"one 127.0.1.1", "two 127.0.2.1"}, want: "127.0.1.1 (one), 127.0.2.1 (two); set juju-ha-space"},
		"not in the space":      {devices: []string{"one 127.0.1.1", "two"}, space: "two", want: `no address in juju-ha-space "two"`},
	} {
		var instance plugins.Instance
		for _, line := range test.devices {
			words := strings.Fields(line)
			device := plugins.Interface{Space: words[0]}
			for _, address := range words[1:] {
				device.Addresses = append(device.Addresses, netip.MustParseAddr(address))
			}
			instance.Interfaces = append(instance.Interfaces, device)
		}
		present, _ := netip.ParseAddr(test.present)
		chosen, err := ChoosePeerAddress(instance, test.space, present, test.first)
		wanted, isAddress := netip.ParseAddr(test.want)
		if chosen != wanted || isAddress != nil && (err == nil || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%s: got %s, %v; want %s", name, chosen, err, test.want)
		}
	}
}
