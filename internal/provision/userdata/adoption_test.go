package userdata_test

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/provision/userdata"
	"github.com/muster-ha/muster/plugins"
)

func TestAdoptionLeavesAWholeAgentOrNone(t *testing.T) {
	m := boot(t, document{})
	m.run("mkdir -p var/lib")
	adopt := func(claim plugins.Claim) (string, error) {
		script, err := userdata.AdoptionScript(userdata.Params{Download: download()}, claim)
		check(t, err)
		return m.try(script)
	}
	m.tool("curl", "exit 7")
	if output, err := adopt("first"); err == nil || m.mode("/var/lib/muster") != 0 || m.mode(unit) != 0 {
		t.Fatalf("with no controller in reach, something was left or the failure was hidden: %v\n%s", err, output)
	}

	m.tool("curl", serve)
	m.run(": > calls")
	for _, claim := range []plugins.Claim{"first", "first", "second"} {
		_, err := adopt(claim)
		check(t, err)
	}
	calls := m.read("/calls")
	same(t, 2, strings.Count(calls, "curl "))
	same(t, 1, strings.Count(calls, "systemctl stop"))
	same(t, false, strings.Contains(calls, "hunter2"))

	m.run("sh /var/lib/muster/leave.sh")
	same(t, "agent", m.read("/var/lib/muster/musterd"))
	m.run("touch /var/lib/muster/removed", "sh /var/lib/muster/leave.sh")
	same(t, "", m.run("ls -A /etc/systemd/system", "ls -A var/lib"))
	same(t, 0, m.mode("/etc/needrestart"))
}

func TestStorageOutlivesTheAgent(t *testing.T) {
	const data = "/var/lib/muster/storage/unit-db-0/data-0"
	m := boot(t, document{})
	m.tool("curl", serve)
	adopt, err := userdata.AdoptionScript(userdata.Params{Download: download()}, "claim")
	check(t, err)
	m.run("mkdir -p var/lib "+data, "printf rows > "+data+"/table")
	for _, remove := range []string{"touch /var/lib/muster/removed; sh /var/lib/muster/leave.sh", "sh /var/lib/muster/uninstall.sh"} {
		m.run(adopt)
		m.run("mkdir /var/lib/muster/units", "touch /var/lib/muster/.hidden", remove, "ls -A /var/lib/muster > left")
		same(t, "storage\n", m.read("/left"))
		same(t, "rows", m.read(data+"/table"))
	}
}

func TestOnlyMustersOwnJujuPathsAreRemoved(t *testing.T) {
	m := boot(t, document{})
	m.tool("curl", serve)
	adopt, err := userdata.AdoptionScript(userdata.Params{Download: download()}, "claim")
	check(t, err)
	const link = "mkdir -p /var/lib/juju/tools /var/lib/juju/agents; ln -s /var/lib/muster/hooks/juju /var/lib/juju/tools/machine-muster; " +
		"ln -s /var/lib/muster/units/unit-web-0 /var/lib/juju/agents/"
	m.write("/etc/passwd", "", 0o644)
	m.run("mkdir -p var/lib", adopt)
	same(t, "", m.run(link, "sh /var/lib/muster/uninstall.sh", "ls -A var/lib"))
	m.run(adopt)
	same(t, "var/lib/juju\nvar/lib/juju/tools\nvar/lib/juju/tools/machine-3\n",
		m.run(link, "ln -s 3.6.1 /var/lib/juju/tools/machine-3", "sh /var/lib/muster/uninstall.sh", "find var/lib/*"))
}
