package presence

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

var agent = []domain.MachineKey{{Model: "m", ID: "3"}}

// term is a table with its clock, whose controllers keep reporting.
type term struct {
	*testing.T
	table     *Table
	now       time.Time
	sequences map[domain.MemberID]uint64
}

func newTerm(t *testing.T) *term {
	now := time.Unix(1000, 0)
	return &term{T: t, table: NewTable(now), now: now, sequences: map[domain.MemberID]uint64{}}
}

func (t *term) report(from domain.MemberID, report Report) {
	t.Helper()
	t.sequences[from]++
	report.Sequence, report.Whole = t.sequences[from], t.sequences[from] == 1
	if !t.table.Apply(from, report, t.now) {
		t.Fatalf("report %d of %s was not taken", report.Sequence, from)
	}
}

func (t *term) pass(duration time.Duration) {
	for range duration / ReportInterval {
		t.now = t.now.Add(ReportInterval)
		for member := range t.sequences {
			t.report(member, Report{})
		}
		t.table.Prune(t.now, agent...)
	}
}

func (t *term) expect(want State) {
	t.Helper()
	for _, ids := range [][]domain.MachineID{nil, {"3"}} {
		if got := t.table.Snapshot("m", ids, t.now).Of("3"); got != want {
			t.Fatalf("asked about %v: got %s, want %s", ids, got, want)
		}
	}
}

func TestANewLeaderShowsNobodyDownUntilAgentsHaveHadTime(t *testing.T) {
	term := newTerm(t)
	term.pass(reattachGrace - time.Second)
	term.expect(Expected)
	term.pass(2 * time.Second)
	term.expect(Absent)
}

func TestAnAgentThatHangsUpIsSoonAbsentEvenEarlyInATerm(t *testing.T) {
	term := newTerm(t)
	term.report("a", Report{Up: agent})
	term.expect(Attached)
	term.report("a", Report{Down: agent})
	term.expect(Expected)
	term.pass(hangUpGrace)
	term.expect(Absent)
}

func TestAnAgentThatMovesStaysAttachedWhicheverReportComesFirst(t *testing.T) {
	term := newTerm(t)
	term.report("a", Report{Up: agent})
	term.report("b", Report{Up: agent})
	term.report("a", Report{Down: agent})
	term.pass(2 * reattachGrace)
	term.expect(Attached)
}

func TestTheAgentsOfADeadControllerGetTimeToMove(t *testing.T) {
	term := newTerm(t)
	term.report("a", Report{Up: agent})
	term.report("b", Report{})
	term.pass(2 * reattachGrace)
	delete(term.sequences, "a")
	term.pass(reattachGrace)
	term.expect(Expected)
	term.pass(sourceTimeout + 2*time.Second)
	term.expect(Absent)
}

func TestAChangeToWhatTheTableHasNotSeenAsksForTheWhole(t *testing.T) {
	term := newTerm(t)
	term.report("a", Report{})
	for name, report := range map[string]Report{"after a gap": {Sequence: 3}, "of a new run": {Run: "other", Sequence: 2}} {
		if term.table.Apply("a", report, term.now) {
			t.Errorf("a change %s was taken", name)
		}
	}
}

func TestAFleetThatHangsUpTogetherGetsTimeToReturnInTurn(t *testing.T) {
	term, fleet := newTerm(t), slices.Clone(agent)
	for number := range 2999 {
		fleet = append(fleet, domain.MachineKey{Model: "other", ID: domain.MachineID(fmt.Sprint(number))})
	}
	term.report("a", Report{Up: fleet})
	term.report("a", Report{Down: fleet[1:]})
	term.report("a", Report{Down: agent})
	term.pass(ReturnWindow(len(fleet)))
	term.expect(Expected)
	term.pass(hangUpGrace)
	term.expect(Absent)
}
