package hooktool_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/hooktool"
)

func call(t *testing.T, hook *hooktool.Context, wantError, name string, args ...string) {
	t.Helper()
	if reply := hook.Call(t.Context(), name, args, &unit{}); (reply.ExitCode == 0) != (wantError == "") || !strings.Contains(reply.Stderr, wantError) {
		t.Fatalf("%s exited %d with %q; want the error %q", name, reply.ExitCode, reply.Stderr, wantError)
	}
}

func TestSettingsMayFillTheirLimitAndNoMore(t *testing.T) {
	hook := hooktool.NewContext(new(unit).config())
	call(t, hook, "", "state-set", "a="+strings.Repeat("x", domain.MaxUnitState-len("a"+"kept1"+"old2")))
	call(t, hook, "the limit is 2 MiB", "state-set", "b=")
	if changes, _ := hook.Outcome(true); len(changes.State) != 1 {
		t.Errorf("%d keys were changed", len(changes.State))
	}
	call(t, hook, "", "leader-set", "a="+strings.Repeat("x", domain.MaxLeaderSettings-len("a"+"tokenabc")))
	call(t, hook, "the limit is 1 MiB", "leader-set", "b=1")
	call(t, hook, "", "leader-set", "b=1", "token=")
}

func TestPortsMayFillTheirLimitAndNoMore(t *testing.T) {
	hook := hooktool.NewContext(new(unit).config())
	for port := 1; port <= domain.MaxOpenPorts; port++ {
		call(t, hook, "", "open-port", strconv.Itoa(port))
	}
	call(t, hook, "which is the limit", "open-port", "2000")
	call(t, hook, "", "open-port", "80")
}

func TestALongStatusIsCutBetweenCharacters(t *testing.T) {
	hook := hooktool.NewContext(new(unit).config())
	long := strings.Repeat("€", domain.MaxStatusMessage)
	call(t, hook, "", "status-set", "active", long)
	call(t, hook, "", "application-version-set", long)
	changes, _ := hook.Outcome(true)
	for _, text := range []string{changes.Workload.Message, *changes.WorkloadVersion} {
		if len(text) != domain.MaxStatusMessage/3*3 || !utf8.ValidString(text) {
			t.Errorf("kept %d bytes, ending in %q", len(text), text[len(text)-6:])
		}
	}
}

func TestAStatusThatWasNeverSetIsTheOneThatPeopleSee(t *testing.T) {
	for started, want := range map[bool]string{false: "maintenance\n", true: "unknown\n"} {
		config := new(unit).config()
		config.Assignment.Unit.Workload, config.Assignment.Unit.Progress.Started = nil, started
		if reply := hooktool.NewContext(config).Call(t.Context(), "status-get", nil, nil); reply.Stdout != want {
			t.Errorf("with started=%t: got %+v; want %q", started, reply, want)
		}
	}
}

func TestEveryToolHasHelp(t *testing.T) {
	hook := hooktool.NewContext(new(unit).config())
	for _, name := range hooktool.Names() {
		if reply := hook.Call(t.Context(), name, []string{"--help"}, nil); reply.ExitCode != 0 || !strings.HasPrefix(reply.Stdout, "Usage: "+name) {
			t.Errorf("%s: %+v", name, reply)
		}
	}
}

// The tools run inside the agent, so a panic would take down every unit of the machine.
func FuzzCall(f *testing.F) {
	// juju-reboot --now does not return.
	names := slices.DeleteFunc(hooktool.Names(), func(name string) bool { return name == "juju-reboot" })
	for tool := range names {
		for _, args := range []string{"", "-", "--", "a=b\x00--file\x00-", "active\x00\xff", "1-2/udp\x00--endpoints=db"} {
			f.Add(uint(tool), args, "a: [b")
		}
	}
	f.Fuzz(func(t *testing.T, tool uint, args, input string) {
		u := &unit{input: input}
		hook := hooktool.NewContext(u.config())
		reply := hook.Call(t.Context(), names[tool%uint(len(names))], strings.FieldsFunc(args, func(r rune) bool { return r == 0 }), u)
		if (reply.ExitCode != 0) != strings.HasPrefix(reply.Stderr, "ERROR ") {
			t.Errorf("got %+v", reply)
		}
	})
}
