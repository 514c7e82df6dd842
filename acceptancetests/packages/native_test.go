package packages

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func TestEachInstallationRunsTheDemoWithoutTheCheckout(t *testing.T) {
	root := t.TempDir()
	clone := filepath.Join(root, "clone")
	// "make -o build" takes the programs under test as built already.
	shell(t, "../..", `mkdir "$1" "$1/bin"
		cp -R Makefile go.mod go.sum README.md CHANGELOG.md CONTRIBUTING.md LICENSE agent cmd docs internal plugins scripts "$1"
		cp "$2"/muster* "$1/bin"`, clone, filepath.Dir(harness.Binary(t, "muster")))

	t.Run("what is missing is named", func(t *testing.T) {
		foreign := foreignArch()
		for args, want := range map[string]string{
			"dist CC_" + foreign + "=no-such-gcc": "apt install gcc-",
			"dist ARCHES=vax":                     `unknown architecture "vax"`,
			"build VERSION=1.2":                   `bad VERSION "1.2"`,
			"build VERSION=v1.2.3":                `bad VERSION "v1.2.3"`,
			"uninstall PREFIX=here":               "PREFIX must be an absolute path",
		} {
			wantIn(t, shell(t, clone, "! make -o build -o describe "+args+" 2>&1"), want)
		}
	})

	shell(t, clone, `make -o build dist install ARCHES=$1 GZIP_LEVEL=1 PREFIX=/opt/tools DESTDIR="$2/today's stage"
		mv dist "$2"
		mkdir "$2/kept"
		cp -R Makefile scripts "$2/kept"`, runtime.GOARCH, root)
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	archive, deb := unpack(t, filepath.Join(root, "dist"), runtime.GOARCH, root)
	// Moving it shows that nothing remembers DESTDIR or PREFIX.
	installed := filepath.Join(root, "moved")
	shell(t, root, `mv "today's stage/opt/tools" moved && test -z "$(find "today's stage" ! -type d)"`)
	checkShare(t, installed)

	t.Run("the demo", func(t *testing.T) {
		for name, prefix := range map[string]string{"archive": archive, "deb": deb, "make install": installed} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				runDemo(t, prefix)
			})
		}
	})
	t.Run("uninstall leaves only what is not muster's", func(t *testing.T) {
		const theirs = "bin/musterd lib/muster/muster-provider-theirs share/doc/muster/notes.md share/man/man1/muster-provider-theirs.1.gz"
		left := shell(t, installed, `ln -sfn "$2/bin/musterd" bin/musterd
			touch $1
			make -s -C ../kept uninstall PREFIX="$PWD" >&2
			find * ! -type d | sort`, theirs, archive)
		if strings.Join(strings.Fields(left), " ") != theirs {
			t.Errorf("these are left:\n%s", left)
		}
	})
}

// runDemo runs the README's commands through a link to an installation's muster, on its own examples.
func runDemo(t *testing.T, prefix string) {
	readme, err := os.ReadFile(filepath.Join(prefix, "share/doc/muster/README.md"))
	if err != nil {
		t.Fatal(err)
	}
	demo := regexp.MustCompile("(?s)```sh\n(muster bootstrap local demo\n.*?)```").FindSubmatch(readme)
	if demo == nil {
		t.Fatal("the README has no demo")
	}
	s := harness.New(t)
	s.Setenv("INSTALLED", prefix)
	shown := s.MustShell(t, fmt.Sprintf(`mkdir links && ln -s "$INSTALLED/bin/muster" links
		PATH=$PWD/links:/usr/bin:/bin
		cd "$INSTALLED/share/doc/muster"
		%s`, demo[1])).Stdout
	if strings.Count(shown, "has-vote") != 3 {
		t.Errorf("the demo showed:\n%s", shown)
	}
	// A controller that has just lost an election is down for a moment.
	(&harness.Cluster{Sandbox: s, Name: "demo"}).WaitForAgents(t, "started", "0", "1", "2", "3", "4")
	s.MustShell(t, "links/muster destroy-controller demo --no-prompt")
}
