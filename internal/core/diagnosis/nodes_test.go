package diagnosis

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
)

func TestOnlyAPlainNameFromTheCloudGoesIntoACommand(t *testing.T) {
	for name, want := range map[string]string{
		"rack-1.maas": "rack-1.maas", "two words": "NODE", "a;b": "NODE", "$(a)": "NODE", "--all": "NODE", "a\n": "NODE",
		`a" or "muster reboot -m prod 3`: "NODE",
	} {
		e := Evidence{FlaggedNodes: []domain.Node{{Name: name, Quarantine: &domain.Quarantine{}}}}
		if step := e.nodes()[0].NextStep; step != `repair it, then run "muster unquarantine `+want+`"` {
			t.Errorf("the next step for node %q is: %s", name, step)
		}
	}
}
