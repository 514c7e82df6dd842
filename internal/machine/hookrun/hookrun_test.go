package hookrun_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/hookrun"
)

func TestDispatchComesBeforeTheHooksOwnFile(t *testing.T) {
	f := newFixture(t)
	if result, err := f.runner.Run(t.Context(), f.request); err != nil || !result.Missing {
		t.Errorf("with no hook: %+v, %v", result, err)
	}
	f.write("hooks/install", "#!/bin/sh\nexit 3\n", 0o755)
	if result, err := f.runner.Run(t.Context(), f.request); err != nil || result.ExitCode != 3 {
		t.Errorf("with hooks/install: %+v, %v", result, err)
	}
	f.run("kill -TERM $$", 143)
	f.check(os.RemoveAll(f.request.CharmDir))
	if result, err := f.runner.Run(t.Context(), f.request); err == nil {
		t.Errorf("with no charm: %+v", result)
	}
}

func TestAHookThatCannotStartSaysWhy(t *testing.T) {
	for want, file := range map[string]struct {
		content string
		mode    os.FileMode
	}{
		"not executable":                      {"#!/bin/sh\n", 0o644},
		"CRLF":                                {"#!/usr/bin/env bash\r\ntrue\r\n", 0o755},
		"byte order mark":                     {"\ufeff#!/bin/sh\n", 0o755},
		`"/no/python" is not on this machine`: {"#! /no/python -u\n", 0o755},
		`its interpreter "/etc": permission deni`: {"#!/etc\n", 0o755},
		`no "#!" line`: {"true\n", 0o755},
	} {
		f := newFixture(t)
		f.write("hooks/install", file.content, file.mode)
		if _, err := f.runner.Run(t.Context(), f.request); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "hooks/install") {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestAHookThatIsStillOpenForWritingIsWaitedFor(t *testing.T) {
	f := newFixture(t)
	f.setHook("exit 7")
	writer, err := os.OpenFile(f.path("dispatch"), os.O_WRONLY, 0)
	f.check(err)
	ended := f.start(t.Context())
	f.eventually("the hook's note", func() bool { return len(f.notes()) > 0 })
	f.check(writer.Close())
	if result, err := ended(); err != nil || result.ExitCode != 7 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestTheEnvironment(t *testing.T) {
	f := newFixture(t)
	t.Setenv("MUSTER_DATA", "/private")
	t.Setenv("PATH", "/stand-ins:"+os.Getenv("PATH"))
	t.Setenv("HOME", "")
	defer syscall.Umask(syscall.Umask(0o077))
	f.request.Hook = domain.Hook{Kind: domain.StorageAttached, Storage: "data/3"}
	f.request.APIAddresses = []string{"10.0.0.1:17070", "10.0.0.2:17070"}
	f.request.Environment = domain.HookEnvironment{ModelName: "prod", Model: "uuid", Machine: "4", Proxies: map[string]string{"JUJU_CHARM_HTTP_PROXY": "http://proxy"}}
	f.run(`{ env; echo "umask=$(umask)"; echo "dir=$(pwd -P)"; echo "input=$(cat)"; test -e /dev/fd/3 || echo "fd3=closed"; } >env`, 0)
	got := f.read("env")
	for _, want := range []string{
		"JUJU_HOOK_NAME=data-storage-attached", "JUJU_DISPATCH_PATH=hooks/data-storage-attached", "JUJU_UNIT_NAME=web/0",
		"JUJU_STORAGE_ID=data/3", "JUJU_STORAGE_LOCATION=/srv/data/3", "JUJU_STORAGE_KIND=filesystem",
		"JUJU_MODEL_NAME=prod", "JUJU_MODEL_UUID=uuid", "JUJU_MACHINE_ID=4", "JUJU_AVAILABILITY_ZONE=", "JUJU_PRINCIPAL_UNIT=",
		"JUJU_API_ADDRESSES=10.0.0.1:17070 10.0.0.2:17070", "JUJU_CHARM_HTTP_PROXY=http://proxy", "JUJU_CHARM_NO_PROXY=",
		"CHARM_DIR=" + f.request.CharmDir, "dir=" + f.request.CharmDir, "LANG=C.UTF-8", "umask=0022", "input=", "fd3=closed",
	} {
		if !slices.Contains(strings.Split(got, "\n"), want) {
			t.Errorf("the hook lacks %s", want)
		}
	}
	if strings.Contains(got, "MUSTER_DATA") || strings.Contains(got, "GOMAXPROCS") || !strings.Contains(got, "HOME=/") || !strings.Contains(got, "PATH="+f.config.Dir+"/tools:/stand-ins:") {
		t.Errorf("the hook had:\n%s", got)
	}
}

func TestAnErrorIsNotShownAboveEarlierOutput(t *testing.T) {
	f := newFixture(t)
	for range 5 {
		if got := f.run(`seq 20000; echo broken >&2; exit 1`, 1).Output; !slices.Equal(got[len(got)-2:], []string{"20000", "broken"}) {
			t.Fatalf("the last lines are %q", got)
		}
	}
}

func TestOutputIsLoggedAndItsEndKept(t *testing.T) {
	f := newFixture(t)
	result := f.run(`echo out; echo err >/dev/stderr; juju-log -l WARNING careful; juju-log -l ERROR $'Traceback\n  KeyError'; printf unfinished; exit 1`, 1)
	if diff := cmp.Diff([]string{"  KeyError", "Traceback", "err", "out", "unfinished"}, slices.Sorted(slices.Values(result.Output))); diff != "" {
		t.Error(diff)
	}
	for _, want := range []string{"DEBUG msg=out module=unit.web/0.install", "WARN msg=err", "WARN msg=careful module=unit.web/0.juju-log"} {
		if !strings.Contains(f.log.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, f.log)
		}
	}
}

func TestAFloodOfOutputIsBounded(t *testing.T) {
	f := newFixture(t)
	result := f.run(`seq 30000; printf '\xff'; yes é | head -n 100000 | tr -d '\n'; echo; echo last`, 0)
	if len(result.Output) != domain.MaxFailureLines || result.Output[len(result.Output)-1] != "last" {
		t.Errorf("kept %q", result.Output)
	}
	for _, line := range result.Output {
		if len(line) > domain.MaxFailureLine || !utf8.ValidString(line) {
			t.Errorf("kept %q", line)
		}
	}
	if log := f.log.String(); strings.Count(log, "\n") != 10001 || !strings.Contains(log, "the rest are not logged") {
		t.Errorf("logged %d lines", strings.Count(log, "\n"))
	}
}

func TestToolsUseTheHooksOwnFiles(t *testing.T) {
	f := newFixture(t)
	result := f.run(`mkdir sub; cd sub
config-get greeting -o greeting
echo 'a: 1' | state-set --file -
state-set --file <(echo 'b: 2')
echo kept | { state-set c=3; cat >input; }
state-set --file absent || echo "exit $?" >&2
yes | state-set --file - || true`, 0)
	if got := f.read("sub/greeting") + f.read("sub/input"); got != "hello\nkept\n" {
		t.Errorf("the files hold %q", got)
	}
	if diff := cmp.Diff(map[string]*string{"a": new("1"), "b": new("2"), "c": new("3")}, result.Changes.State); diff != "" {
		t.Error(diff)
	}
	want := []string{"ERROR open absent: no such file or directory", "exit 1", `ERROR the input "-" is larger than 2 MiB, which is the limit`}
	if diff := cmp.Diff(want, result.Output); diff != "" {
		t.Error(diff)
	}
}

func TestToolsRunConcurrentlyWhileOneWaits(t *testing.T) {
	f := newFixture(t)
	result := f.run(`is-leader &
for n in $(seq 20); do (state-set k$n=v; open-port $n; status-set active $n) & pids+=($!); done
wait "${pids[@]}"`, 0)
	if len(result.Changes.State) != 20 || len(*result.Changes.Ports) != 20 {
		t.Errorf("got %+v", result.Changes)
	}
}

func TestToolsAnswerOnlyTheirOwnHook(t *testing.T) {
	f := newFixture(t)
	f.run(`declare -px JUJU_CONTEXT_ID >id; declare -px JUJU_AGENT_SOCKET_ADDRESS >address`, 0)
	for script, want := range map[string]string{
		". ./id; config-get":              "JUJU_CONTEXT_ID is not that of the running hook",
		". ./id; . ./address; config-get": "its hook has ended",
		`env -i PATH="$PATH" config-get`:  "works only inside a hook",
	} {
		if result := f.run(script, 1); !strings.Contains(fmt.Sprint(result.Output), want) {
			t.Errorf("%s: got %q; want %q", script, result.Output, want)
		}
	}
}

func TestRebooting(t *testing.T) {
	f := newFixture(t)
	if result := f.run("juju-reboot; open-port 80", 0); result.Reboot != hookrun.RebootAfter || result.Changes.Ports == nil {
		t.Errorf("after a hook: %+v", result)
	}
	if result := f.run("juju-reboot; exit 1", 1); result.Reboot != hookrun.NoReboot {
		t.Errorf("after a failure: %+v", result)
	}
	result := f.run("status-set waiting; open-port 80; juju-reboot --now || true; echo >went-on", 137)
	if result.Reboot != hookrun.RebootNow || result.Changes.Ports != nil || result.Changes.Workload == nil || f.read("went-on") != "" {
		t.Errorf("at once: %+v", result)
	}
}

func TestACommandHasTheToolsAndItsOwnOutput(t *testing.T) {
	f := newFixture(t)
	var stdout, stderr strings.Builder
	f.request.Hook, f.request.Stdout, f.request.Stderr = domain.Hook{}, &stdout, &stderr
	f.request.Script = `config-get greeting; echo "[$JUJU_HOOK_NAME]" >&2; exit 4`
	f.run("exit 1", 4)
	if stdout.String() != "hello\n" || stderr.String() != "[]\n" || f.log.String() != "" {
		t.Errorf("printed %q and %q, and logged %q", &stdout, &stderr, f.log)
	}
}

func TestTheToolsAreWrittenOnlyWhenTheyDiffer(t *testing.T) {
	f := newFixture(t)
	program, stray := filepath.Join(f.config.Dir, "muster-hook-tool"), filepath.Join(f.config.Dir, "tools", "of-another-release")
	before, err := os.Stat(program)
	f.check(err)
	f.restart()
	if after, err := os.Stat(program); err != nil || !os.SameFile(before, after) {
		t.Errorf("the program was written again: %v", err)
	}
	f.check(os.Remove(program))
	f.check(os.WriteFile(program, []byte("another release's"), 0o755))
	f.check(os.Symlink(program, stray))
	f.restart()
	f.run("config-get; ! command -v of-another-release", 0)
}

func BenchmarkToolCall(b *testing.B) {
	f := newFixture(b)
	b.ResetTimer()
	f.run(fmt.Sprintf("for ((n = 0; n < %d; n++)); do config-get --format=json >/dev/null; done", b.N), 0)
}

func BenchmarkEmptyHook(b *testing.B) {
	f := newFixture(b)
	for b.Loop() {
		f.run("", 0)
	}
}
