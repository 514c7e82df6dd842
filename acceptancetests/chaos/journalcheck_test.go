package chaos

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// leadPromise is how many seconds a yes from is-leader holds.
const leadPromise = 30

// lifeOfAUnit matches the hooks that took effect, each followed by a space.
var lifeOfAUnit = regexp.MustCompile(`^data-storage-attached install (leader-\S+ )+config-changed ` +
	`((leader-\S+|data-storage-attached|config-changed) )*start ` +
	`((leader-\S+|data-storage-attached|config-changed|update-status) )*` +
	`(data-storage-detaching )+stop remove $`)

// check judges the journal of an application that has been removed.
func (j journal) check(units ...string) error {
	problems := []error{j.checkLeads()}
	dropped := map[string]int{}
	for _, unit := range units {
		runs := j.runsOf(unit)
		var landed []*hookRun
		for i, r := range runs {
			// No hook comes after remove to see its changes.
			if j.landed(r) || i == len(runs)-1 && r.ended {
				landed = append(landed, r)
				continue
			}
			dropped[r.machine]++
			problems = append(problems, checkDropped(r, runs[i+1:]))
		}
		problems = append(problems, checkWhatRunsSaw(runs, landed), checkOrder(unit, landed))
	}
	for machine, count := range dropped {
		if count > j.kills[machine] {
			problems = append(problems, fmt.Errorf("%d hooks of machine %s came to nothing, and its agent was killed %d times", count, machine, j.kills[machine]))
		}
	}
	return errors.Join(problems...)
}

// checkDropped judges a run whose changes no later one saw. A hook that has ended
// may still be dropped, if its agent was killed before it could save the outcome.
func checkDropped(r *hookRun, later []*hookRun) error {
	retried := len(later) > 0 && later[0].hook == r.hook && later[0].storage == r.storage
	switch {
	case r.saved || r.ended && !r.agentKilled:
		return fmt.Errorf("the changes of %s were lost", r)
	case !retried && r.hook != "leader-elected":
		return fmt.Errorf("%s was interrupted, and not tried again", r)
	}
	return nil
}

// checkWhatRunsSaw checks that each of a unit's runs saw the changes of exactly those before it that landed.
func checkWhatRunsSaw(runs, landed []*hookRun) error {
	count, last, instances, round, serving := 0, "-", 1, 0, false
	for _, r := range runs {
		switch {
		case r.overlapped:
			return fmt.Errorf("%s ran beside another hook", r)
		case r.readState && (r.count != count || r.last != last):
			return fmt.Errorf("%s saw count %d from run %s; want %d from run %s", r, r.count, r.last, count, last)
		case r.readState && serving && !r.workloadRuns:
			return fmt.Errorf("the workload had died by %s", r)
		case r.instances != 0 && r.instances != instances:
			return fmt.Errorf("%s saw %d instances of storage; want %d", r, r.instances, instances)
		case r.instances != 0 && r.round < round:
			return fmt.Errorf("%s saw the config go back from round %d to %d", r, round, r.round)
		}
		round, serving = max(round, r.round), serving && r.hook != "stop"
		if !slices.Contains(landed, r) {
			continue
		}
		if !r.ended {
			return fmt.Errorf("%s never ended, and its changes were kept", r)
		}
		count, last, serving = count+1, r.id, serving || r.hook == "start"
		if r.hook == "config-changed" {
			instances++
		}
	}
	return nil
}

func checkOrder(unit string, landed []*hookRun) error {
	var hooks strings.Builder
	storage := map[string][]string{}
	for _, r := range landed {
		hooks.WriteString(r.hook + " ")
		storage[r.hook] = append(storage[r.hook], r.storage)
	}
	if !lifeOfAUnit.MatchString(hooks.String()) {
		return fmt.Errorf("the hooks of %s are out of order: %s", unit, &hooks)
	}
	attached, detached := slices.Sorted(slices.Values(storage["data-storage-attached"])), slices.Sorted(slices.Values(storage["data-storage-detaching"]))
	if !slices.Equal(attached, detached) || len(slices.Compact(slices.Clone(attached))) != len(attached) {
		return fmt.Errorf("%s attached %v, and detached %v", unit, attached, detached)
	}
	return nil
}

func (j journal) checkLeads() error {
	for i := 1; i < len(j.leads); i++ {
		// A leader that is being removed resigns, and so ends its promise early.
		before, after := j.leads[i-1], j.leads[i]
		if gap := after.answered - before.asked; after.unit != before.unit && gap < leadPromise && !slices.Contains(after.afterRemovalOf, before.unit) {
			return fmt.Errorf("%s led %.2f s after %s did", after.unit, gap, before.unit)
		}
	}
	for i := 1; i < len(j.leaderCounts); i++ {
		if j.leaderCounts[i] <= j.leaderCounts[i-1] {
			return fmt.Errorf("a leader did not see what was set before it: the counts are %v", j.leaderCounts)
		}
	}
	return nil
}

func TestTheJournalCheckerFindsEachKindOfFault(t *testing.T) {
	const good = `a begin u/0 0 data-storage-attached data/0;a state 0 -;a end
b begin u/0 0 install -;b state 1 a;0 killed
c begin u/0 0 install -;c state 1 a;c end
d begin u/0 0 leader-elected -;d state 2 c;d leads 10 11;d leader-set 1;d end
e begin u/0 0 config-changed -;e state 3 d;e config 0 1;e leader-set 2;e end
f begin u/0 0 data-storage-attached data/1;f state 4 e;f end
g begin u/0 0 start -;g state 5 f;g end
h begin u/0 0 config-changed -;h workload;h state 6 g;h config 1 2;h end
z begin u/1 1 leader-elected -;z leads 41 42
i begin u/0 0 data-storage-detaching data/0;i workload;i state 7 h;i end
j begin u/0 0 data-storage-detaching data/1;j workload;j state 8 i;j end
k begin u/0 0 stop -;k workload;k state 9 j;k end
l begin u/0 0 remove -;l state 10 k;l end
`
	for _, test := range []struct{ from, to, want string }{
		{"", "", ""},
		{"0 killed", "b end;0 killed", ""},
		{"z leads 41 42", "u/0 removed;z leads 12 13", ""},
		{"0 killed", "b end", "were lost"},
		{"0 killed", "b end;b saved;0 killed", "were lost"},
		{"0 killed", "1 killed", "came to nothing"},
		{"c state 1 a", "c state 2 b", "its changes were kept"},
		{"c state 1 a", "c overlap;c state 1 a", "beside another"},
		{"b begin u/0 0 install", "b begin u/0 0 start", "not tried again"},
		{"h state 6 g", "h state 7 g", "saw count 7"},
		{"h config 1 2", "h config 1 3", "saw 3 instances"},
		{"e config 0 1", "e config 2 1", "config go back"},
		{"j workload;", "", "workload had died"},
		{"0 stop", "0 update-status", "out of order"},
		{"attached data/1", "attached data/0", "and detached"},
		{"z leads 41 42", "z leads 38 39", "u/1 led 29.00 s after u/0"},
		{"e leader-set 2", "e leader-set 1", "did not see what was set"},
	} {
		j, err := parseJournal(strings.ReplaceAll(strings.Replace(good, test.from, test.to, 1), ";", "\n"))
		if err != nil {
			t.Fatal(err)
		}
		if err = j.check("u/0"); (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("with %q for %q: got %v, want %q", test.to, test.from, err, test.want)
		}
	}
}
