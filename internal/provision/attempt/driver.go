package attempt

import (
	"context"
	"log/slog"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// Ledger is the stored state that a driver works from.
type Ledger interface {
	// Job shows the effect of every Record that has returned.
	Job(ctx context.Context, machine domain.MachineKey) (Job, error)
	// Record commits an event, or refuses it with a Conflict.
	Record(ctx context.Context, event domain.Event) error
	// Usage counts the instances that the machine's should be spread away from.
	Usage(ctx context.Context, machine domain.Machine) (Usage, error)
	// Reserved reports whether some attempt still has a hold on a node.
	Reserved(ctx context.Context, cloud domain.CloudName, node plugins.InstanceID) (bool, error)
	// Boot returns what brings an agent up for the attempt.
	Boot(ctx context.Context, attempt domain.Attempt) (Boot, error)
}

// Boot is the two forms of an agent's set-up that a provider chooses between.
type Boot struct {
	UserData []byte
	Files    []plugins.File
}

// Cloud is a configured provider.
type Cloud interface {
	plugins.CandidateLister
	plugins.ZoneLister
	plugins.Inspector
	plugins.Eraser
	Info(ctx context.Context) (pluginhost.Info, error)
	Acquire(ctx context.Context, req plugins.AcquireRequest) (plugins.Instance, error)
	Lookup(ctx context.Context, req plugins.LookupRequest) ([]plugins.Instance, error)
	Mark(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) error
	Start(ctx context.Context, req plugins.StartRequest) error
	Release(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.ReleaseProgress, error)
}

// Driver carries out steps. It may work on many machines at once, but on each
// machine from one goroutine at a time.
type Driver struct {
	Ledger Ledger
	// Cloud returns a cloud that may be changed now, or why it may not.
	Cloud func(ctx context.Context, name domain.CloudName) (Cloud, error)
	// Prepare, unless nil, is asked before each claim, and says what the machine
	// must wait for. An Invalid error halts the machine.
	Prepare func(ctx context.Context, job Job) error
	// Census is nil where nothing is quarantined automatically.
	Census   Census
	NewClaim func() plugins.Claim
	Clock    clock.Clock
	Logger   *slog.Logger

	breaker breaker
	offers  offerCache
	round   round
	counted censusTimes
}

// pass is one step for one machine.
type pass struct {
	*Driver
	step    *Step
	job     Job
	memory  *Memory
	attempt domain.Attempt
	claim   *claimMemory
}

// Step takes the next step for a machine, and returns it. The caller is done
// when that is Wait or Rest, and may drop the memory after Rest.
func (d *Driver) Step(ctx context.Context, machine domain.MachineKey, memory *Memory) (Step, error) {
	job, err := d.Ledger.Job(ctx, machine)
	if err != nil {
		return Step{}, err
	}
	now := d.Clock.Now()
	if memory.Observe(job, now) {
		d.breaker.succeeded()
	}
	step := Next(job, memory, now)
	p := pass{Driver: d, step: &step, job: job, memory: memory, attempt: step.Attempt, claim: memory.claims[step.Attempt.Claim]}
	switch step.Action {
	case Rest, Wait:
	case Claim:
		err = p.makeClaim(ctx)
	case Acquire:
		err = p.acquire(ctx)
	case Start:
		err = p.start(ctx)
	case Identify:
		err = p.identify(ctx)
		p.ended(&p.claim.call, err)
	case Fail:
		err = p.fail(ctx, step.Failure)
	case Abandon:
		err = p.record(ctx, domain.Event{Kind: domain.EventAbandoned})
	case Keep:
		err = p.keep(ctx)
	case Release:
		err = p.release(ctx)
	case Sweep:
		err = p.sweep(ctx)
		p.ended(&p.claim.sweep, err)
	case Remove:
		err = p.record(ctx, domain.Event{Kind: domain.EventRemoved})
	default:
		err = errors.Errorf("unknown action %q", step.Action)
	}
	return step, err
}

// record commits an event about the pass's machine and attempt.
func (p pass) record(ctx context.Context, event domain.Event) error {
	event.Machine = p.job.Key
	if p.job.Machine != nil {
		event.Round = p.job.Machine.Round
	}
	if p.claim != nil {
		event.Claim, event.Doubt = p.attempt.Claim, p.claim.doubt
	}
	if err := p.Ledger.Record(ctx, event); err != nil {
		return err
	}
	details := []any{"machine", p.job.Key.ID}
	if node := p.attempt.NodeName(); node != "" {
		details = append(details, "node", node)
	}
	if event.Failure != nil {
		details = append(details, "reason", event.Failure.Message)
	}
	p.Logger.InfoContext(ctx, string(event.Kind), details...)
	return nil
}

// block tells people what the machine is waiting on. Saying the same again
// writes nothing.
func (p pass) block(ctx context.Context, obstacle *domain.Failure) error {
	p.blame(obstacle)
	if said := p.job.Machine.Obstacle; said != nil && *said == *obstacle {
		return nil
	}
	return p.record(ctx, domain.Event{Kind: domain.EventBlocked, Failure: obstacle})
}

// halt is block for a request that cannot work until someone changes it.
func (p pass) halt(ctx context.Context, cause error) error {
	p.step.Cause = cause
	return p.record(ctx, domain.Event{Kind: domain.EventBlocked, Failure: domain.FailureOf(cause), Final: true})
}

// blame makes a failure the step's cause, unless it has one already.
func (p pass) blame(failure *domain.Failure) {
	if p.step.Cause == nil {
		p.step.Cause = plugins.Errorf(plugins.Kind(failure.Kind), "%s", failure.Message)
	}
}

// keepWaiting repeats an ending attempt's call, which has yet to give the awaited answer.
func (p pass) keepWaiting(ctx context.Context, note string) error {
	p.ended(&p.claim.call, nil)
	p.step.Awaited = note
	return p.note(ctx, note)
}

// retryEnding repeats an ending attempt's call, which failed.
func (p pass) retryEnding(ctx context.Context, cause error) error {
	p.ended(&p.claim.call, cause)
	return p.note(ctx, cause.Error())
}

func (p pass) note(ctx context.Context, note string) error {
	p.again(&p.claim.call)
	if note == p.attempt.Note {
		return nil
	}
	return p.record(ctx, domain.Event{Kind: domain.EventLingering, Note: note})
}

// session is a cloud with the deadline for the calls of one step.
type session struct {
	Cloud
	info pluginhost.Info
	ctx  context.Context
	end  context.CancelFunc
}

// open readies a cloud. An error from it means that nothing was sent.
func (p pass) open(ctx context.Context, name domain.CloudName, timeout time.Duration) (session, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	cloud, err := p.Cloud(ctx, name)
	var info pluginhost.Info
	if err == nil {
		info, err = cloud.Info(ctx)
	}
	if err != nil {
		cancel()
		return session{}, err
	}
	return session{Cloud: cloud, info: info, ctx: ctx, end: cancel}, nil
}
