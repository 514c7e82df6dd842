package presence

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/internal/core/domain"
)

func claimBy(run string, folder api.Folder) Claim {
	return Claim{Machine: agent[0], Process: api.AgentProcess{Run: run, Folder: folder}, Address: "host of " + run}
}

func (c Claim) refused() Claim {
	c.Process.Refused = true
	return c
}

func (c Claim) past(silent string) Claim {
	c.Silent = []string{silent}
	return c
}

func (t *term) answer(from domain.MemberID, report Report) Reply {
	t.sequences[from]++
	report.Sequence, report.Whole, report.Detailed = t.sequences[from], t.sequences[from] == 1, true
	return t.table.Answer(from, report, t.now)
}

func (t *term) request(from domain.MemberID, request Claim, want Decision) {
	t.Helper()
	if got := t.answer(from, Report{Requests: []Claim{request}}).Verdicts[0]; got.Decision != want {
		t.Fatalf("%+v: got %+v, want %s", request, got, want)
	}
}

func (t *term) expectSuperseded(on domain.MemberID, want ...string) {
	t.Helper()
	var got []string
	for _, stream := range t.answer(on, Report{}).Superseded {
		got = append(got, stream.Run)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s is to end %v, want %v", on, got, want)
	}
}

func (t *term) expectDuplicate(want string) {
	t.Helper()
	if got := t.table.Snapshot("m", nil, t.now).Duplicates["3"]; got != want {
		t.Fatalf("the duplicate is at %q, want %q", got, want)
	}
}

var (
	original = claimBy("original", api.OriginalFolder)
	copied   = claimBy("copy", api.CopiedFolder)
	// A clone cannot tell that it is one.
	clone = claimBy("clone", api.OriginalFolder)
)

func TestADuplicateIsRefusedAndShownWhileItKeepsTrying(t *testing.T) {
	term := newTerm(t)
	term.request("a", original, Admit)
	term.request("b", clone, Probe)
	term.expectDuplicate("")
	term.request("b", clone.refused(), Refuse)
	term.expectDuplicate("host of clone")
	term.pass(duplicateShownFor)
	term.expectDuplicate("")
	term.expectSuperseded("a")
}

func TestAnAgentThatReconnectsIsNoDuplicateOfItself(t *testing.T) {
	term := newTerm(t)
	term.request("a", original, Admit)
	term.request("b", original, Admit)
	// Either may be the one that the agent has kept.
	term.expectSuperseded("a")
	term.expectSuperseded("b")
}

func TestARebootedAgentTakesOverFromItsSilentStream(t *testing.T) {
	term, rebooted := newTerm(t), claimBy("rebooted", api.OriginalFolder)
	term.request("a", original, Admit)
	term.request("b", rebooted, Probe)
	term.request("b", rebooted.past("original"), Admit)
	term.expectSuperseded("a", "original")
	term.answer("a", Report{Down: agent})
	term.expectSuperseded("a")
	term.expect(Attached)
	term.expectDuplicate("")
}

func TestARefusedAgentGetsInOnlyOnceTheMachineIsAbsent(t *testing.T) {
	term := newTerm(t)
	term.request("a", original, Admit)
	term.answer("a", Report{Down: agent})
	term.request("b", clone.refused(), Refuse)
	term.elect()
	term.request("b", clone.refused(), Refuse)
	term.expect(Expected)
	term.pass(reattachGrace)
	term.request("b", clone.refused(), Admit)
	term.expectDuplicate("")
}

func TestACopyWaitsForTheOriginalAndYieldsToIt(t *testing.T) {
	term := newTerm(t)
	term.request("a", original, Admit)
	term.request("b", copied.past("original"), Wait)
	term.answer("a", Report{Down: agent})
	term.request("b", copied, Wait)
	term.pass(hangUpGrace)
	term.request("b", copied, Admit)
	term.request("a", original, Admit)
	term.expectSuperseded("b", "copy")
}

func TestARefusedCopyDoesNotStandInForAMachineThatIsDown(t *testing.T) {
	term := newTerm(t)
	term.request("a", original, Admit)
	term.answer("a", Report{Down: agent})
	term.pass(reattachGrace)
	term.request("b", copied.refused(), Refuse)
	term.expect(Absent)
	term.expectDuplicate("host of copy")

	restarted := copied
	restarted.Process.Run = "restarted"
	term.request("b", restarted, Admit)
	term.expectDuplicate("")
}

func TestAControllersIdentityStaysWithTheNewerRaftLog(t *testing.T) {
	original, copied := original, copied
	original.Controller, copied.Controller = true, true
	term := newTerm(t)
	term.pass(reattachGrace)
	term.request("b", copied, Admit)
	term.request("a", original, Probe)
}

func TestANewLeaderKeepsTheOlderOfTwoStreams(t *testing.T) {
	term, older := newTerm(t), original.Stream()
	older.Age = time.Hour
	term.request("b", clone, Admit)
	term.answer("a", Report{Up: agent, Streams: []Stream{older}})
	term.expectSuperseded("a")
	term.expectSuperseded("b", "clone")
}
