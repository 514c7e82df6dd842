package userdata_test

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/provision/userdata"
)

func TestAnOlderInstallationIsBroughtUpToDate(t *testing.T) {
	const needrestart = "/etc/needrestart/conf.d/muster.conf"
	files := []string{unit, needrestart, "/var/lib/muster/uninstall.sh", "/var/lib/muster/leave.sh"}
	m := boot(t, document{})
	m.tool("curl", serve)
	adopt, err := userdata.AdoptionScript(userdata.Params{Download: download()}, "claim")
	check(t, err)
	m.run("mkdir -p var/lib", userdata.SnapProxyScript(config.Proxy{HTTPS: "http://s"}, false), adopt)
	fresh := map[string]string{}
	for _, path := range files {
		fresh[path] = m.read(path)
	}
	holds(t, fresh[needrestart], `$nrconf{override_rc}{qr(^musterd\.service$)} = 0;`)

	// This is all that release 0.1.0 installed differently.
	m.run("rm -r /etc/needrestart", "sed -i '/^Type=/d; /^KillMode=/d; /^OOMPolicy=/d' "+unit,
		"sed -i -e /needrestart/d -e '/^for file/c rm -rf /var/lib/muster' /var/lib/muster/uninstall.sh /var/lib/muster/leave.sh", ": > calls")
	m.run(userdata.UpdateScript)
	m.run(userdata.UpdateScript)
	for _, path := range files {
		same(t, fresh[path], m.read(path))
	}
	same(t, "snap unset system proxy.https\nsystemctl daemon-reload\n", m.read("/calls"))
}
