package userdata

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/internal/core/config"
)

const (
	snapProxyPath  = "/etc/default/muster-snap-proxy"
	snapDropInPath = "/etc/systemd/system/snapd.service.d/muster-proxy.conf"
	// restartSnapd may fail, since not every image has snapd.
	restartSnapd = "systemctl daemon-reload && systemctl try-restart snapd.service || true"
)

// snapProxyFiles put the proxies in snapd's environment. "snap set" would put
// a password in a process's arguments.
func snapProxyFiles(proxy config.Proxy) []hostFile {
	if !proxy.IsSet() {
		return nil
	}
	return []hostFile{
		{path: snapProxyPath, mode: "0600", content: environmentFile(proxy)},
		{path: snapDropInPath, mode: "0644", content: "[Service]\nEnvironmentFile=" + snapProxyPath + "\n"},
	}
}

// preferSnapProxy returns the command that puts snapProxyFiles into effect.
// snapd reads its environment only for a proxy that "snap set" has not given
// it, and MAAS's vendor data gives it both.
func preferSnapProxy(proxy config.Proxy) string {
	command := "snap unset system"
	if proxy.HTTP != "" {
		command += " proxy.http"
	}
	if proxy.HTTPS != "" {
		command += " proxy.https"
	}
	return command + " 2> /dev/null; " + restartSnapd
}

// displaceVendorSnapProxy has snapd use the model's proxy from its first request:
// cloud-init installs and refreshes snaps before runcmd. It takes snap.commands
// from the user data or else from the vendor data, and never from both. The
// store is reached by HTTPS, so without a proxy for that the vendor's has to stay.
func displaceVendorSnapProxy(document mapping, proxy config.Proxy) {
	if proxy.HTTPS == "" {
		return
	}
	snap := document.get("snap")
	if snap == nil || snap.Kind != yaml.MappingNode {
		snap = newMapping().Node
	}
	own := texts(preferSnapProxy(proxy))
	if custom := (mapping{snap}).get("commands"); custom != nil {
		if custom.Kind == yaml.MappingNode {
			// The model's own commands displace the vendor's, in an order of their own.
			return
		}
		own.Content = slices.Concat(own.Content, custom.Content)
	}
	document.set("snap", mapping{snap}.set("commands", own).Node)
}

// SnapProxyScript returns a script, for root's sh to read from its input, that
// gives a running machine's snapd the proxies, in place of any that muster gave it
// before. Unless they are to override it, a proxy from "snap set" still wins.
func SnapProxyScript(proxy config.Proxy, override bool) string {
	if !proxy.IsSet() {
		return "[ -e " + snapDropInPath + " ] || exit 0\nrm -f " + snapDropInPath + " " + snapProxyPath + "\n" + restartSnapd + "\n"
	}
	var script strings.Builder
	script.WriteString("set -eu\n")
	for _, file := range snapProxyFiles(proxy) {
		fmt.Fprintf(&script, "umask 022\nmkdir -p %s\numask 077\nprintf %%s %s > %s\nchmod %s %[3]s\n", path.Dir(file.path), Quote(file.content), file.path, file.mode)
	}
	if override {
		return script.String() + "set +e\n" + preferSnapProxy(proxy) + "\n"
	}
	return script.String() + restartSnapd + "\n"
}
