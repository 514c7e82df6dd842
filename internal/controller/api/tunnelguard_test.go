package api

import (
	"net/netip"
	"testing"
)

func TestAWritersTunnelLeadsOnlyToTheirOwnContainer(t *testing.T) {
	foreign := []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")}
	for address, want := range map[string]bool{
		"192.0.2.7:22":          true,
		"[2001:db8::7]:22":      true,
		"192.0.2.7:5240":        false,
		"192.0.2.1:22":          false,
		"[2001:db8::1%eth0]:22": false,
		"127.0.0.1:22":          false,
		"[::1]:22":              false,
	} {
		if got := mayTunnelTo(address, 22, foreign); got != want {
			t.Errorf("%s: got %t, want %t", address, got, want)
		}
	}
}
