package roller

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// This file decides a power cycle's StepAct, and makes its calls to the cloud.

const (
	// A call that is not done is made again after a quarter of the step's time so far, within these bounds.
	shortestPowerPause, longestPowerPause = time.Second, 30 * time.Second
	// bootReportTime is how long a new leader gives an agent that is attached to report its boot.
	bootReportTime = 5 * time.Second
	// powerCallFactor allows for a slow BMC. It multiplies the model's provider-call-timeout.
	powerCallFactor = 5
)

// Power switches instances off and on, as [clouds.Gate] does.
type Power interface {
	PowerOff(ctx context.Context, of domain.Attempt) (plugins.PowerProgress, error)
	PowerOn(ctx context.Context, of domain.Attempt) (plugins.PowerProgress, error)
	RequestLifetime(ctx context.Context, cloud domain.CloudName) (time.Duration, error)
}

// The exit codes of a PowerCall's result.
const (
	powerDone = iota
	powerRefused
	// After these two the call is made again. One that is in doubt may yet take effect.
	powerNotYet
	powerInDoubt
)

// PowerCall is one call of [Power].
type PowerCall struct {
	Job     JobID
	Machine domain.MachineKey
	On      bool
	// Delayed means that it first waits until the cloud can no longer act on any earlier call.
	Delayed bool
}

const afterLifetime = ", once the cloud's request lifetime has passed: an unanswered request could still switch it off"

// spareBeforePowerCycle ends or holds a task whose machine was to be power-cycled only while down.
func (d decision) spareBeforePowerCycle() (_ Step, decided bool) {
	switch {
	case !d.Rolling.OnlyIfDown || d.progress.Power != domain.PowerSwitchingOff || d.machine.Presence.Down():
		return Step{}, false
	case d.machine.Presence == presence.Attached:
		return d.end(domain.TaskCompleted, "it came back by itself, so its power was not cut"), true
	default:
		return d.wait("waiting to see whether it is still down"), true
	}
}

// mayBeOff reports whether a task may have cut its machine's power, and has yet to restore it.
func (d decision) mayBeOff() bool {
	switching := d.progress.Step == domain.StepAct && d.progress.Power != domain.PowerBooting
	return d.Kind == domain.PowerCycleOperation && (switching || d.progress.CutInDoubt)
}

func (d decision) nextInPowerCycle() Step {
	// An agent of release 0.1.0 has no boot id. Its old stream must end, so that the next proves a boot.
	byStream := d.progress.Boots[d.task.Machine] == ""
	attached := d.machine.Presence == presence.Attached
	switch stage := d.progress.Power; {
	case stage == domain.PowerSwitchingOff:
		return d.nextInSwitchingOff(!byStream && d.hasBooted() || d.Rolling.OnlyIfDown && attached)
	case stage == domain.PowerSparing:
		return d.switchPower(true, func(d decision) Step { return d.enter(domain.StepRecover) })
	case stage == domain.PowerSwitchingOn && byStream && attached:
		return d.wait("waiting for its agent to be seen down")
	case stage == domain.PowerSwitchingOn:
		return d.switchPower(true, func(d decision) Step { return d.reach(domain.PowerBooting) })
	case byStream && attached, !byStream && d.hasBooted():
		return d.enter(domain.StepRecover)
	default:
		return d.wait("waiting for the machine to boot")
	}
}

func (d decision) nextInSwitchingOff(isBack bool) Step {
	// The last leader's cut may still be on its way. Or it is over, and somebody else has restored the power.
	inherited := d.timers.InStep == d.timers.Total
	d.progress.CutInDoubt = d.progress.CutInDoubt || inherited
	switch why, take := d.turnWait(); {
	case isBack:
		// A task says what it waits for as it sends its first request. Until the cloud has
		// acted on that, it says that the machine is on, and so would not switch it on.
		d.progress.CutInDoubt = d.progress.CutInDoubt || d.progress.Waiting != ""
		return d.reach(domain.PowerSparing)
	case inherited && (d.machine.Presence == presence.Expected || d.timers.InStep < bootReportTime):
		return d.wait("waiting to see whether it has booted since the leader changed")
	case why != "" || take:
		// This controller has come back, or another has gone down.
		d.progress.Step, d.progress.Then, d.progress.Retrying = domain.StepWait, domain.StepAct, false
		return d.save()
	case d.machine.Member() == d.Cluster.Leader:
		return d.fail("it is the only controller that votes, so nothing would be left to switch it on")
	default:
		return d.switchPower(false, func(d decision) Step { return d.reach(domain.PowerSwitchingOn) })
	}
}

// stopPowerCycle tries once to restore the power, so that a cancellation or a timeout does not leave the machine off.
func (d decision) stopPowerCycle() Step {
	call := d.powerCall(true, "last")
	// While it is switching off, a call may be on its way at this moment.
	call.Delayed = d.progress.CutInDoubt || d.progress.Power == domain.PowerSwitchingOff
	result, ended := d.Results[call.Job]
	if !ended {
		if call.Delayed {
			d.progress.Waiting = "switching the power on" + afterLifetime
		}
		return Step{Change: d.save().Change, Power: &call}
	}
	d.progress.Waiting = strings.TrimSuffix(d.progress.Waiting, afterLifetime)
	step := d.stop()
	if !result.Succeeded() {
		step.Change.Reason += "; the machine may be off: " + result.Message
	}
	return step
}

func (d decision) reach(stage domain.PowerStage) Step {
	d.progress.Power, d.progress.Waiting, d.progress.Retrying = stage, "", false
	return d.save()
}

func (d decision) powerCall(on bool, purpose string) PowerCall {
	return PowerCall{Job: JobID(fmt.Sprintf("%s %d %d %s", d.Rolling.Seed, d.task.ID, d.progress.Serial, purpose)), Machine: d.machine.Key, On: on}
}

// switchPower has the cloud asked until it says that the power is as wanted.
func (d decision) switchPower(on bool, then func(decision) Step) Step {
	doing := "switching the power off"
	if on {
		doing = "switching the power on"
	}
	if d.progress.Retrying && d.timers.Unchanged < min(max(d.timers.InStep/4, shortestPowerPause), longestPowerPause) {
		return Step{}
	}
	call := d.powerCall(on, doing)
	call.Delayed = on && d.progress.CutInDoubt
	result, ended := d.Results[call.Job]
	if !ended {
		if call.Delayed {
			d.progress.Waiting = doing + afterLifetime
		} else if !d.progress.Retrying {
			d.progress.Waiting = doing
		}
		return Step{Change: d.save().Change, Power: &call}
	}
	code := *result.ExitCode
	d.progress.Serial++
	d.progress.CutInDoubt = !on && (d.progress.CutInDoubt || code == powerInDoubt)
	switch d.progress.Retrying = code == powerNotYet || code == powerInDoubt; {
	case code == powerDone:
		return then(d)
	case d.progress.Retrying:
		return d.wait("%s: %s; asking again", doing, result.Message)
	default:
		return d.fail("%s: %s", doing, result.Message)
	}
}

// callCloud returns the job that makes a power call.
func (d *Driver) callCloud(call PowerCall) Job {
	return func(ctx context.Context) (domain.CommandOutput, error) {
		var of domain.Attempt
		var timeout time.Duration
		err := d.Leader.Store().View(ctx, func(r store.Reader) error {
			info, err := r.ModelContext(call.Machine.Model)
			if err != nil {
				return err
			}
			timeout = powerCallFactor * config.ModelOf(info.Model.EffectiveConfig(info.Cluster)).ProviderCallTimeout
			provisioning, err := r.Provisioning(call.Machine)
			of, _ = provisioning.Current()
			return err
		})
		if err != nil {
			return domain.CommandOutput{}, err
		}
		if call.Delayed {
			if err := d.outwaitRequests(ctx, of.Cloud, timeout); err != nil {
				return domain.CommandOutput{}, err
			}
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if call.On {
			return powerResult(d.Power.PowerOn(ctx, of)), nil
		}
		return powerResult(d.Power.PowerOff(ctx, of)), nil
	}
}

func (d *Driver) outwaitRequests(ctx context.Context, cloud domain.CloudName, timeout time.Duration) error {
	lifetime, err := loop.Call(ctx, timeout, d.Power.RequestLifetime, cloud)
	if err != nil {
		// The job begins again at the next pass, which is too soon for a cloud in trouble.
		return cmp.Or(loop.Pause(ctx, d.Clock, longestPowerPause, nil), err)
	}
	return loop.Pause(ctx, d.Clock, lifetime, nil)
}

func powerResult(progress plugins.PowerProgress, err error) domain.CommandOutput {
	code, message := powerNotYet, progress.Message
	if err != nil {
		message = err.Error()
	}
	switch {
	case plugins.InDoubt(err):
		code = powerInDoubt
	case err != nil && plugins.KindOf(err) != plugins.Transient:
		code = powerRefused
	case err == nil && progress.Done:
		code = powerDone
	}
	return domain.CommandOutput{ExitCode: &code, Message: fmt.Sprintf("%.500s", message)}
}
