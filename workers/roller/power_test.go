package roller

import (
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// powerCase is machine 4's power cycle, at StepAct, from boot "old".
type powerCase struct {
	stage      domain.PowerStage
	presence   presence.State
	boot       domain.BootID
	onlyIfDown bool
	// inherited means that this leader found the task at this step.
	inherited, cancelled, releasedAgent bool
	// asked means that the cloud has been asked to cut the power.
	inDoubt, asked bool
	progress       plugins.PowerProgress
	err            error
}

// play returns the call that is made, if any, and how the task stands after its result.
func (c powerCase) play() string {
	task := domain.Task{ID: 2, Machine: "4", Status: domain.TaskRunning, Progress: domain.TaskProgress{
		Step: domain.StepAct, Power: c.stage, CutInDoubt: c.inDoubt, Boots: map[domain.MachineID]domain.BootID{"4": "old"},
	}}
	timers := Timers{Total: time.Minute, InStep: 10 * time.Second}
	if c.inherited {
		timers.Total = timers.InStep
	}
	if c.asked {
		task.Progress.Waiting = "switching the power off"
	}
	if c.cancelled {
		task.Status = domain.TaskAborting
	}
	if c.releasedAgent {
		task.Progress.Boots["4"] = ""
	}
	rolling := &domain.Rolling{Pace: domain.Pace{Timeout: time.Hour}, OnlyIfDown: c.onlyIfDown}
	v := View{
		RollingOperation: store.RollingOperation{Operation: domain.Operation{Kind: domain.PowerCycleOperation, Rolling: rolling}},
		Machines: map[domain.MachineID]Machine{"4": {
			Machine: domain.Machine{Life: domain.Alive, Agent: &domain.Agent{Boot: c.boot}}, Presence: c.presence,
		}},
		Cluster: Cluster{Leader: "leader"}, Timers: map[domain.TaskID]Timers{task.ID: timers},
	}
	step, call := Next(v, task), "no call"
	if step.Power != nil {
		call = map[bool]string{false: "off", true: "on"}[step.Power.On]
		if step.Power.Delayed {
			call = "delayed " + call
		}
		v.Results = map[JobID]domain.CommandOutput{step.Power.Job: powerResult(c.progress, c.err)}
		step = Next(v, task)
	}
	after := step.Change
	if after.Progress.CutInDoubt {
		call += ", in doubt"
	}
	return strings.Join([]string{call, string(after.Status), string(after.Progress.Step), string(after.Progress.Power), after.Reason + after.Progress.Waiting}, "|")
}

func TestAPowerCycleCutsOnlyTheBootThatItWasMeantFor(t *testing.T) {
	const up, down = presence.Attached, presence.Absent
	done, on, booting := plugins.PowerProgress{Done: true}, domain.PowerSwitchingOn, domain.PowerBooting
	for name, test := range map[string]struct {
		powerCase
		want string
	}{
		"hung":                     {powerCase{presence: down, boot: "old", progress: done}, "off|running|act|switching-on|"},
		"slow to go off":           {powerCase{presence: down, boot: "old", progress: plugins.PowerProgress{Message: "soon"}}, "off|running|act||switching the power off: soon"},
		"a BMC that is silent":     {powerCase{presence: down, boot: "old", err: plugins.Errorf(plugins.Transient, "silent")}, "off, in doubt|running|act||switching the power off: silent"},
		"somebody else's by now":   {powerCase{presence: down, boot: "old", err: plugins.Errorf(plugins.NotFound, "gone")}, "off|failed|act||switching the power off: gone"},
		"off":                      {powerCase{stage: on, presence: down, boot: "old", progress: done}, "on|running|act|booting|"},
		"on, under a new leader":   {powerCase{stage: on, inherited: true, presence: up, boot: "new", progress: done}, "on|running|act|booting|"},
		"booting":                  {powerCase{stage: booting, inherited: true, presence: down, boot: "old"}, "no call|running|act|booting|waiting for the machine to boot"},
		"its old stream lingers":   {powerCase{stage: booting, presence: up, boot: "old"}, "no call|running|act|booting|waiting for the machine to boot"},
		"booted":                   {powerCase{stage: booting, presence: up, boot: "new"}, "no call|running|recover"},
		"booted before the cut":    {powerCase{presence: up, boot: "new"}, "no call|running|act|sparing|"},
		"back, and nobody agreed":  {powerCase{onlyIfDown: true, presence: up, boot: "old"}, "no call|running|act|sparing|"},
		"back, with a cut coming":  {powerCase{onlyIfDown: true, asked: true, presence: up, boot: "old"}, "no call, in doubt|running|act|sparing|"},
		"spared":                   {powerCase{stage: domain.PowerSparing, presence: up, boot: "old", progress: done}, "on|running|recover"},
		"unseen by a new leader":   {powerCase{inherited: true, presence: presence.Expected, boot: "old"}, "no call, in doubt|running|act||waiting to see"},
		"a BMC that refuses":       {powerCase{presence: down, boot: "old", err: plugins.Settled(plugins.Errorf(plugins.Transient, "busy"))}, "off|running|act||switching the power off: busy"},
		"cut by a new leader":      {powerCase{inherited: true, presence: down, boot: "old", progress: done}, "off, in doubt|running|act|switching-on|"},
		"off, with a cut in doubt": {powerCase{stage: on, inDoubt: true, presence: down, boot: "old", progress: done}, "delayed on|running|act|booting|"},
		"cancelled while off":      {powerCase{stage: on, cancelled: true, presence: down, boot: "old", progress: done}, "on|aborted"},
		"cancelled in doubt":       {powerCase{stage: on, inDoubt: true, cancelled: true, presence: down, progress: done}, "delayed on, in doubt|aborted"},
		"cancelled, and left off":  {powerCase{cancelled: true, presence: down, err: plugins.Errorf(plugins.Transient, "silent")}, `delayed on|aborted|act||cancelled at step "power-cycle"; the machine may be off: silent`},
		"0.1.0, not seen down":     {powerCase{stage: on, releasedAgent: true, presence: up}, "no call|running|act|switching-on|waiting for its agent"},
		"0.1.0, attached anew":     {powerCase{stage: booting, releasedAgent: true, presence: up}, "no call|running|recover"},
	} {
		if got := test.play(); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %q; want %q", name, got, test.want)
		}
	}
}
