package wait

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

type unitOption func(*musterv1.Unit)

func settled(u *musterv1.Unit)       { u.Settled = true }
func unitDying(u *musterv1.Unit)     { u.Life = musterv1.Life_LIFE_DYING }
func machineFailed(u *musterv1.Unit) { u.MachineFailed = true }
func answered(u *musterv1.Unit)      { u.Failure.Resolved = true }
func retried(u *musterv1.Unit) {
	u.Failure.NextTry = timestamppb.New(u.Failure.At.AsTime().Add(time.Minute))
}
func rerunning(u *musterv1.Unit) { u.Running = &musterv1.RunningHook{Hook: "install"} }
func lost(u *musterv1.Unit) {
	u.Agent = &musterv1.UnitAgentStatus{State: musterv1.UnitAgentState_UNIT_AGENT_STATE_LOST}
}

func failedAt(second int64) unitOption {
	return func(u *musterv1.Unit) {
		u.Failure = &musterv1.HookFailure{Hook: "install", ExitCode: 3, At: timestamppb.New(time.Unix(second, 0)), Output: []string{"output of " + u.Name}}
	}
}

// web has a unit for each list of options.
func web(units ...[]unitOption) []*musterv1.Application {
	application := &musterv1.Application{Name: "web", Life: musterv1.Life_LIFE_ALIVE}
	for number, options := range units {
		unit := &musterv1.Unit{Name: fmt.Sprintf("web/%d", number), Life: musterv1.Life_LIFE_ALIVE, Waiting: "its reason"}
		for _, option := range options {
			option(unit)
		}
		application.Units = append(application.Units, unit)
	}
	return []*musterv1.Application{application}
}

func is(options ...unitOption) []unitOption { return options }

func refreshing(status *musterv1.RefreshStatus, applications []*musterv1.Application) []*musterv1.Application {
	applications[0].Refresh = status
	return applications
}

func TestHowAWaitForUnitsEnds(t *testing.T) {
	var (
		first       = []string{"web/0"}
		config      = Change{Application: "web"}
		cure        = Change{Application: "web", Before: web(is(failedAt(1), retried))}
		refresh     = Change{Application: "web", Refresh: true}
		firstsTurn  = &musterv1.RefreshStatus{Batch: 1, Turn: first, Left: []string{"web/0", "web/1"}}
		stopped     = &musterv1.RefreshStatus{Batch: 1, Left: []string{"web/1"}, Stopped: "web/0 is blocked"}
		removal     = Removal{Units: first}
		whole       = Removal{Applications: []string{"web"}, Units: first}
		emptiedOnly = []*musterv1.Application{{Name: "web", Life: musterv1.Life_LIFE_DYING}}
	)
	for name, test := range map[string]struct {
		verdict Verdict
		want    State
	}{
		"a new unit owes a hook":                    {judgeAdded(first, web(is())), Waiting},
		"a new unit settles beside one in error":    {judgeAdded(first, web(is(settled), is(failedAt(1)))), Reached},
		"a new unit's hook fails":                   {judgeAdded(first, web(is(failedAt(1), retried))), Failed},
		"a new unit's machine needs an operator":    {judgeAdded(first, web(is(machineFailed))), Failed},
		"a new unit is removed":                     {judgeAdded(first, web(is(unitDying))), Failed},
		"a new unit has gone":                       {judgeAdded(first, nil), Failed},
		"a failure has just been resolved":          {judgeResolved(first, web(is(failedAt(1), answered))), Waiting},
		"a resolved hook is running":                {judgeResolved(first, web(is(failedAt(1), rerunning))), Waiting},
		"a resolved hook fails again":               {judgeResolved(first, web(is(failedAt(2)))), Failed},
		"a resolved unit goes":                      {judgeResolved(first, nil), Reached},
		"config passes over a dying unit":           {judgeChange(config, web(is(settled), is(unitDying, failedAt(1)))), Reached},
		"config of an application with no units":    {judgeChange(config, web()), Reached},
		"config of an application that has gone":    {judgeChange(config, nil), Failed},
		"config is not held by a stopped refresh":   {judgeChange(config, refreshing(stopped, web(is(settled), is(settled)))), Reached},
		"an earlier failure gets its next try":      {judgeChange(cure, web(is(failedAt(1), retried))), Waiting},
		"that try fails":                            {judgeChange(cure, web(is(failedAt(2), retried))), Failed},
		"an earlier failure has no next try":        {judgeChange(cure, web(is(failedAt(1)))), Failed},
		"between two batches":                       {judgeChange(refresh, refreshing(&musterv1.RefreshStatus{Batch: 1}, web(is(settled)))), Waiting},
		"a unit in error has yet to get its turn":   {judgeChange(refresh, refreshing(firstsTurn, web(is(), is(failedAt(1))))), Waiting},
		"a unit fails in its turn":                  {judgeChange(refresh, refreshing(firstsTurn, web(is(failedAt(1)), is(settled)))), Failed},
		"a refresh stops":                           {judgeChange(refresh, refreshing(stopped, web(is(settled), is(settled)))), Failed},
		"a refresh ends":                            {judgeChange(refresh, web(is(settled), is(settled))), Reached},
		"a failed hook holds up a removal":          {judgeUnitsRemoved(removal, web(is(unitDying, failedAt(1)))), Failed},
		"unless it is forced":                       {judgeUnitsRemoved(Removal{Units: first, Forced: true}, web(is(unitDying, failedAt(1)))), Waiting},
		"or the agent is down":                      {judgeUnitsRemoved(removal, web(is(unitDying, failedAt(1), lost))), Waiting},
		"a failed machine does not hold it up":      {judgeUnitsRemoved(removal, web(is(unitDying, machineFailed))), Waiting},
		"an application outlasts its units":         {judgeUnitsRemoved(whole, emptiedOnly), Waiting},
		"an application has gone":                   {judgeUnitsRemoved(whole, nil), Reached},
		"another application has taken up its name": {judgeUnitsRemoved(whole, web()), Reached},
	} {
		got := Reached
		if test.verdict.has(Failed) {
			got = Failed
		} else if test.verdict.has(Waiting) {
			got = Waiting
		}
		if got != test.want {
			t.Errorf("%s: %s, want %s: %+v", name, got, test.want, test.verdict)
		}
	}
}

func TestOnlyTheFirstFailedHooksLinesAreShown(t *testing.T) {
	verdict := judgeChange(Change{Application: "web"}, web(is(settled), is(failedAt(1)), is(failedAt(1))))
	if lines := verdict.Evidence; len(lines) != 2 || !strings.Contains(lines[0], `"install"`) || lines[1] != "  output of web/1" {
		t.Errorf("evidence: %q", lines)
	}
	if got, want := verdict.list(Failed), `unit web/1: its reason; unit web/2: hook failed: "install"`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWaitForGivesUpOnlyOnWhatNeedsAnOperator(t *testing.T) {
	var got []bool
	for _, unit := range web(is(), is(failedAt(1), retried), is(failedAt(1), answered), is(failedAt(1)), is(machineFailed))[0].GetUnits() {
		got = append(got, needsOperator(unit) != "")
	}
	if want := []bool{false, false, false, true, true}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
