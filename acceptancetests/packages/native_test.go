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
		cp -R Makefile go.mod go.sum README.md CONTRIBUTING.md agent cmd docs internal plugins scripts "$1"
		cp "$2"/muster* "$1/bin"`, clone, filepath.Dir(harness.Binary(t, "muster")))

	t.Run("what is missing is named", func(t *testing.T) {
		foreign := foreignArch()
		for args, want := range map[string]string{
			"dist CC_" + foreign + "=no-such-gcc": "apt install gcc-",
			"dist ARCHES=vax":                     `unknown architecture "vax"`,
			"uninstall PREFIX=here":               "PREFIX must be an absolute path",
		} {
			wantIn(t, shell(t, clone, "! make -o build -o describe "+args+" 2>&1"), want)
		}
	})

	shell(t, clone, `make -o build dist install ARCHES=$1 GZIP_LEVEL=1 PREFIX=/opt/tools DESTDIR="$2/staged here"
		mv dist "$2"
		mkdir "$2/kept"
		cp -R Makefile scripts "$2/kept"`, runtime.GOARCH, root)
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	archive, deb := unpack(t, filepath.Join(root, "dist"), runtime.GOARCH, root)
	// Moving it shows that nothing remembers DESTDIR or PREFIX.
	installed := filepath.Join(root, "moved")
	shell(t, root, `mv "staged here/opt/tools" moved && test -z "$(find "staged here" ! -type d)"`)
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
		left := shell(t, root, `touch moved/lib/muster/muster-provider-theirs
			make -s -C kept uninstall PREFIX="$PWD/moved" >&2
			find moved ! -type d`)
		if left != "moved/lib/muster/muster-provider-theirs\n" {
			t.Errorf("these are left:\n%s", left)
		}
	})
}

// runDemo runs the README's commands through a link to an installation's muster.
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
		%s
		muster destroy-controller demo --no-prompt`, demo[1])).Stdout
	if strings.Count(shown, " started ") != 5 || strings.Count(shown, "has-vote") != 3 {
		t.Errorf("the demo showed:\n%s", shown)
	}
}
