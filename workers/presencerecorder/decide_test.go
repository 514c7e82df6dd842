package presencerecorder

import (
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/logstore"
	"github.com/muster-ha/muster/internal/presence"
)

var machine = domain.MachineKey{Model: "model", ID: "1"}

func TestOnlyChangesAreRecorded(t *testing.T) {
	for _, test := range []struct {
		state                    presence.State
		wasDown, silent, changes bool
	}{
		{state: presence.Attached},
		{state: presence.Attached, silent: true},
		{state: presence.Attached, wasDown: true, changes: true},
		{state: presence.Expected},
		{state: presence.Expected, wasDown: true},
		{state: presence.Expected, silent: true, changes: true},
		{state: presence.Absent, changes: true},
		{state: presence.Absent, wasDown: true},
	} {
		got := view{
			running: machines{machine: true}, down: machines{machine: test.wasDown}, silent: machines{machine: test.silent},
			rolls: map[domain.ModelUUID]presence.Roll{machine.Model: {Otherwise: test.state}},
		}.changes(time.Time{})
		if (len(got) == 1) != test.changes || test.changes && got[0].Down == test.wasDown {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestANewLeaderBelievesTheLatestRecord(t *testing.T) {
	down := downOnRecord(map[domain.MemberID][]logstore.Change{
		"missed the return": {{Machine: machine, At: time.Unix(1, 0), Down: true}},
		"saw it":            {{Machine: machine, At: time.Unix(2, 0)}},
	})
	if down[machine] {
		t.Error("the machine is on record as down")
	}
}
