package lxdinstall

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/provision/userdata"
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

func TestOnlyADeployedNodeKeepsTheModelsSnapProxy(t *testing.T) {
	for _, deployed := range []bool{true, false} {
		for _, status := range []int{0, 1} {
			root := t.TempDir()
			proxy := config.Proxy{HTTPS: "http://me:secret@proxy"}
			run := func(script string) error {
				tools := fmt.Sprintf("systemctl() { :; }\nsnap() { grep -q secret etc/default/muster-snap-proxy || exit 9; return %d; }\n", status)
				shell := exec.CommandContext(t.Context(), "sh", "-c", tools+strings.ReplaceAll(script, "/etc/", "etc/"))
				shell.Dir = root
				return shell.Run()
			}
			if err := run(userdata.SnapProxyScript(proxy, false)); err != nil {
				t.Fatal(err)
			}
			err := run(source{snap: true}.script(OptionsOf(config.ModelSettings{SnapProxy: proxy}, deployed)))
			_, gone := os.Stat(filepath.Join(root, "etc/default/muster-snap-proxy"))
			if (err == nil) != (status == 0) || (gone == nil) != deployed {
				t.Errorf("deployed %t, and snap exits %d: the install gave %v, and the proxy's file %v", deployed, status, err, gone)
			}
		}
	}
}
