package presence

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
)

func (t *term) expectSince(want time.Time) {
	t.Helper()
	if got := t.table.Snapshot("m", nil, t.now).Since["3"]; !got.Equal(want) {
		t.Fatalf("since %v, want %v", got, want)
	}
}

// elect replaces the table with a new leader's, which has what this one found.
func (t *term) elect() {
	changes := t.table.TakeChanges()
	t.table, t.sequences = NewTable(t.now), map[domain.MemberID]uint64{}
	t.table.Expect(agent)
	t.table.Load(changes)
}

func TestSinceMovesWithEachOutageAndWithNoElection(t *testing.T) {
	term := newTerm(t)
	term.report("a", Report{Up: agent})
	term.report("a", Report{Down: agent})
	term.report("a", Report{Up: agent})
	term.expectSince(time.Time{})

	term.report("a", Report{Down: agent})
	down := term.now.Add(hangUpGrace)
	term.pass(2 * hangUpGrace)
	term.expectSince(down)
	term.elect()
	term.expectSince(down)

	term.pass(time.Second)
	back := term.now
	term.report("b", Report{Up: agent})
	term.pass(time.Second)
	term.expectSince(back)
	term.elect()
	term.expect(Expected)
	term.report("a", Report{Up: agent})
	term.expectSince(back)
}

func TestSinceMovesOnThoughTheLastLeadersClockWasAhead(t *testing.T) {
	term := newTerm(t)
	ahead := term.now.Add(time.Hour)
	term.table.Expect(agent)
	term.table.Load([]Change{{Machine: agent[0], At: ahead, Down: true}})
	term.report("a", Report{Up: agent})
	term.expectSince(ahead.Add(time.Microsecond))
}

func TestAnAgentThatWasDownStaysDownUnderANewLeader(t *testing.T) {
	term := newTerm(t)
	term.report("a", Report{Up: agent})
	term.report("a", Report{Down: agent})
	term.pass(hangUpGrace)
	term.expect(Absent)
	term.elect()
	// It may have come back, to a controller that has yet to report.
	term.expect(Missing)
	term.pass(hangUpGrace)
	term.expect(Absent)
	term.report("a", Report{Up: agent})
	term.expect(Attached)
}

func TestASilentControllerIsAbsentOnlyOnceItHasLostItsRole(t *testing.T) {
	for name, stream := range map[string]domain.MemberID{"its own": "dead", "another's": "a"} {
		t.Run("with a stream that is "+name, func(t *testing.T) {
			term := newTerm(t)
			term.report(stream, Report{Up: agent})
			delete(term.sequences, "dead")
			term.pass(SilentAfter)
			term.table.SetControllers(map[domain.MachineKey]bool{agent[0]: true}, term.now)
			term.expect(Attached)
			term.pass(sourceTimeout)
			if stream == "a" {
				term.report(stream, Report{Down: agent})
			}
			term.expect(Missing)
			down := term.now

			term.pass(time.Second)
			term.table.SetControllers(nil, term.now)
			term.expect(Absent)
			term.pass(2 * reattachGrace)
			term.expectSince(down)
		})
	}
}

func TestAControllerThatAnswersAgainIsDownUntilItsAgentAttaches(t *testing.T) {
	term := newTerm(t)
	term.table.SetControllers(map[domain.MachineKey]bool{agent[0]: true}, term.now)
	term.expect(Missing)
	term.table.SetControllers(map[domain.MachineKey]bool{agent[0]: false}, term.now)
	term.expect(Missing)
	term.report("a", Report{Up: agent})
	term.table.SetControllers(nil, term.now)
	term.report("a", Report{Down: agent})
	term.expect(Expected)
}

func TestANewGenerationWaitsForAllButTheFormerControllers(t *testing.T) {
	term := newTerm(t)
	term.table.BeginGeneration(agent, agent)
	term.expect(Absent)

	term = newTerm(t)
	term.table.BeginGeneration(agent, nil)
	term.pass(reattachGrace - time.Second)
	term.expect(Missing)
	term.report("a", Report{Up: agent})
	term.expect(Attached)
	term.expectSince(term.now)
}

func TestAReplyToAReleasedControllerIsABoolean(t *testing.T) {
	term := newTerm(t)
	encoded, err := json.Marshal(term.table.Answer("a", Report{Whole: true, Up: agent}, term.now))
	var reply Reply
	if err != nil || string(encoded) != "true" || json.Unmarshal(encoded, &reply) != nil || !reply.Taken {
		t.Errorf("got %s, read as %+v: %v", encoded, reply, err)
	}
}
