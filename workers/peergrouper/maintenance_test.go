package peergrouper

import (
	"strings"
	"testing"
	"time"

	"github.com/juju/clock/testclock"
	"pgregory.net/rapid"

	"github.com/muster-ha/muster/internal/core/domain"
)

func TestALeaderInMaintenanceNeverRestsBesideAnHeir(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range clustersPerCheck {
			w := drawWorld(t, "up", "up", "up", "down", "up resting", "down resting")
			w.Machines[0].Controller.Maintenance = &domain.Maintenance{Left: time.Hour}
			last := settle(t, w)
			heirs := w.countVoters(func(m domain.MemberID) bool { return w.wanted(m) && w.reachable(m) && !w.resting(m) })
			if w.hasMajority() && heirs > 0 && w.resting(w.Leader) {
				t.Fatalf("%s leads on: %s", w.Leader, last.Reason)
			}
			notes := Notes(w.View, last)
			for _, machine := range w.Machines {
				if machine.InMaintenance() && machine.WantsRole() && w.hasMajority() && !machine.Controller.Maintenance.Clear && notes[machine.Key.ID] == "" {
					t.Fatalf("machine %s is not cleared, and nothing says why", machine.Key.ID)
				}
			}
		}
	})
}

func TestWhatHoldsOffAReplacement(t *testing.T) {
	for name, test := range map[string]struct {
		third    string
		noSpares bool
		want     Action
		note     string
	}{
		"nothing":     {"voter down", false, OrderReplacement, "replaced once"},
		"maintenance": {"voter down resting", false, ClearMaintenance, "unreachable"},
		"no spares":   {"voter down", true, Wait, "muster add-machine -m controller ssh:"},
	} {
		w := newWorld("voter", "voter", test.third)
		w.Cluster.Config["ha-replace-after"], w.NoSpares = "10s", test.noSpares
		step := Next(w.View)
		if note := Notes(w.View, step)["2"]; step.Action != test.want || !strings.Contains(note, test.note) {
			t.Errorf("%s: got %+v and the note %q", name, step, note)
		}
	}
}

func TestMaintenanceCancelsAPendingReplacement(t *testing.T) {
	w := newWorld("voter", "voter", "voter down resting", "learner")
	w.Machines[3].Controller.Replaces = "2"
	if step := Next(w.View); step.Action != CancelReplacement || step.Machine != "3" {
		t.Errorf("got %+v", step)
	}
}

func TestMaintenanceIsTimedFromWhenThisLeaderSawIt(t *testing.T) {
	clock := testclock.NewClock(time.Now())
	w := newWorld("voter", "voter", "voter resting")
	maintenance := w.Machines[2].Controller.Maintenance
	// The leader that stamped it was an hour behind.
	*maintenance = domain.Maintenance{Stamp: clock.Now().Add(-time.Hour), Left: 90 * time.Second, Clear: true}
	stopwatch := NewStopwatch(clock)
	after := func(d time.Duration, want Action, spent time.Duration) {
		t.Helper()
		clock.Advance(d)
		w.Spent = stopwatch.read(w.Machines)
		if step := Next(w.View); step.Action != want || w.Spent["2"] != spent {
			t.Fatalf("got %+v with %s spent; want %s with %s", step, w.Spent["2"], want, spent)
		}
	}
	after(0, Wait, 0)
	after(59*time.Second, Wait, 59*time.Second)
	after(time.Second, CountMaintenance, time.Minute)
	maintenance.Stamp, maintenance.Left = clock.Now(), 30*time.Second
	after(0, Wait, 0)
	after(30*time.Second, CountMaintenance, 30*time.Second)
}
