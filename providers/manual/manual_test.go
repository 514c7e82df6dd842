package manual

import (
	"archive/tar"
	"bytes"
	"crypto/ed25519"
	"fmt"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/plugins"
)

var testMark = plugins.Mark{Cluster: "c", Generation: 2, Claim: "0123456789abcdef0123456789abcdef", Model: "it's\nmine", Machine: "3", Keep: true}

func hostKey(t *testing.T) string {
	t.Helper()
	key, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		t.Fatal(err)
	}
	return " " + string(ssh.MarshalAuthorizedKey(key))
}

func TestPlacementNamesAnEnrolledHost(t *testing.T) {
	key := hostKey(t)
	hosts, err := parseHosts("old@one:22" + key + "\r\nu@one:2222" + key + "u@one" + key + "root@[2001:db8::1]:22" + key + "u@two:23" + key + "u@many:1" + key + "u@many:2" + key)
	if err != nil {
		t.Fatal(err)
	}
	s := site{hosts: hosts, endpoint: "u@two"}
	for name, want := range map[string]string{
		"ONE": "u manual:one", "u@one:2222": "u manual:one:2222", "root@2001:db8::1": "root manual:2001:db8::1",
		"[2001:db8::1]": "root manual:2001:db8::1", "": "u manual:two:23",
		"many": `"many" is not enrolled; ` + enrolHint, "one:9": `"one:9" is not enrolled; ` + enrolHint,
	} {
		h, got := s.place(plugins.Placement{Host: name})
		if got == "" {
			got = fmt.Sprint(h.user, " ", h.id())
		}
		if got != want {
			t.Errorf("%q gave %q, want %q", name, got, want)
		}
	}
}

func TestBadHostLinesAreRefused(t *testing.T) {
	key := hostKey(t)
	for _, line := range []string{"one:22" + key, "u@:22" + key, "u@one:0" + key, "u@one:ssh" + key, "u@one:22", "u@one:22 ssh-ed25519 AAAA"} {
		if _, err := parseHosts("\n" + line); plugins.KindOf(err) != plugins.Invalid || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%q gave %v", line, err)
		}
	}
}

func TestAddressStaysWhileTheHostHasIt(t *testing.T) {
	stored := "record " + encodeRecord(testMark, netip.MustParseAddr("192.0.2.1")) + "\naddress 3: eth1 inet6 2001:db8::2/64 scope global\n"
	const has = "address 2: eth0 inet 192.0.2.1/24 scope global\n"
	for facts, want := range map[string]string{
		has + "connection 2001:db8::9 1 2001:db8::2 22": "eth0 192.0.2.1",
		has + "connection 127.0.0.1 1 127.0.1.1 22":     "eth0 192.0.2.1",
		"connection 2001:db8::9 1 2001:db8::2 22":       "eth1 2001:db8::2",
	} {
		seen, err := parseProbe(host{}, stored+facts)
		if got := fmt.Sprint(seen.device, " ", seen.address); err != nil || got != want || seen.mark != testMark {
			t.Errorf("%q gave %q, %+v, %v; want %q", facts, got, seen.mark, err, want)
		}
	}
}

func TestUnreadableRecordIsNotAFreeHost(t *testing.T) {
	for _, text := range []string{"{", "null", `{"format":2,"claim":"x"}`, `{"format":1}`} {
		if _, err := parseProbe(host{}, "record "+text); plugins.KindOf(err) != plugins.Invalid {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestWhenTheKeyIsForgotten(t *testing.T) {
	h := host{target: target{name: "one", port: defaultPort}}
	states := []probe{
		{host: h, record: "r", mark: testMark, phase: phaseInstalled},
		{host: h, record: "r", mark: testMark, phase: phaseFailed},
		{host: h},
		{host: h, record: "r", mark: plugins.Mark{Claim: "another"}, phase: phaseInstalled},
	}
	for value, want := range map[string]string{
		"":                       "[false false false false]",
		"true":                   "[true false false false]",
		"manual:two":             "[false false false false]",
		"manual:two\nmanual:one": "[true true true false]",
	} {
		f, err := parseKeyRemoval(value)
		var got []bool
		for _, seen := range states {
			got = append(got, f.applies(seen, testMark.Claim))
		}
		if err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q gave %v, %v; want %s", value, got, err, want)
		}
	}
	if _, err := parseKeyRemoval("yes"); plugins.KindOf(err) != plugins.Invalid {
		t.Errorf("yes gave %v", err)
	}
}

func TestQuotedTextStaysText(t *testing.T) {
	const text = "it's $HOME `x` \"y\" \\\n*"
	if got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf %s "+quote(text)).Output(); err != nil || string(got) != text {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFilesStayInTheAgentsFolder(t *testing.T) {
	for _, name := range []string{"../x", "/etc/x", "a/../../x", ".", ""} {
		if err := addFile(tar.NewWriter(new(bytes.Buffer)), plugins.File{Name: name}); err == nil {
			t.Errorf("%q was packed", name)
		}
	}
}
