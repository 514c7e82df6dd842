package minihost

import "testing"

func TestRewriteMovesOnlyWholePrivatePaths(t *testing.T) {
	l := layout{data: "/d", root: "/r"}
	for text, want := range map[string]string{
		"cd /var/lib/muster; ls '/var/lib/muster/x'": "cd /d; ls '/d/x'",
		"cat </etc/ssh/key_*.pub /etc/a":             "cat </r/etc/ssh/key_*.pub /r/etc/a",
		"File=-/var/lib/muster/env @/etc/h":          "File=-/d/env @/r/etc/h",
		"ls /var/lib/muster-old":                     "ls /r/var/lib/muster-old",
		"#!/bin/sh":                                  "#!/r/bin/sh",
		"https://host/etc/x ./etc/x /etcetera":       "https://host/etc/x ./etc/x /etcetera",
	} {
		if got := l.rewrite(text); got != want || l.rewrite(got) != want {
			t.Errorf("%q became %q, then %q; want %q", text, got, l.rewrite(got), want)
		}
	}
}

func TestFilesStayInsideTheNode(t *testing.T) {
	l := layout{data: "/d", root: "/r"}
	for path, want := range map[string]string{"/srv/x": "/r/srv/x", "../../x": "/r/x", "/var/lib/muster/../x": "/r/var/lib/x"} {
		if got := l.file(path); got != want {
			t.Errorf("%s is at %s; want %s", path, got, want)
		}
	}
}
