package chaos

import (
	"fmt"
	"slices"
	"strings"
)

// hookRun is one run of a hook, as the journal has it. testdata/dispatch writes
// most of the lines, and the test adds those about what it did.
type hookRun struct {
	id, unit, machine, hook string
	// storage is the instance of a storage hook.
	storage string

	// overlapped means that another hook of the machine still had a process.
	overlapped   bool
	workloadRuns bool
	// count and last are what state-get gave, if readState. last is the id of a run.
	readState bool
	count     int
	last      string
	// round and instances are the config and the number of storage instances that a config-changed saw.
	round, instances int
	leaderSetRefused bool
	held, ended      bool

	// saved means that the test saw the run's commit on its agent's disk.
	saved bool
	// agentKilled means that its agent was killed before the machine began another hook.
	agentKilled bool
}

func (r *hookRun) String() string { return fmt.Sprintf("%s of %s (run %s)", r.hook, r.unit, r.id) }

// lead is a yes from is-leader. Its times are seconds since the host booted.
type lead struct {
	unit            string
	asked, answered float64
	// afterRemovalOf names the units that the test had begun to remove.
	afterRemovalOf []string
}

// journal is all that an application's hooks wrote, in order.
type journal struct {
	runs  []*hookRun
	leads []lead
	// leaderCounts are the values that leader-set accepted.
	leaderCounts []int
	// kills counts the kills of each machine's agent.
	kills map[string]int
}

// parseJournal reads lines of the form "SUBJECT EVENT DETAILS". It leaves out a last line that is incomplete.
func parseJournal(text string) (journal, error) {
	j := journal{kills: map[string]int{}}
	byID, latestOn := map[string]*hookRun{}, map[string]*hookRun{}
	var removed []string
	for line := range strings.Lines(text[:strings.LastIndexByte(text, '\n')+1]) {
		subject, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		event, details, _ := strings.Cut(rest, " ")
		var err error
		switch r := byID[subject]; {
		case event == "begin":
			r = &hookRun{id: subject}
			_, err = fmt.Sscan(details, &r.unit, &r.machine, &r.hook, &r.storage)
			j.runs, byID[r.id], latestOn[r.machine] = append(j.runs, r), r, r
		case event == "killed":
			if j.kills[subject]++; latestOn[subject] != nil {
				latestOn[subject].agentKilled = true
			}
		case event == "removed":
			removed = append(removed, subject)
		case r == nil:
			err = fmt.Errorf("run %s never began", subject)
		case event == "leads":
			yes := lead{unit: r.unit, afterRemovalOf: slices.Clone(removed)}
			_, err = fmt.Sscan(details, &yes.asked, &yes.answered)
			j.leads = append(j.leads, yes)
		case event == "leader-set":
			var count int
			_, err = fmt.Sscan(details, &count)
			j.leaderCounts = append(j.leaderCounts, count)
		default:
			err = r.note(event, details)
		}
		if err != nil {
			return j, fmt.Errorf("reading %q: %w", line, err)
		}
	}
	return j, nil
}

func (r *hookRun) note(event, details string) (err error) {
	switch event {
	case "overlap":
		r.overlapped = true
	case "workload":
		r.workloadRuns = true
	case "state":
		r.readState = true
		_, err = fmt.Sscan(details, &r.count, &r.last)
	case "config":
		_, err = fmt.Sscan(details, &r.round, &r.instances)
	case "leader-set-refused":
		r.leaderSetRefused = true
	case "held":
		r.held = true
	case "end":
		r.ended = true
	case "saved":
		r.saved = true
	default:
		err = fmt.Errorf("unknown event %q", event)
	}
	return err
}

func (j journal) runsOf(unit string) []*hookRun {
	return slices.DeleteFunc(slices.Clone(j.runs), func(r *hookRun) bool { return r.unit != unit })
}

// landed reports whether a later hook has seen the run's changes.
func (j journal) landed(r *hookRun) bool {
	return slices.ContainsFunc(j.runs, func(later *hookRun) bool { return later.last == r.id })
}
