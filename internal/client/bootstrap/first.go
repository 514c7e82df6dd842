package bootstrap

import (
	"cmp"
	"context"
	stderrors "errors"
	"fmt"
	"slices"
	"time"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// maxMisses ends the search when candidates keep turning out to be taken.
const maxMisses = 20

// Payload is what a cluster's first machine is to run.
type Payload interface {
	// Files returns the agent's files for an instance that is running.
	Files(attempt domain.Attempt) ([]plugins.File, error)
	// Await returns once the installed agent is at work.
	Await(ctx context.Context) error
}

// FirstMachine gets an instance, and an agent running on it, with no cluster
// to help. Each claim is in the book before the cloud hears of it.
type FirstMachine struct {
	Book     *teardown.Book
	Cloud    domain.CloudName
	Provider *pluginhost.Host
	Info     pluginhost.Info
	Key      domain.MachineKey
	Spec     plugins.Spec
	Model    config.ModelSettings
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

// history is what earlier attempts say about the candidates.
type history struct {
	failed []string
	// barred are those that cannot be had, or that a late release could hit.
	barred []string
}

// Provision returns once the payload runs. After an error the book's claims
// may hold instances: see [FirstMachine.Release].
func (f *FirstMachine) Provision(ctx context.Context, payload Payload) (err error) {
	var past history
	var failure error
	releases := givingBack{FirstMachine: f, past: &past}
	defer func() { releases.end(err == nil) }()
	for failures, misses := 0, 0; ; {
		candidate, err := f.choose(ctx, history{failed: past.failed, barred: append(releases.nodes(), past.barred...)})
		if plugins.KindOf(err) == plugins.NoCapacity && len(releases.pending) > 0 {
			if err = releases.awaitOne(); err == nil {
				continue
			}
		}
		if err != nil && failure != nil {
			return fmt.Errorf("%w; then %w", failure, err)
		} else if err != nil {
			return err
		}
		if !candidate.Create && time.Now().Before(f.Late.Until) {
			if err := outwait(ctx, f.Late.Until, f.tell); err != nil {
				return err
			}
			continue
		}
		claim := teardown.Claim{Cloud: f.Cloud, Claim: domain.NewClaim(), Machine: f.Key, Candidate: candidate, Unused: true}
		failure = f.try(ctx, &claim, failures+1, payload)
		_, nodeFailed := stderrors.AsType[nodeFault](failure)
		switch {
		case failure == nil, ctx.Err() != nil:
			return failure
		case claim.Instance == "" && plugins.KindOf(failure) == plugins.NoCapacity && misses < maxMisses:
			misses++
			past.barred = append(past.barred, identity(candidate))
		case nodeFailed && failures < f.Model.ProvisioningRetries:
			failures++
			f.Progress.Done(fmt.Sprintf("attempt %d", failures), failure.Error())
			past.failed = append(past.failed, identity(candidate))
		case failures > 0:
			return fmt.Errorf("attempt %d: %w", failures+1, failure)
		default:
			return failure
		}
		if err := releases.begin(ctx, claim); err != nil {
			return fmt.Errorf("%w; %w", failure, err)
		}
	}
}

// Release gives back whatever the book's claims hold.
func (f *FirstMachine) Release(ctx context.Context) error {
	return teardown.Failure(f.releaser().Release(ctx, f.Book.Claims))
}

func (f *FirstMachine) releaser() teardown.Releaser {
	return teardown.Releaser{Ledger: f.Book.Ledger, Providers: teardown.Providers{f.Cloud: f.Provider}, Progress: f.Progress}
}

// identity tells candidates apart, also those that are only a zone.
func identity(candidate plugins.Candidate) string {
	return cmp.Or(candidate.ID, candidate.Hardware.Zone)
}

func (f *FirstMachine) choose(ctx context.Context, past history) (plugins.Candidate, error) {
	f.tell("choosing an instance")
	offer, err := teardown.Persist(ctx, f.retrying, func(ctx context.Context) (plugins.Offer, error) {
		return attempt.Offer(ctx, f.Provider, f.Info.Abilities, f.Spec)
	})
	if err != nil {
		return plugins.Candidate{}, err
	}
	without := func(candidates []plugins.Candidate, names []string) []plugins.Candidate {
		return slices.DeleteFunc(slices.Clone(candidates), func(c plugins.Candidate) bool { return slices.Contains(names, identity(c)) })
	}
	allowed := without(offer.Candidates, past.barred)
	for _, candidates := range [][]plugins.Candidate{without(allowed, past.failed), allowed} {
		if candidate, ok := attempt.Choose(candidates, attempt.Preference{}); ok {
			return candidate, nil
		}
	}
	return plugins.Candidate{}, plugins.Errorf(plugins.NoCapacity, "cloud %q has no node for the controller: %s",
		f.Cloud, cmp.Or(offer.Shortfall, "nothing else matches"))
}

// try makes one attempt, keeping the claim and the book up to date.
func (f *FirstMachine) try(ctx context.Context, claim *teardown.Claim, number int, payload Payload) error {
	began := time.Now()
	instance, err := f.acquire(ctx, claim)
	if err != nil {
		return errors.Annotatef(err, "acquiring %s", cmp.Or(claim.Candidate.Name, "an instance"))
	}
	acquired := time.Now()
	if err := constraints.Check(f.Spec, f.Info.Description.Constraints, instance); err != nil {
		return nodeFault{errors.Annotatef(err, "%s is not what was asked for", claim.Node())}
	}
	if f.Announce != nil {
		if err := f.Announce(ctx, instance.ID); err != nil {
			return err
		}
	}
	boot := boot{FirstMachine: f, claim: *claim, mark: f.Book.Mark(*claim)}
	if instance, err = boot.start(ctx); err != nil {
		if boot.claim.Unanswered > claim.Unanswered {
			*claim = boot.claim
			return cmp.Or(f.save(*claim), err)
		}
		return err
	}
	if err := boot.outlastLateReleases(ctx, acquired); err != nil {
		return err
	}
	if f.Recheck != nil {
		if err := f.Recheck(ctx); err != nil {
			return err
		}
	}
	instance.Mark = plugins.Mark{}
	files, err := payload.Files(domain.Attempt{
		Claim: claim.Claim, Machine: f.Key, Number: number, Cloud: f.Cloud, Candidate: claim.Candidate,
		Phase: domain.Booting, Began: began, Since: time.Now(), Instance: instance,
		Doubt: domain.Doubt{Acquire: claim.InDoubt(time.Now())},
	})
	if err != nil {
		return err
	}
	// From the first byte sent, the disks may hold the cluster's keys, whoever releases them.
	beforeSend := func(ctx context.Context) error {
		claim.Seeded, claim.Unused = true, false
		if err := f.save(*claim); err != nil || !f.Info.Abilities.Erase {
			return err
		}
		return f.Provider.EraseOnRelease(ctx, instance.ID, boot.mark)
	}
	return boot.watching(ctx, func(ctx context.Context) error {
		if err := boot.install(ctx, instance, files, beforeSend); err != nil {
			return errors.Annotatef(err, "installing the agent on %s", claim.Node())
		}
		boot.tell("waiting for the agent to start")
		if err := payload.Await(ctx); err != nil {
			return errors.Annotatef(err, "waiting for the agent on %s", claim.Node())
		}
		return nil
	})
}

func (f *FirstMachine) acquire(ctx context.Context, claim *teardown.Claim) (plugins.Instance, error) {
	f.tell("acquiring " + cmp.Or(claim.Candidate.Name, "an instance"))
	request := plugins.AcquireRequest{Mark: f.Book.Mark(*claim), Spec: f.Spec, Candidate: claim.Candidate}
	lifetime := f.Info.Site.RequestLifetime
	instance, err := teardown.Persist(ctx, f.retrying, func(callCtx context.Context) (plugins.Instance, error) {
		if err := context.Cause(callCtx); err != nil {
			return plugins.Instance{}, err
		}
		if claim.Unanswered > 0 {
			// Finding what a lost reply took settles the doubt; asking again would not.
			held, err := f.Provider.Lookup(callCtx, plugins.LookupRequest{Claim: claim.Claim, Candidate: claim.Candidate})
			if err != nil {
				return plugins.Instance{}, err
			} else if len(held) > 0 {
				*claim = claim.Holding(held[0])
				return held[0], nil
			}
		}
		asking := *claim
		asking.Unanswered++
		asking.DoubtUntil = time.Now().Add(lifetime)
		if err := f.save(asking); err != nil {
			return plugins.Instance{}, plugins.Errorf(plugins.Invalid, "%w", err)
		}
		// An interrupt waits for the answer, which is far quicker than waiting out the doubt.
		instance, err := teardown.Call(context.WithoutCancel(ctx), func(ctx context.Context) (plugins.Instance, error) {
			return f.Provider.Acquire(ctx, request)
		})
		switch plugins.KindOf(err) {
		case "":
			*claim = asking.Holding(instance)
		case plugins.Transient:
			*claim = asking
			claim.DoubtUntil = time.Now().Add(lifetime)
		}
		return instance, err
	})
	return instance, cmp.Or(f.save(*claim), err)
}

func (f *FirstMachine) save(claim teardown.Claim) error {
	f.Book.Put(claim)
	return errors.Annotate(f.Book.Save(), "saving the claim")
}

func (f *FirstMachine) tell(state string) { f.Progress.Set(f.Book.Subject(f.Key), state) }

func (f *FirstMachine) retrying(err error) { f.tell("trying again: " + err.Error()) }
