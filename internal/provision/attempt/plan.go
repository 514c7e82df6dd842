package attempt

import (
	"fmt"
	"time"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Job is all the stored state that provisioning one machine depends on.
type Job struct {
	domain.Provisioning
	// Cluster needs only its UUID, Generation and Regenerated.
	Cluster domain.Cluster `json:"cluster"`
	Spec    plugins.Spec   `json:"spec"`
	// Retries is how many further attempts follow a failure.
	Retries int `json:"retries"`
	// Timeout runs from an instance's start until its agent has joined.
	Timeout time.Duration `json:"timeout"`
	// CallTimeout bounds a call to the provider.
	CallTimeout time.Duration `json:"call-timeout"`
	// Quarantined are the nodes that the machine may not take.
	Quarantined []domain.NodeName `json:"-"`
	// Foreground is nil unless the client runs the job.
	Foreground *Foreground `json:"-"`
}

// An acquire may have to create a virtual machine or fetch an image.
const acquireTimeoutFactor = 5

// Action is a thing to do for a machine.
type Action string

// The actions.
const (
	// Rest means that there is nothing to do until the state changes.
	Rest Action = "rest"
	// Wait means that there is nothing to do until the step's time.
	Wait    Action = "wait"
	Claim   Action = "claim"
	Acquire Action = "acquire"
	Start   Action = "start"
	// Identify looks for the instance of an attempt that has none on record.
	Identify Action = "identify"
	Fail     Action = "fail"
	Abandon  Action = "abandon"
	Keep     Action = "keep"
	Release  Action = "release"
	Sweep    Action = "sweep"
	Remove   Action = "remove"
)

// Step is an action with what it needs.
type Step struct {
	Action  Action
	Attempt domain.Attempt
	Failure *domain.Failure
	// At is when the step is due; zero for at once.
	At time.Time

	// Cause is why the step, once taken, did not get through. The driver has
	// already arranged to repeat it, or has ended the attempt.
	Cause error
	// Awaited says what a step that met no error is waiting for.
	Awaited string
}

// Next returns the one thing to do now for a machine that the memory has
// observed. Old instances go before a new one is claimed, since the new
// attempt may want the same node.
func Next(job Job, memory *Memory, now time.Time) Step {
	if job.Machine != nil && job.Machine.Held {
		return Step{Action: Rest}
	}
	var steps []Step
	for _, attempt := range job.Attempts {
		claim := memory.claims[attempt.Claim]
		steps = append(steps, advance(job, attempt, claim, now))
		// Until an attempt names its instance, a sweep would take that for a surplus one.
		unnamed := attempt.Phase == domain.Claimed || mustIdentify(job, attempt, claim)
		if attempt.Doubt.Any() && !unnamed && attempt.Phase != domain.Releasing {
			steps = append(steps, Step{Action: Sweep, Attempt: attempt, At: claim.sweep.next})
		}
	}
	switch {
	case job.Removable():
		steps = append(steps, Step{Action: Remove})
	case job.NeedsAttempt() && !memory.awaitsRelease(job) && !job.AwaitsOwnRelease():
		steps = append(steps, Step{Action: Claim, At: later(retryTime(job, memory), memory.look.next)})
	}

	idle := Step{Action: Rest}
	for _, step := range steps {
		switch {
		case step.Action == Rest:
		case !step.At.After(now):
			return step
		case idle.Action == Rest || step.At.Before(idle.At):
			idle = Step{Action: Wait, At: step.At}
		}
	}
	return idle
}

// retryTime returns the earliest that an attempt may follow those that have failed.
func retryTime(job Job, memory *Memory) (at time.Time) {
	if job.Foreground == nil {
		return memory.backoffUntil
	}
	for _, attempt := range job.Releases() {
		at = later(at, attempt.Since.Add(job.Foreground.ReleasePatience))
	}
	return at
}

// advance returns the step that moves one attempt out of its phase.
func advance(job Job, attempt domain.Attempt, claim *claimMemory, now time.Time) Step {
	step := Step{Action: Rest, Attempt: attempt, At: claim.call.next}
	deadline := claim.bootBegan.Add(job.Timeout)
	switch phase := attempt.Phase; {
	case job.Keeps(attempt):
		step.Action = Keep
	case mustIdentify(job, attempt, claim):
		step.Action = Identify
	case job.GivesUp(attempt):
		step.Action, step.At = Abandon, time.Time{}
	case phase == domain.Releasing:
		step.Action = Release
	case !phase.UnderWay() || job.Machine.Life != domain.Alive:
		// A dying machine is the reaper's until it is dead.
	case phase == domain.Claimed:
		step.Action = Acquire
	case phase == domain.Acquired && now.Before(deadline):
		step.Action = Start
	case bootFailure(attempt) != "":
		step.Action, step.At = Fail, time.Time{}
		step.Failure = &domain.Failure{Kind: domain.DeployFailed, Message: bootFailure(attempt)}
	default:
		step.Action, step.At = Fail, deadline
		step.Failure = &domain.Failure{
			Kind:    domain.TimedOut,
			Message: fmt.Sprintf("the agent on %s did not join within provisioning-timeout (%s)", attempt.NodeName(), job.Timeout),
		}
		if seen := attempt.Instance; seen.State == plugins.StateBooting && seen.Message != "" {
			step.Failure.Message += "; the cloud last said: " + seen.Message
		}
	}
	return step
}

// bootFailure says how the cloud has shown that a boot is over, or returns "".
func bootFailure(attempt domain.Attempt) string {
	switch state := attempt.Instance.State; {
	case attempt.Phase != domain.Booting:
		return ""
	case attempt.Lost, state == plugins.StateReleasing:
		return fmt.Sprintf("%s was released or deleted outside muster", attempt.NodeName())
	case state == plugins.StateFailed:
		return fmt.Sprintf("%s: %s", attempt.NodeName(), attempt.Instance.Message)
	default:
		return ""
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
