package suggest_test

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/base/suggest"
)

func TestClosest(t *testing.T) {
	known := []string{"mem", "cores", "tags", "zones", "root-disk", "root-disk-source", "juju-ha-space", "a"}
	for word, want := range map[string]string{
		"mme": "mem", "core": "cores", "zone": "zones", "TAGS": "tags", "root_disk": "root-disk",
		"memory": "mem", "ha-space": "juju-ha-space", "rootdisk": "root-disk",
		"root": "", "banana": "", "b": "", "": "", strings.Repeat("mem", 100): "",
	} {
		if got, ok := suggest.Closest(word, known); got != want || ok != (want != "") {
			t.Errorf("Closest(%q) = %q, %v; want %q", word, got, ok, want)
		}
	}
}

func TestHint(t *testing.T) {
	if got, want := suggest.Hint("stauts", []string{"status"}), `; did you mean "status"?`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := suggest.Hint("status", nil); got != "" {
		t.Errorf("got %q with nothing to suggest", got)
	}
}
