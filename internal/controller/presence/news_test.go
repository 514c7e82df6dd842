package presence

import (
	"fmt"
	"slices"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
)

func TestASweepNamesOnlyTheAgentThatChanged(test *testing.T) {
	t := newTerm(test)
	fleet := make([]domain.MachineKey, 10000)
	for i := range fleet {
		fleet[i] = domain.MachineKey{Model: "m", ID: domain.MachineID(fmt.Sprint(i))}
	}
	t.report("a", Report{Up: fleet})
	version := t.table.Sweep(t.now)
	want := func(when string, agents []domain.MachineKey) {
		t.Helper()
		before := version
		version = t.table.Sweep(t.now)
		if got := t.table.ChangedAfter(before); !slices.Equal(got, agents) {
			t.Fatalf("%s: %v have changed; want %v", when, got, agents)
		}
	}
	t.pass(ReportInterval)
	want("idle", nil)
	t.report("a", Report{Down: agent})
	t.pass(ReportInterval)
	want("once it has hung up", agent)
	t.pass(hangUpGrace + longestReturn)
	want("once its grace has ended", agent)
	t.table.Snapshot("m", nil, t.now)
	t.pass(ReportInterval)
	want("after a read", nil)
	t.report("a", Report{Up: agent})
	t.pass(ReportInterval)
	want("once it is back", agent)
}
