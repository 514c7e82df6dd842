package presencerecorder

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
)

var machine = domain.MachineKey{Model: "model", ID: "1"}

func TestAStoreIsSentOnlyWhatItLacks(t *testing.T) {
	at := time.Unix(1000, 0)
	for name, test := range map[string]struct {
		state         presence.State
		since, stored time.Time
		removed       bool
		want          []presence.Change
	}{
		"never down":        {state: presence.Attached},
		"gone down":         {state: presence.Absent, since: at, want: []presence.Change{{Machine: machine, At: at, Down: true}}},
		"a silent member":   {state: presence.Missing, since: at, want: []presence.Change{{Machine: machine, At: at, Down: true}}},
		"come back":         {state: presence.Attached, since: at, stored: at.Add(-time.Hour), want: []presence.Change{{Machine: machine, At: at}}},
		"stored already":    {state: presence.Absent, since: at, stored: at},
		"after an election": {state: presence.Expected, since: at, stored: at},
		"removed":           {state: presence.Absent, since: at, removed: true},
	} {
		snapshot := presence.Snapshot{Otherwise: test.state, Since: map[domain.MachineID]time.Time{machine.ID: test.since}}
		seen := view{running: machines{machine: !test.removed}, snapshots: map[domain.ModelUUID]presence.Snapshot{machine.Model: snapshot}}
		if got := seen.lackingFrom(lastChanges{machine: test.stored}); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
