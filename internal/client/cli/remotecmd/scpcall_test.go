package remotecmd

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWhichOfSCPsWordsAreOnMachines(t *testing.T) {
	for line, want := range map[string]string{
		"a 3:":                     "[] [{  a} { 3 }]",
		"me@3/lxd/0:/a:b dir/c:d":  "[] [{me 3/lxd/0 /a:b} {  dir/c:d}]",
		"web/leader:a ./web/0:b":   "[] [{ web/leader a} {  ./web/0:b}]",
		"/x@3:a zone=a:":           "[] [{  /x@3:a} { zone=a }]",
		"-rCi key -oA=b:c a 3: -p": "[[-r] [-C] [-i key] [-o A=b:c] [-p]] [{  a} { 3 }]",
		"-- -a 3:":                 "[] [{  -a} { 3 }]",
		"a 3: -i":                  "scp's option -i needs a value",
		"--proxy a 3:":             "--proxy is not one of scp's options; muster's flags go before the --",
		"3:a":                      "give a source and a destination, as in: muster scp notes.txt 3:/tmp/",
	} {
		call, err := parseSCPArgs(strings.Fields(line))
		got := fmt.Sprint(call.options, call.paths)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q; want %q", line, got, want)
		}
	}
}

func TestTheOperatorsSSHConfigAppliesByAddress(t *testing.T) {
	own, made := filepath.Join(t.TempDir(), "own"), filepath.Join(t.TempDir(), "made")
	if err := os.WriteFile(own, []byte("Compression yes\nHost 192.0.2.*\nProxyJump bastion\nUser other\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	call := scpCall{options: [][]string{{"-F", own}}, logins: map[string]*sshCall{
		"near": {machine: "1", address: "[2001:db8::7]:22", defaultUser: "ubuntu"},
		"far":  {machine: "2", address: "192.0.2.7:2222", defaultUser: "ubuntu"},
	}}
	config, err := call.config()
	if err != nil || os.WriteFile(made, []byte(config), 0o600) != nil {
		t.Fatal("cannot write the config", err)
	}
	for alias, want := range map[string][]string{
		"machine-1": {"hostname 2001:db8::7", "hostkeyalias machine-1", "compression yes"},
		"machine-2": {"hostname 192.0.2.7", "port 2222", "user ubuntu", "proxyjump bastion"},
	} {
		// With -G, ssh connects to nothing.
		settings, err := exec.CommandContext(t.Context(), "ssh", "-G", "-F", made, alias).Output()
		for _, setting := range want {
			if !slices.Contains(strings.Split(string(settings), "\n"), setting) {
				t.Errorf("%s lacks %q (%v) with:\n%s", alias, setting, err, config)
			}
		}
	}
}
