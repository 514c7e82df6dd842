package bootstrap

import (
	"cmp"
	"context"
	stderrors "errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

const (
	// maxMisses ends the search when candidates keep turning out to be taken.
	maxMisses = 20
	// startTries is how often a start may fail before the node is blamed for it,
	// as when its power cannot be switched.
	startTries             = 5
	defaultReleasePatience = 20 * time.Second
)

// Payload is what a cluster's first machine is to run.
type Payload interface {
	// Files returns the agent's files for an instance that is running.
	Files(attempt domain.Attempt) ([]plugins.File, error)
	// Await returns once the installed agent is at work.
	Await(ctx context.Context) error
}

// FirstMachine gets an instance, and an agent running on it, with no cluster
// to help. Each claim is in the file before the cloud hears of it.
type FirstMachine struct {
	File     *teardown.ResourceFile
	Cloud    domain.CloudName
	Provider teardown.Provider
	Info     pluginhost.Info
	Key      domain.MachineKey
	Spec     plugins.Spec
	Model    config.ModelSettings
	// Quarantined are the nodes that it may not take.
	Quarantined []domain.NodeName
	// HASpace, if set, is where the instance must have an address.
	HASpace string
	// Signer logs in to the instance, unless the provider has its own way.
	Signer ssh.Signer
	// RetryDelay is the longest pause between looks at the instance.
	RetryDelay time.Duration
	// ReleasePatience is how long an attempt waits for the last one's node to be
	// released. It defaults to some seconds.
	ReleasePatience time.Duration
	Progress        teardown.Progress
	Late            LateReleases
	// Announce, if set, is told of each instance before it is started.
	Announce func(ctx context.Context, id plugins.InstanceID) error
	// Recheck, if set, may call everything off once the instance is marked and
	// running, before it gets its payload.
	Recheck func(ctx context.Context) error
}

// nodeFault is a failure that another node might not have.
type nodeFault struct{ error }

func (f nodeFault) Unwrap() error { return f.error }

// provisioning is one call of [FirstMachine.Provision].
type provisioning struct {
	*FirstMachine
	driver  *teardown.Driver
	subject string
	// boot is that of the latest instance to be acquired.
	boot *boot
	// failure is why the latest attempt ended.
	failure error
	// misses counts the candidates that were not to be had.
	misses int
}

// Delegate returns the cloud as the controllers are to reach it. It precedes
// Provision, and [teardown.Providers.Revoke] undoes it, even if it failed.
func (f *FirstMachine) Delegate(ctx context.Context) (plugins.Cloud, error) {
	own := f.File.Clouds[f.Cloud]
	if !f.Info.Abilities.Delegate {
		return own.Spec, nil
	}
	own.Spec.Endpoint = cmp.Or(own.Spec.Endpoint, f.Info.Site.Endpoint)
	// An interrupt waits for the answer, or the request could land after the Revoke.
	delegated, err := teardown.Ask(context.WithoutCancel(ctx), func(ctx context.Context) (plugins.Cloud, error) {
		return f.Provider.Delegate(ctx, f.File.Cluster)
	})
	if err != nil {
		return plugins.Cloud{}, errors.Annotatef(err, "opening cloud %q to the controllers", f.Cloud)
	}
	own.Delegated = delegated.Endpoint != own.Spec.Endpoint || !reflect.DeepEqual(delegated.Credential, own.Spec.Credential)
	f.File.Clouds[f.Cloud] = own
	return delegated, f.File.Save()
}

// Provision returns once the payload runs. After an error the file's claims
// may hold instances: see [FirstMachine.Release].
func (f *FirstMachine) Provision(ctx context.Context, payload Payload) error {
	p := &provisioning{FirstMachine: f, subject: f.File.Subject(f.Key)}
	p.driver = f.releaser().Provision(teardown.NewMachine{
		Key: f.Key, Cloud: f.Cloud, Spec: f.Spec, Retries: f.Model.ProvisioningRetries, Boot: p.prepareBoot, Quarantined: f.Quarantined,
		Policy: attempt.Policy{
			StartTries:      startTries,
			StartPauses:     backoff.Policy{First: time.Second, Factor: 1.5, Limit: cmp.Or(f.RetryDelay, attempt.ForegroundPolls.Limit)},
			ReleasePatience: cmp.Or(f.ReleasePatience, defaultReleasePatience),
			NoNodeBefore:    f.Late.Until,
		},
	})
	for {
		if err := p.untilStarted(ctx); err != nil {
			return err
		}
		err := p.whileReleasing(ctx, func() error { return p.boot.run(ctx, payload) })
		if err == nil {
			p.warnOfReleases()
			return nil
		}
		if _, nodeFailed := stderrors.AsType[nodeFault](err); !nodeFailed || ctx.Err() != nil {
			return numbered(ctx, p.driver.Ledger.Snapshot().Machine.Failures+1, err)
		}
		p.failure = err
		p.driver.Ledger.SetBootFailed(p.boot.claim.Claim)
	}
}

// untilStarted has the driver take steps until it has started an instance, or cannot go on.
func (p *provisioning) untilStarted(ctx context.Context) error {
	p.report("choosing an instance")
	for {
		before := p.driver.Ledger.Snapshot()
		step, err := p.driver.Step(ctx)
		job := p.driver.Ledger.Snapshot()
		current, underWay := job.Current()
		number := before.Machine.Failures + 1
		switch kind := plugins.KindOf(step.Cause); {
		case err != nil && attempt.BeingReleased(step.Attempt):
			outcome := teardown.Outcome{Claim: p.driver.Ledger.Claim(step.Attempt.Claim), Err: err}
			return fmt.Errorf("%w; %w", p.failure, teardown.Failure([]teardown.Outcome{outcome}))
		case err != nil && underWay:
			return annotate(current, err)
		case err != nil:
			return p.afterFailure(err)
		case job.Machine.Failures > before.Machine.Failures:
			if step.Action != attempt.Fail {
				p.failure = annotate(step.Attempt, step.Cause)
			}
			if job.Machine.Halted {
				return numbered(ctx, number, p.failure)
			}
			p.Progress.Done(fmt.Sprintf("attempt %d", number), p.failure.Error())
		case step.Action == attempt.Claim && kind == plugins.NoCapacity:
			// A node that is being released may be the one that matches.
			if len(job.Releases()) == 0 {
				return p.afterFailure(plugins.Errorf(kind, "cloud %q has no node for the controller: %s", p.Cloud, cmp.Or(step.Cause.Error(), "nothing else matches")))
			}
		case step.Action == attempt.Claim && underWay:
			p.report("acquiring " + cmp.Or(current.Candidate.Name, "an instance"))
		case step.Action == attempt.Claim && step.Awaited != "":
			p.report(step.Awaited)
		case step.Action == attempt.Start && current.Phase == domain.Booting:
			return nil
		case step.Cause == nil, step.Action == attempt.Release, step.Action == attempt.Sweep:
		case kind == plugins.Transient:
			p.report("trying again: " + step.Cause.Error())
		case step.Action == attempt.Claim:
			return p.afterFailure(step.Cause)
		case step.Action == attempt.Acquire && kind == plugins.NoCapacity && p.misses < maxMisses:
			p.failure = annotate(step.Attempt, step.Cause)
			p.misses++
		default:
			return numbered(ctx, number, annotate(step.Attempt, step.Cause))
		}
	}
}

// annotate says what the driver was doing for an attempt when it failed.
func annotate(a domain.Attempt, err error) error {
	switch {
	case a.Phase == domain.Claimed:
		return errors.Annotatef(err, "acquiring %s", cmp.Or(a.Candidate.Name, "an instance"))
	case domain.FailureOf(err).Kind == domain.Mismatch:
		return errors.Annotatef(err, "%s is not what was asked for", a.NodeName())
	default:
		return errors.Annotatef(err, "starting %s", a.NodeName())
	}
}

// numbered names the attempt that failed, if there were others before it.
func numbered(ctx context.Context, number int, failure error) error {
	if number == 1 || ctx.Err() != nil {
		return failure
	}
	return errors.Annotatef(failure, "attempt %d", number)
}

// afterFailure puts the last attempt's failure, if any, before the reason that no other follows.
func (p *provisioning) afterFailure(err error) error {
	if p.failure == nil {
		return err
	}
	return fmt.Errorf("%w; then %w", p.failure, err)
}

// whileReleasing keeps the driver at work on earlier attempts during a boot. A node
// that is slow to go, as when its power cannot be switched, so holds nothing up.
func (p *provisioning) whileReleasing(ctx context.Context, boot func() error) error {
	var releases sync.WaitGroup
	defer releases.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	releases.Go(func() {
		for ctx.Err() == nil {
			// The driver tries again after a failure, and the claim stays saved.
			_, _ = p.driver.Step(ctx)
		}
	})
	return boot()
}

// warnOfReleases reports those that are unfinished, since nothing will take them up again soon.
func (p *provisioning) warnOfReleases() {
	for _, left := range p.driver.Ledger.Snapshot().Releases() {
		p.Progress.Done("warning", fmt.Sprintf(
			`cannot release %s yet: %s; if it stays so, release it in the cloud yourself. "muster doctor" reports it, and destroy-controller tries again`,
			p.driver.Ledger.Claim(left.Claim).Node(), cmp.Or(left.Note, "the cloud has not confirmed that it is gone")))
	}
}

// Release gives back whatever the file's claims hold.
func (f *FirstMachine) Release(ctx context.Context) error {
	return teardown.Failure(f.releaser().Release(ctx, f.File.Claims))
}

func (f *FirstMachine) releaser() teardown.Releaser {
	return teardown.Releaser{Resources: f.File.Resources, File: f.File, Providers: teardown.Providers{f.Cloud: f.Provider}, Progress: f.Progress}
}

func (p *provisioning) report(state string) { p.Progress.Set(p.subject, state) }
