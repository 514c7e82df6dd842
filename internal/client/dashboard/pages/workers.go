package pages

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/juju/worker/v4/dependency"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/dashboard/diagram"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
	"github.com/muster-ha/muster/internal/core/domain"
)

const allParameter = "all"

type workersView struct {
	Machine link
	Missing *message
	Graph   graph
	Rows    []workerRow
	// Others shows or hides the workers of the roles that the machine does not have.
	Others link
}

type workerRow struct {
	Name, Inputs, Report, Failure string
	State                         badge
	Starts                        int
}

// roleFlags are the workers that stop all that depends on them, unless the machine has their role.
var roleFlags = []string{"is-controller", "is-leader"}

func (v *view) workers(m Model, machine *musterv1.Machine) workersView {
	result := workersView{Machine: m.machine(machine.GetId())}
	if state := machine.GetAgent().GetState(); state != musterv1.AgentState_AGENT_STATE_STARTED {
		result.Missing = &message{Title: "The agent is " + describe.Agent(machine), Text: "Its workers appear here when it is running."}
		return result
	}
	report := live.Ask(v.Viewer, live.Workers(m.Name, domain.MachineID(machine.GetId())))
	result.Missing = missing("the agent's workers", report)
	all, others := v.parameter(allParameter) != "", otherRoles(report.Value)
	if len(others) > 0 {
		result.Others = link{Text: "Show the " + count(len(others), "worker") + " of other roles", URL: v.with(allParameter, "1")}
		if all {
			result.Others = link{Text: "Hide the workers of other roles", URL: v.with(allParameter, "")}
		}
	}
	var boxes []box
	var edges []diagram.Edge
	for _, name := range slices.Sorted(maps.Keys(report.Value)) {
		if others[name] && !all {
			continue
		}
		worker := report.Value[name]
		boxes = append(boxes, box{link: link{Text: name}, State: workerBadge(worker)})
		for _, input := range worker.Inputs {
			edges = append(edges, diagram.Edge{From: input, To: name})
		}
		result.Rows = append(result.Rows, workerRow{
			Name: name, State: workerBadge(worker), Starts: worker.Starts, Inputs: strings.Join(worker.Inputs, ", "), Report: asYAML(string(worker.Report)),
			Failure: when(worker.Failures > 0, count(worker.Failures, "failure")+"; the last, at "+worker.LastFailed+" UTC: "+worker.LastError),
		})
	}
	slices.SortStableFunc(result.Rows, func(a, b workerRow) int { return cmp.Compare(b.Failure, a.Failure) })
	result.Graph = layOut("The agent's workers; each arrow leads to one that depends on the other", boxes,
		lists.Map(diagram.Reduce(edges), func(edge diagram.Edge) arrow { return arrow{From: edge.From, To: edge.To} }))
	return result
}

func lacksInput(worker live.Worker) bool {
	return strings.Contains(worker.Error, dependency.ErrMissing.Error())
}

// otherRoles returns the workers that depend on a role, and have never run here.
func otherRoles(workers map[string]live.Worker) map[string]bool {
	others := map[string]bool{}
	// An engine's graph has no cycle, and so no path longer than this.
	for range len(workers) {
		for name, worker := range workers {
			if worker.Starts == 0 && lacksInput(worker) && slices.ContainsFunc(worker.Inputs, func(input string) bool { return others[input] || slices.Contains(roleFlags, input) }) {
				others[name] = true
			}
		}
	}
	return others
}

func workerBadge(worker live.Worker) badge {
	switch state := string(worker.State); {
	case worker.State == "started":
		return badge{good, state}
	case worker.State != "stopped":
		return badge{busy, state}
	case worker.Error == "" || lacksInput(worker):
		return badge{idle, state}
	default:
		return badge{bad, "failed"}
	}
}
