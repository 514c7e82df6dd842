package teardown

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/juju/clock"

	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/plugins"
)

// noTimeout leaves it to the command's context to bound a boot.
const noTimeout = 365 * 24 * time.Hour

// Driver runs an [attempt.Driver] for one machine, and reports the progress of its releases.
type Driver struct {
	Ledger *FileLedger

	driver   *attempt.Driver
	memory   attempt.Memory
	progress Progress
	subject  string
	// slots bounds the steps that drivers take at once.
	slots chan struct{}
	// obstacle is what the latest step left in the way, worded to follow the reason for giving up.
	obstacle string
}

// NewMachine is a machine that is to get an instance.
type NewMachine struct {
	Key     domain.MachineKey
	Cloud   domain.CloudName
	Spec    plugins.Spec
	Retries int
	Policy  attempt.Policy
	// Quarantined are the nodes that it may not take.
	Quarantined []domain.NodeName
	// Boot is [attempt.Ledger.Boot].
	Boot func(context.Context, domain.Attempt) (attempt.Boot, error)
}

// Provision returns a driver that makes attempts for a machine, and saves their claims in r.File.
func (r Releaser) Provision(machine NewMachine) *Driver {
	record := &domain.Machine{Key: machine.Key, Life: domain.Alive, Cloud: machine.Cloud}
	d := r.newDriver(attempt.Job{
		Provisioning: domain.Provisioning{Key: machine.Key, Machine: record}, Spec: machine.Spec, Retries: machine.Retries, Quarantined: machine.Quarantined,
	}, make(chan struct{}, 1))
	d.Ledger.file, d.Ledger.policy, d.Ledger.boot = r.File, machine.Policy, machine.Boot
	return d
}

func (r Releaser) newDriver(job attempt.Job, slots chan struct{}) *Driver {
	job.Cluster, job.Timeout, job.CallTimeout = domain.Cluster{UUID: r.Resources.Cluster, Generation: r.Resources.Generation}, noTimeout, CallTimeout
	ledger := &FileLedger{job: job, claims: map[plugins.Claim]Claim{}, unswept: map[plugins.Claim]bool{}}
	subject := r.Resources.FullName(job.Key)
	if r.Resources.Stage == Bootstrapping {
		// A bootstrap's other lines leave the model out.
		subject = r.Resources.Subject(job.Key)
	}
	return &Driver{Ledger: ledger, progress: r.Progress, subject: subject, slots: slots, driver: &attempt.Driver{
		Ledger: ledger, NewClaim: domain.NewClaim, Clock: clock.WallClock, Logger: slog.New(slog.DiscardHandler),
		Cloud: func(_ context.Context, name domain.CloudName) (attempt.Cloud, error) { return r.Providers.of(name) },
	}}
}

// Step takes the machine's next step, or waits until that is due. It fails if the context
// has ended, if a claim cannot be saved, or if the cloud refuses a release for good.
func (d *Driver) Step(ctx context.Context) (attempt.Step, error) {
	if ctx.Err() != nil {
		return attempt.Step{}, fmt.Errorf("%w%s", context.Cause(ctx), d.obstacle)
	}
	// Whoever holds a slot gives it up when the context ends.
	d.slots <- struct{}{}
	step, err := d.driver.Step(ctx, d.Ledger.Snapshot().Key, &d.memory)
	<-d.slots
	switch {
	case step.Action == attempt.Wait:
		_ = loop.Pause(ctx, clock.WallClock, time.Until(step.At), nil)
		return step, nil
	case step.Action == attempt.Rest:
		<-ctx.Done()
		return step, nil
	case err != nil && step.Cause == nil:
		return step, err
	}
	if ctx.Err() != nil && plugins.KindOf(step.Cause) == plugins.Transient {
		// The call was cut short, which says nothing of the cloud.
		return d.Step(ctx)
	}
	d.obstacle = ""
	state := step.Awaited
	switch {
	case step.Cause != nil:
		state, d.obstacle = "trying again: "+step.Cause.Error(), ": "+step.Cause.Error()
	case step.Action == attempt.Release && step.Attempt.Instance.ID != "":
		state = strings.TrimSuffix("releasing: "+state, ": ")
		d.obstacle = " while " + state
	case state != "":
		d.obstacle = ": " + state
	}
	if !attempt.BeingReleased(step.Attempt) {
		return step, nil
	}
	return step, d.reportRelease(step, state)
}

func (d *Driver) reportRelease(step attempt.Step, state string) error {
	job, claim := d.Ledger.Snapshot(), d.Ledger.Claim(step.Attempt.Claim)
	_, replaced := job.Current()
	switch {
	case step.Cause != nil && plugins.KindOf(step.Cause) != plugins.Transient:
		return step.Cause
	case slices.ContainsFunc(job.Releases(), func(a domain.Attempt) bool { return a.Claim == claim.Claim }):
		// The machine's line of progress belongs to its newest attempt.
		if !replaced && state != "" {
			d.progress.Set(d.subject, claim.Node()+": "+state)
		}
	case claim.Adopted:
		d.progress.Done(d.subject, claim.Node()+": left running")
	case claim.Instance != "" && !claim.Keep:
		d.progress.Done(d.subject, claim.Node()+": released")
	}
	return nil
}
