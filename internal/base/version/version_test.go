package version

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/juju/errors"
)

func TestAProgramCanBeReadWithoutRunningIt(t *testing.T) {
	// Only the real stamps may be in this binary, so the others are put together below.
	got, err := Read("/proc/self/exe")
	if want := (Build{Number, Format}); err != nil || got != want || !Valid(Number) {
		t.Fatalf("got %v, %v; want %v", got, err, want)
	}
}

func TestStampsAreFoundWhereverTheyLie(t *testing.T) {
	path := filepath.Join(t.TempDir(), "musterd")
	stamps := strings.ReplaceAll("@source:1.0.0;@format:3;@release:2.0.0-rc.1;@format:2;", "@", "muster-")
	for padding := 1<<20 - len(stamps) - longestStamp; padding < 1<<20+8; padding += 13 {
		if err := os.WriteFile(path, append(make([]byte, padding), stamps...), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Read(path); err != nil || got != (Build{"2.0.0-rc.1", 3}) {
			t.Fatalf("after %d bytes: got %v, %v", padding, got, err)
		}
	}
	if _, err := Read(os.DevNull); !errors.Is(err, ErrNoStamp) {
		t.Errorf("an empty file gave %v", err)
	}
}

func TestReleasesAreOrderedAsNumbers(t *testing.T) {
	ordered := []string{"nonsense", "0.9.0", "0.10.0-rc.2", "0.10.0-rc.10", "0.10.0", "1.0.0"}
	for i, a := range ordered {
		for j, b := range ordered {
			if Older(a, b) != (i < j) {
				t.Errorf("Older(%q, %q) is %t", a, b, Older(a, b))
			}
		}
	}
	for _, text := range []string{"", "1.2", "v1.2.3", "01.2.3", "1.2.3@x", "1.2.3\n"} {
		if Valid(text) {
			t.Errorf("%q is taken for a version", text)
		}
	}
}
