package status

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

func TestHistoryMergesSnapshotsWithPresenceAndSkipsRepeats(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	snapshots := []store.StatusSnapshot{
		{At: at(2), Provisioning: machine()},
		{At: at(3), Provisioning: machine(started)},
		{At: at(5), Provisioning: machine(started)},
	}
	// Changes come from several controllers, in any order. One is older than the machine's first snapshot.
	changes := []presence.Change{{At: at(6)}, {At: at(4), Down: true}, {At: at(1)}}
	var got []string
	for _, entry := range History("prod", config.ModelSettings{}, snapshots, changes) {
		if agent := entry.GetAgent(); agent != nil {
			got = append(got, fmt.Sprint(agent.GetSince().GetSeconds(), agent.GetState()))
		} else {
			got = append(got, fmt.Sprint(entry.GetInstance().GetSince().GetSeconds(), entry.GetInstance().GetState()))
		}
	}
	want := []string{
		"2 AGENT_STATE_PENDING", "2 INSTANCE_STATE_PENDING", "3 AGENT_STATE_STARTED", "3 INSTANCE_STATE_RUNNING",
		"4 AGENT_STATE_DOWN", "6 AGENT_STATE_STARTED",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestACommandInHistoryNamesTheModel(t *testing.T) {
	held := machine(func(p *domain.Provisioning) { p.Machine.Held = true })
	entries := History("prod", config.ModelSettings{}, []store.StatusSnapshot{{Provisioning: held}}, nil)
	if got := entries[1].GetInstance().GetMessage(); !strings.Contains(got, "muster remove-machine -m prod 4") {
		t.Errorf("got %q", got)
	}
}
