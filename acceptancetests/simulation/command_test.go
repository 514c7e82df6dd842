package simulation

import (
	"context"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/execrelay"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// commandKey names a command in the journal on the disk that one attempt deployed.
type commandKey struct {
	claim plugins.Claim
	id    string
}

// commandRun is a command that an agent has been sent.
type commandRun struct {
	// process is the agent's that has its result.
	process int
	sentBy  *term
	ends    time.Time
	result  *musterv1.ExecResult
}

// relay carries one term's commands to the agents. A request or its answer may be lost.
type relay struct{ *term }

func (r relay) Run(
	ctx context.Context, machine domain.MachineKey, on execrelay.System, request *musterv1.TakeErrandResponse, _ time.Duration,
) (*musterv1.AnswerErrandRequest, error) {
	c := r.cluster
	if err := c.giveWay(ctx); err != nil {
		return nil, err
	}
	n := c.nodeSpeakingFor(machine)
	switch {
	case n == nil || n.agent.presence() == presence.Absent:
		return nil, &execrelay.Unanswered{Reason: "the machine is down"}
	case !n.agent.up || !on.Matches(execrelay.System{Claim: n.agent.claim, Boot: n.agent.boot()}) || c.chance(c.faultRate/2):
		return nil, errNoAnswer
	}
	result := r.deliver(n, machine.ID, request.GetCommand())
	if result == nil || c.chance(c.faultRate/2) {
		return nil, errNoAnswer
	}
	return &musterv1.AnswerErrandRequest{Answer: &musterv1.AnswerErrandRequest_Result{Result: result}}, nil
}

// deliver does what workers/execrunner does, which runs each id once. It returns nil while the command runs.
func (r relay) deliver(n *node, machine domain.MachineID, command *musterv1.ShellCommand) *musterv1.ExecResult {
	w, key := r.world, commandKey{n.agent.claim, command.GetId()}
	run := w.rolling.commands[key]
	if run == nil {
		run = &commandRun{process: n.agent.process, sentBy: r.term, ends: time.Now()}
		run.result = &musterv1.ExecResult{Outcome: musterv1.ExecOutcome_EXEC_OUTCOME_NOT_RUN, Message: "interrupted before it began"}
		if w.rolling.commands[key] = run; !command.GetInterrupt() {
			run.result = &musterv1.ExecResult{Outcome: musterv1.ExecOutcome_EXEC_OUTCOME_EXITED}
			if w.goesWrong() {
				run.result.ExitCode = 1
			}
			if !w.rolling.calm && w.chance(30) {
				run.ends = run.ends.Add(w.within(20 * time.Second))
			}
			w.logf("%s runs %q %s, which will exit with %d", n.id, command.GetScript(), command.GetUnit(), run.result.GetExitCode())
			r.cluster.rollingChecks.checkCommand(n, machine, script{command.GetScript(), domain.UnitName(command.GetUnit())}, run.result.GetExitCode() == 0)
		}
	}
	if run.sentBy != r.term {
		w.reached[commandSentAgain]++
	}
	switch running := time.Now().Before(run.ends); {
	case run.process != n.agent.process:
		w.reached[resultLost]++
		return &musterv1.ExecResult{Outcome: musterv1.ExecOutcome_EXEC_OUTCOME_UNKNOWN, Message: "the agent has lost its result"}
	case running && command.GetInterrupt():
		w.reached[commandKilled]++
		run.ends, run.result = time.Now(), &musterv1.ExecResult{Outcome: musterv1.ExecOutcome_EXEC_OUTCOME_INTERRUPTED, Message: "interrupted"}
	case running:
		return nil
	}
	return run.result
}

// nodeSpeakingFor returns the node whose agent is a machine's, or nil.
func (c *cluster) nodeSpeakingFor(machine domain.MachineKey) *node {
	for _, n := range c.nodes {
		if m := c.machineOf(n); m != nil && m.Key == machine {
			return n
		}
	}
	return nil
}

// answering is nodeSpeakingFor, if that agent is up.
func (c *cluster) answering(machine domain.MachineKey) *node {
	if n := c.nodeSpeakingFor(machine); n != nil && n.agent.up {
		return n
	}
	return nil
}
