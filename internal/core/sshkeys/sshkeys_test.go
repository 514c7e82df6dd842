package sshkeys_test

import (
	"bytes"
	"crypto/ed25519"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"pgregory.net/rapid"

	"github.com/muster-ha/muster/internal/core/sshkeys"
)

func line(seed byte, comment string) string {
	public, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize)).Public())
	return strings.TrimSpace(strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public))) + " " + comment)
}

func TestReadTakesFilesAsPeopleWriteThem(t *testing.T) {
	want := []string{line(1, "zoë's laptop"), `from="10.0.0.0/8" ` + line(2, "")}
	plain := strings.Join(want, "\n")
	for _, text := range []string{plain, "\ufeff" + plain + "\n", strings.ReplaceAll(plain, "\n", "\r\n") + "\r\n", "# keys\n\n  " + plain + " \t\n\n"} {
		if keys, err := sshkeys.Read(text); err != nil || !slices.Equal(sshkeys.Lines(keys), want) {
			t.Errorf("%q: got %v, %v", text, keys, err)
		}
	}
	for text, want := range map[string]string{
		"# none\n":                "no key",
		plain + "\nsecret":        "line 3 is not",
		plain[:40]:                "line 1 is not",
		line(1, "\xff"):           "line 1 is not",
		"-----A PRIVATE KEY-----": "private key",
	} {
		if _, err := sshkeys.Read(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v; want %q", text, err, want)
		}
	}
}

func TestEdit(t *testing.T) {
	keys := sshkeys.List(strings.Join([]string{line(1, "one"), line(1, "alias"), line(2, "shared"), line(3, "shared"), line(4, "")}, "\n"))
	after, changes, err := sshkeys.Edit(keys, sshkeys.List(line(4, "renamed")+"\n"+line(5, "new")), []string{"alias", keys[2].Fingerprint})
	if want := []string{line(3, "shared"), line(4, ""), line(5, "new")}; err != nil || !slices.Equal(sshkeys.Lines(after), want) {
		t.Errorf("got %v, %v", after, err)
	}
	if got := [3]int{len(changes.Added), len(changes.Removed), len(changes.Present)}; got != [3]int{1, 3, 1} {
		t.Errorf("got %+v", changes)
	}
	for name, want := range map[string]string{"shared": "2 keys have", "": "no key", "on": "no key"} {
		if _, _, err := sshkeys.Edit(keys, nil, []string{name}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("removing %q: got %v; want %q", name, err, want)
		}
	}
}

func TestMergeChangesOnlyMustersLines(t *testing.T) {
	own := []string{line(1, "a"), line(2, ""), "no-pty " + line(3, "c")}
	theirs := []string{line(1, "a"), line(4, "Juju:juju-system-key") + "\r", "", "garbage \xff", "# " + sshkeys.Mark(own[1])}
	var marked []string
	for _, key := range own {
		marked = append(marked, sshkeys.Mark(key))
	}
	split := func(file string) (musters, others []string) {
		for text := range strings.Lines(file) {
			if text = strings.TrimSuffix(text, "\n"); slices.Contains(marked, text) {
				musters = append(musters, strings.TrimSuffix(text, " muster:managed"))
			} else {
				others = append(others, text)
			}
		}
		return slices.Sorted(slices.Values(musters)), others
	}
	rapid.Check(t, func(t *rapid.T) {
		file := strings.Join(rapid.SliceOf(rapid.SampledFrom(slices.Concat(marked, theirs))).Draw(t, "lines"), "\n")
		wanted := rapid.SliceOf(rapid.SampledFrom(own)).Draw(t, "wanted")
		merged := sshkeys.Merge(file, wanted)
		_, before := split(file)
		musters, after := split(merged)
		if !slices.Equal(before, after) || !slices.Equal(musters, slices.Compact(slices.Sorted(slices.Values(wanted)))) {
			t.Fatalf("got %q", merged)
		}
		if again := sshkeys.Merge(merged, wanted); again != merged {
			t.Fatalf("%q became %q", merged, again)
		}
	})
}
