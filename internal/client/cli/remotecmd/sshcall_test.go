package remotecmd

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
)

// With -G, ssh prints how it has understood its arguments, and connects to nothing.
func TestSSHUnderstandsItsArguments(t *testing.T) {
	for line, want := range map[string][]string{
		"3/lxd/0":                 {"user ubuntu", "hostname 2001:db8::7", "port 2222", "hostkeyalias machine-3-lxd-0", "stricthostkeychecking true", "requesttty auto"},
		"me@corp@3 -l other":      {"user me@corp"},
		"3 -l other -Cp 22 ls -l": {"user other", "port 22", "compression yes"},
		"3 -oPort=23 -- -p 24":    {"port 23"},
		"3 -o StrictHostKeyChecking=no -o UserKnownHostsFile=/mine": {"stricthostkeychecking true", "userknownhostsfile /known"},
	} {
		call, err := parseSSHArgs(strings.Fields(line))
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		call.machine = domain.MachineID(call.target)
		call.defaultUser, call.address, call.knownHosts = "ubuntu", "[2001:db8::7]:2222", "/known"
		settings, err := exec.CommandContext(t.Context(), "ssh", append([]string{"-G", "-F", os.DevNull}, call.args()...)...).Output()
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		for _, setting := range want {
			if !slices.Contains(strings.Split(string(settings), "\n"), setting) {
				t.Errorf("%s: ssh %q does not come to %q", line, call.args(), setting)
			}
		}
	}
}

func TestTheCommandBeginsWhereSSHsOptionsEnd(t *testing.T) {
	for line, want := range map[string]string{
		"3":                       "",
		"3 ls -l":                 "ls -l",
		"3 -v -i key -L1:h:2 ls":  "ls",
		"3 -vi key -ifile ls -i":  "ls -i",
		"3 -N -- --odd":           "--odd",
		"3 -i":                    "ssh's option -i needs a value",
		"me@web/leader -v ls":     "ls",
		"web ls":                  "ls",
		"web/first":               `"web/first" is not a machine id or a unit, such as 3, web/0 or web/leader`,
		"@3":                      `"@3" has no user before the @`,
		"me@-oProxyCommand=other": `selector "-oProxyCommand=other" has an unknown key; choose from label, application, hostname, instance, zone, tag`,
	} {
		call, err := parseSSHArgs(strings.Fields(line))
		got := strings.Join(call.command, " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q; want %q", line, got, want)
		}
	}
}

func TestTheHopToAHostLogsInAlikeAndDoesNothingElse(t *testing.T) {
	call, err := parseSSHArgs(strings.Fields("root@3/lxd/0 -i key -f -L 1:h:2 -Fconfig -o BatchMode=yes uptime"))
	call.machine, call.address = domain.MachineID(call.target), "[fd00::2]:22"
	if got := strings.Join(call.throughHost("--proxy"), " "); err != nil || got != "ssh --proxy 3 -i key -Fconfig -o BatchMode=yes -W [fd00::2]:22" {
		t.Errorf("got %q, %v", got, err)
	}
}
