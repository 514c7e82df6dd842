package lxdinstall

import (
	"fmt"
	"testing"

	"github.com/muster-ha/muster/internal/config"
)

func TestWhereLXDComesFrom(t *testing.T) {
	for host, want := range map[system]string{
		{ubuntu: true, hasSnap: true, hasApt: true}: "[true] ",
		{ubuntu: true, hasApt: true}:                "[snapd true] ",
		{hasApt: true}:                              "[lxd dnsmasq-base nftables false] ",
		{hasSnap: true, hasApt: true}:               "[true] [lxd dnsmasq-base nftables false] ",
		{}:                                          "",
	} {
		got := ""
		for _, s := range sourcesFor(host) {
			if s.packages == "" {
				got += fmt.Sprintf("[%t] ", s.snap)
			} else {
				got += fmt.Sprintf("[%s %t] ", s.packages, s.snap)
			}
		}
		if got != want {
			t.Errorf("%+v: got %q, want %q", host, got, want)
		}
	}
}

func TestOnlyTheSnapKeysOverrideSnapdAndOnlyOnADeployedNode(t *testing.T) {
	snap, general := config.Proxy{HTTPS: "http://snap"}, config.Proxy{HTTPS: "http://general"}
	for _, test := range []struct {
		model              config.ModelSettings
		want               config.Proxy
		deployed, override bool
	}{
		{config.ModelSettings{SnapProxy: snap, Proxy: general}, snap, true, true},
		{config.ModelSettings{SnapProxy: snap}, snap, false, false},
		{config.ModelSettings{JujuProxy: general}, general, true, false},
	} {
		if got := OptionsOf(test.model, test.deployed); got.SnapProxy != test.want || got.OverrideSnapProxy != test.override {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}
