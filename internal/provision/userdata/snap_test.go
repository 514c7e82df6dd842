package userdata_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/provision/userdata"
)

func TestTheModelsSnapProxyDisplacesTheVendors(t *testing.T) {
	const restart = " 2> /dev/null; systemctl daemon-reload && systemctl try-restart snapd.service || true"
	both := config.Proxy{HTTP: "http://me:hunter2@s", HTTPS: "http://me:hunter2@s"}
	for name, test := range map[string]struct {
		proxy               config.Proxy
		custom, snap, unset string
	}{
		"none":              {snap: "map[]"},
		"both":              {proxy: both, snap: "map[commands:[snap unset system proxy.http proxy.https" + restart + "]]", unset: "proxy.http proxy.https"},
		"not for the store": {proxy: config.Proxy{HTTP: "http://s"}, snap: "map[]", unset: "proxy.http"},
		"before the model's commands": {
			proxy: config.Proxy{HTTPS: "http://s"}, custom: "snap: {assertions: [a], commands: [snap install jq]}",
			snap: "map[assertions:[a] commands:[snap unset system proxy.https" + restart + " snap install jq]]", unset: "proxy.https",
		},
		"beside named commands": {proxy: both, custom: "snap: {commands: {a: snap install jq}}", snap: "map[commands:map[a:snap install jq]]", unset: "proxy.http proxy.https"},
	} {
		t.Run(name, func(t *testing.T) {
			doc, _ := render(t, userdata.Params{Model: config.ModelSettings{SnapProxy: test.proxy, CloudInitUserData: test.custom}})
			same(t, test.snap, fmt.Sprint(doc.Snap))
			m := boot(t, doc)
			m.run(append([]any{": > calls"}, doc.Runcmd...)...)
			first, _, _ := strings.Cut(m.read("/calls"), "\n")
			same(t, test.unset, strings.TrimPrefix(first, "snap unset system "))
		})
	}
}

func TestARunningMachineIsGivenASnapProxy(t *testing.T) {
	m := boot(t, document{})
	proxy := config.Proxy{HTTPS: "http://me:it's@s"}
	m.run(userdata.SnapProxyScript(proxy, false))
	holds(t, m.read("/etc/default/muster-snap-proxy"), `HTTPS_PROXY="http://me:it's@s"`)
	same(t, 0o600, m.mode("/etc/default/muster-snap-proxy"))
	same(t, 0o755, m.mode("/etc/systemd/system/snapd.service.d"))
	same(t, "systemctl daemon-reload\nsystemctl try-restart snapd.service\n", m.read("/calls"))

	m.tool("snap", "exit 127")
	m.run(": > calls", userdata.SnapProxyScript(proxy, true))
	same(t, "snap unset system proxy.https\nsystemctl daemon-reload\nsystemctl try-restart snapd.service\n", m.read("/calls"))

	m.run(userdata.SnapProxyScript(config.Proxy{}, true))
	same(t, "", m.run("find /etc/default /etc/systemd -type f"))
}
