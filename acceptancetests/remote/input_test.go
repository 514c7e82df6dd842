package remote

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

func (r racks) standardInput(t *testing.T) {
	secret := rand.Text()
	for _, where := range []string{"--machine 1", "--unit db/0"} {
		equal(t, r.RunWithInput(t, secret, strings.Fields("exec "+where+" cat")...).Stdout, secret)
	}
	largest := strings.Repeat("\x00\xff\r\n", 1<<18)
	ran := outcomes(t, r.RunWithInput(t, largest, "exec", "--machine", "web", "--format", "json", "sha256sum"))
	for _, id := range []string{"1", "2"} {
		equal(t, ran[id].Results.Stdout, fmt.Sprintf("%x  -\n", sha256.Sum256([]byte(largest))))
	}
	equal(t, r.RunWithInput(t, largest, "exec", "--machine", "1", "true").Code, 0)
	tooLarge := write(t, filepath.Join(t.TempDir(), "input"), largest+"x")
	says(t, r.Shell(t, "muster exec --machine 1 cat < "+tooLarge).Stderr, "over the limit of 1 MiB", "nothing was run")

	for name, c := range map[string]struct{ script, want string }{
		"a pipe":                 {`echo x | muster exec --machine 1 -- cat`, "x\n"},
		"through a wrapper":      {`echo x | timeout 600 muster exec --machine 1 -- cat`, "x\n"},
		"a file":                 {`echo x > f; sh -c 'muster exec --machine 1 cat < f; echo end'`, "x\nend\n"},
		"refused":                {`echo x | muster exec --machine 1 --stdin=false cat`, ""},
		"a function":             {`f() { muster exec --machine 1 "cat > $PWD/x"; }; echo data | f; cat x`, "data\n"},
		"a function, for a unit": {`f() { muster exec --unit db/0 cat; }; echo data | f`, "data\n"},
		"a function, given much": {`f() { muster exec --machine web 'wc -c'; }; head -c 500000 /dev/zero | f | sort`, "1: 500000\n2: 500000\n"},
		"the rest of a file":     {`printf 'head\nbody\n' > f; { read h; muster exec --machine 1 cat; cat; } < f`, "body\nbody\n"},
		// Each command reads all that it can, and yet the loop or the script goes on.
		"a loop over a pipe":        {`printf '1\n2\n' | while read m; do muster exec --machine $m 'cat >/dev/null; hostname'; done`, "web-r1-01\nweb-r2-01\n"},
		"a loop through timeout":    {`printf '1\n2\n' | while read m; do timeout 600 muster exec --machine $m 'cat >/dev/null; hostname'; done`, "web-r1-01\nweb-r2-01\n"},
		"a loop over a file":        {`printf '1\n2\n' > f; while read m; do muster exec --machine $m 'cat >/dev/null; hostname'; done < f`, "web-r1-01\nweb-r2-01\n"},
		"a script from a pipe":      {`printf 'muster exec --machine 1 "cat >/dev/null"\necho end\n' | bash`, "end\n"},
		"shared, but asked for":     {`echo x | { muster exec --machine 1 --stdin cat; cat; echo end; }`, "x\nend\n"},
		"an inherited open pipe":    {`mkfifo p; { muster exec --machine 1 hostname; echo end; } <>p`, "web-r1-01\nend\n"},
		"an inherited endless pipe": {`{ muster exec --machine 1 hostname; head -n 1; } < <(yes)`, "web-r1-01\ny\n"},
		"a read of an endless pipe": {`{ muster exec --machine 1 --wait 200ms 'wc -c' || echo failed; } < <(yes)`, "failed\n"},
		"the rest of a long file": {
			`{ read -n 1 h; muster exec --machine 1 hostname; muster exec --machine 1 --wait 200ms 'wc -c' || echo failed; } < ` + write(t, filepath.Join(t.TempDir(), "long"), "xx"+largest),
			"web-r1-01\nfailed\n",
		},
		"a rolling function": {`f() { muster exec --rolling --machine 1 cat 2>err || grep -c 'cannot pass standard input' err; }; echo x | f`, "1\n"},
		"a slow writer to a function": {
			`f() { muster exec --machine 1 "touch $PWD/begun; cat"; }; { echo x; until [ -e begun ]; do sleep 0.05; done; echo y; } | f`, "x\ny\n",
		},
		"its own open pipe": {`mkfifo p; muster exec --machine 1 hostname <>p; echo end`, "web-r1-01\nend\n"},
		// The writer waits for the command to begin, and the second machine begins only after the first has ended.
		"a slow writer": {
			`{ until [ -e begun ]; do sleep 0.05; done; echo x; } | muster exec --machine web --parallel=1 "touch $PWD/begun; cat"`, "1: x\n2: x\n",
		},
		"a slow writer of too much": {
			`{ until [ -e begun ]; do sleep 0.05; done; yes; } | muster exec --machine 1 "touch $PWD/begun; wc -c" 2>err || grep -c 'over the limit' err`, "1\n",
		},
	} {
		if result := r.Shell(t, "cd "+t.TempDir()+"\n"+c.script); result.Code != 0 || result.Stdout != c.want {
			t.Errorf("%s: want %q from:\n%s", name, c.want, result)
		}
	}

	equal(t, filepath.WalkDir(r.MAASDir(), func(path string, entry fs.DirEntry, _ error) error {
		isRecord := strings.Contains(path, "/replica/") || strings.Contains(strings.TrimPrefix(path, r.MAASDir()), "log")
		if isRecord && entry != nil && entry.Type().IsRegular() && strings.Contains(read(path), secret) {
			t.Errorf("%s holds a command's input", path)
		}
		return nil
	}), nil)
}
