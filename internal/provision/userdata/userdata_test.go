package userdata_test

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/provision/userdata"
	"github.com/muster-ha/muster/plugins"
)

const (
	unit = "/etc/systemd/system/musterd.service"
	// serve is the part of a curl that saves $body where it was told to.
	serve = `while [ "$1" != --output ]; do shift; done; printf %s "${body-agent}" > "$2"`
)

func download() *userdata.Download {
	return &userdata.Download{
		Addresses:  []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:17070"), netip.MustParseAddrPort("[::1]:443")},
		ServerName: "controller.test", CACert: "certificate\n", Token: "hunter2",
		SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("agent"))),
	}
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func holds(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestFirstBootKeepsTryingUntilTheAgentIsIntact(t *testing.T) {
	doc, _ := render(t, userdata.Params{Download: download(), Files: []plugins.File{{Name: "sub/agent.conf", Mode: 0o644, Content: []byte("\xff\x00")}}})
	m := boot(t, doc)
	same(t, "Authorization: Bearer hunter2\n", m.read("/var/lib/muster/download-header"))
	same(t, 0o600, m.mode("/var/lib/muster/download-header"))
	m.tool("curl", `case $(wc -l < calls) in 1) exit 7;; 2) body=damaged;; esac; `+serve)

	holds(t, m.run(doc.Runcmd...), "cannot fetch the agent from 127.0.0.1:17070", "[::1]:443 has the wrong checksum")

	calls := m.read("/calls")
	holds(t, calls,
		"--connect-to controller.test:17070:127.0.0.1:17070", "--connect-to controller.test:443:[::1]:443", "--noproxy *",
		"--cacert /var/lib/muster/download-ca.pem --header @/var/lib/muster/download-header",
		"https://controller.test:17070/binaries/"+download().SHA256, "sleep 1\n",
		"systemctl daemon-reload\nsystemctl enable musterd.service\nsystemctl start musterd.service\n")
	same(t, false, strings.Contains(calls, "hunter2"))
	same(t, "agent", m.read("/var/lib/muster/musterd"))
	same(t, "\xff\x00", m.read("/var/lib/muster/sub/agent.conf"))
	same(t, 0o600, m.mode("/var/lib/muster/sub/agent.conf"))
	same(t, 0o700, m.mode("/var/lib/muster"))
	same(t, 0o700, m.mode("/var/lib/muster/musterd"))
	same(t, 0, m.mode("/var/lib/muster/download-header"))
	holds(t, m.read(unit), "ExecStart=/var/lib/muster/musterd --data-dir /var/lib/muster --etc-dir /etc/\n", "Type=exec\n", "Restart=on-failure", "StartLimitIntervalSec=0")

	m.run(doc.Runcmd...)
	same(t, 3, strings.Count(m.read("/calls"), "curl "))
}

func TestUninstallUndoesInstall(t *testing.T) {
	doc, _ := render(t, userdata.Params{})
	m := boot(t, doc)
	m.write("/var/lib/muster/musterd", "agent", 0o600)
	m.run("sh /var/lib/muster/install.sh", "cp /var/lib/muster/uninstall.sh .")

	m.tool("systemctl", "exit 1")
	if _, err := m.try("sh uninstall.sh"); err == nil || m.mode("/var/lib/muster/musterd") == 0 {
		t.Fatalf("an agent that would not stop lost its data, or the failure was hidden: %v", err)
	}

	m.tool("systemctl", "")
	m.run(": > calls", "sh /var/lib/muster/uninstall.sh && sh uninstall.sh")
	same(t, "systemctl stop musterd.service\nsystemctl disable musterd.service\nsystemctl daemon-reload\n", m.read("/calls"))
	same(t, "", m.run("ls -A /etc/systemd/system", "ls -A var/lib"))
	same(t, 0, m.mode("/etc/needrestart"))
}

func TestWithUpdatesOffNoArchiveIsNeeded(t *testing.T) {
	doc, text := render(t, userdata.Params{Download: download()})
	if doc.Update || doc.Upgrade || doc.Packages != nil || doc.Apt != nil {
		t.Errorf("packages are touched:\n%s", text)
	}
	doc, text = render(t, userdata.Params{Download: download(), Model: config.ModelOf(nil)})
	if !doc.Update || !doc.Upgrade || !cmp.Equal(doc.Packages, []string{"curl"}) {
		t.Errorf("the defaults do not update:\n%s", text)
	}
}

func TestUbuntuGetsSudoAndEveryKeyOnce(t *testing.T) {
	doc, _ := render(t, userdata.Params{Model: config.ModelSettings{AuthorizedKeys: []string{"a: #b", "c"}}, ExtraKeys: []string{"c\n", "d"}})
	holds(t, fmt.Sprint(doc.Users), "[default map[", "name:ubuntu", "sudo:ALL=(ALL) NOPASSWD:ALL",
		"ssh_authorized_keys:[a: #b muster:managed c muster:managed d muster:managed]")
}

func TestProxies(t *testing.T) {
	const odd = "http://m/'\"$(touch ran)`touch ran`\n%41"
	doc, _ := render(t, userdata.Params{Download: download(), Model: config.ModelSettings{
		Proxy:     config.Proxy{HTTP: odd},
		JujuProxy: config.Proxy{HTTPS: "http://me:hunter2@j'", NoProxy: "10.0.0.0/8,mirror,fd00::/64,fd00::1"},
		AptProxy:  config.Proxy{HTTP: "http://a"},
		SnapProxy: config.Proxy{HTTPS: "http://me:hunter2@s"},
	}})
	m := boot(t, doc)
	m.tool("curl", serve)
	same(t, odd, m.run(append(doc.Runcmd, `printf %s "$HTTP_PROXY"`)...))
	same(t, 0, m.mode("/ran"))
	holds(t, m.read("/etc/environment"), `http_proxy="http://m/'%22%24(touch ran)%60touch ran%60%0A%41"`)
	holds(t, m.read("/var/lib/muster/musterd.env"), `HTTPS_PROXY="http://me:hunter2@j'"`, `no_proxy="10.0.0.0/8,mirror,fd00::/64,fd00::1"`)
	holds(t, m.read(unit), "EnvironmentFile=-/var/lib/muster/musterd.env")
	holds(t, m.read("/etc/default/muster-snap-proxy"), "hunter2@s")
	same(t, `Acquire::http::Proxy "http://a";
Acquire::http::Proxy::mirror "DIRECT";
Acquire::http::Proxy::fd00::1 "DIRECT";
Acquire::https::Proxy "http://me:hunter2@j'";
Acquire::https::Proxy::mirror "DIRECT";
Acquire::https::Proxy::fd00::1 "DIRECT";
`, m.read("/etc/apt/apt.conf.d/95muster-proxy"))
	for path := range strings.FieldsSeq(m.run("grep -rl hunter2 .")) {
		if mode := m.mode("/" + path); mode&0o077 != 0 || path == "./calls" {
			t.Errorf("%s, of mode %o, holds a password", path, mode)
		}
	}
}

func TestCustomUserDataIsMerged(t *testing.T) {
	doc, text := render(t, userdata.Params{Model: config.ModelSettings{AptMirror: "http://mirror/ubuntu", CloudInitUserData: `#cloud-config
packages: [jq]
package_upgrade: true
preruncmd:
  - test -e /var/lib/muster/first-boot.ready || echo before
  - [echo, no, 010, "$HOME"]
postruncmd:
  - test -e /var/lib/muster/first-boot.ready && echo after
write_files:
  - {path: /etc/motd, permissions: '0644', content: "  no\n"}
apt: {conf: x}
ssh_pwauth: &off no
disable_root: *off
hostname: 'no'
`}})
	m := boot(t, doc)
	same(t, "before\nno 010 $HOME\nafter\n", m.run(doc.Runcmd...))
	same(t, "  no\n", m.read("/etc/motd"))
	same(t, 0o700, m.mode("/var/lib/muster/install.sh"))
	same(t, []string{"jq"}, doc.Packages)
	same(t, true, doc.Upgrade)
	same(t, "map[conf:x preserve_sources_list:false primary:[map[arches:[default] uri:http://mirror/ubuntu]]]", fmt.Sprint(doc.Apt))
	// cloud-init reads an unquoted no as false.
	holds(t, text, "\nssh_pwauth: no\ndisable_root: no\nhostname: \"no\"\n", `- "no"`)
}

func TestBadParamsAreRefused(t *testing.T) {
	file := func(f plugins.File) func(*userdata.Params) {
		return func(p *userdata.Params) { p.Files = []plugins.File{f} }
	}
	for want, spoil := range map[string]func(*userdata.Params){
		"inside the agent's folder": file(plugins.File{Name: "../x"}),
		"only small files":          file(plugins.File{Name: "x", Source: "y"}),
		"private key":               file(plugins.File{Name: "x", Content: []byte("-----BEGIN EC PRIVATE KEY-----\nhunter2")}),
		"given twice":               file(plugins.File{Name: "download.sh"}),
		"no controller":             func(p *userdata.Params) { p.Download.Addresses = nil },
		"incomplete":                func(p *userdata.Params) { p.Download.Addresses[0] = netip.AddrPort{} },
		"not a host name":           func(p *userdata.Params) { p.Download.ServerName = "a b" },
		"not a SHA-256":             func(p *userdata.Params) { p.Download.SHA256 = "abc" },
		"HTTP header":               func(p *userdata.Params) { p.Download.Token = "hunter2\n" },
		"no CA certificate":         func(p *userdata.Params) { p.Download.CACert = "" },
		"runcmd is not allowed":     func(p *userdata.Params) { p.Model.CloudInitUserData = "runcmd: []" },
	} {
		params := userdata.Params{Download: download()}
		spoil(&params)
		if _, err := userdata.CloudConfig(params); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
