package roller

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/controller/execrelay"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file decides the steps that run a shell command.

// checkInterval is the pause before a check that has failed is run again.
const checkInterval = 2 * time.Second

func (d decision) runsCommand() bool {
	step := d.progress.Step
	return step == domain.StepBefore || step == domain.StepCheck || step == domain.StepAct && d.Kind == domain.ExecOperation
}

// run has the task's present command sent until there is a result, and then passes that on. The id comes from what
// is stored, so a new leader sends the same one, and is told of the first run. A reason never quotes a command
// or its output, since read-only users see it.
func (d decision) run(command Command, what string, then func(decision) Step) Step {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", d.Rolling.Seed, d.task.ID, d.progress.Serial))
	command.ID, command.Machine, command.Timeout = hex.EncodeToString(digest[:]), d.machine.Key, cmp.Or(command.Timeout, d.Rolling.Timeout)
	command.On.Claim = d.machine.Claim
	result, ended := d.Results[command.Job()]
	if !ended && d.mustStop() {
		command.Interrupt = true
		result, ended = d.Results[command.Job()]
	}
	if !ended {
		if !d.progress.Retrying {
			d.progress.Waiting = "running " + what
		}
		return Step{Change: d.save().Change, Run: &command}
	}
	result.Step, result.Unit = d.progress.Step, command.Unit
	d.output, d.progress.Serial = &result, d.progress.Serial+1
	if d.mustStop() && !result.Succeeded() {
		return d.stop()
	}
	return then(d)
}

// verdict says how the command that has just ended went wrong.
func (d decision) verdict(what string) string {
	if code := d.output.ExitCode; code != nil {
		return fmt.Sprintf("%s exited with %d", what, *code)
	}
	return what + " " + d.output.Message
}

func (d decision) nextInBefore() Step {
	const what = "the --before command"
	// It runs only in the boot on record. Otherwise the report of an earlier reboot would pass for the one that is to follow it.
	return d.run(Command{Script: d.Scripts.Before, On: execrelay.System{Boot: d.machine.Boot()}}, what, func(d decision) Step {
		if !d.output.Succeeded() {
			return d.fail("%s", d.verdict(what))
		}
		return d.afterBefore()
	})
}

func (d decision) nextInExec() Step {
	if d.progress.Done >= len(d.task.Contexts) {
		return d.enter(domain.StepRecover)
	}
	unit, what := d.task.Contexts[d.progress.Done], "the command"
	if unit != "" {
		what += " for " + string(unit)
		if !slices.ContainsFunc(d.machine.Units, func(c domain.UnitContext) bool { return c.Unit.Key.Name == unit }) {
			d.progress.Done, d.progress.Serial = d.progress.Done+1, d.progress.Serial+1
			d.output = &domain.CommandOutput{Step: domain.StepAct, Unit: unit, Message: "has no result: the unit has been removed"}
			return d.save()
		}
	}
	return d.run(Command{Script: d.Scripts.Command, Unit: unit, Timeout: d.Rolling.CommandTimeout}, what, func(d decision) Step {
		if !d.output.Succeeded() {
			return d.fail("%s", d.verdict(what))
		}
		d.progress.Done++
		return d.save()
	})
}

// nextInCheck tries the check again for a while, since a service may listen only some time after its unit is active.
func (d decision) nextInCheck() Step {
	const what = "the --check command"
	if d.progress.Retrying && d.timers.Unchanged < checkInterval && !d.mustStop() {
		return Step{}
	}
	return d.run(Command{Script: d.Scripts.Check}, what, func(d decision) Step {
		switch {
		case d.output.Succeeded():
			return d.end(domain.TaskCompleted, "")
		case d.timers.InStep >= d.Rolling.CheckTimeout:
			return d.fail("%s", d.verdict(what))
		}
		d.progress.Retrying = true
		return d.wait("%s; trying it again for up to %s", d.verdict(what), d.Rolling.CheckTimeout)
	})
}
