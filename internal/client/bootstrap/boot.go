package bootstrap

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/internal/provision/sshboot"
	"github.com/muster-ha/muster/internal/provision/userdata"
	"github.com/muster-ha/muster/plugins"
)

const (
	// installTimeout allows for the binaries to cross a slow link.
	installTimeout = 20 * time.Minute
	// rebootGrace is how long an instance may look stopped before it is taken to be.
	rebootGrace = 3 * time.Second
)

// boot takes a started instance as far as a running agent.
type boot struct {
	*provisioning
	claim    teardown.Claim
	mark     plugins.Mark
	acquired time.Time
	secret   sshboot.Secret
	userData []byte
}

// prepareBoot is called before each request to start an attempt's instance.
func (p *provisioning) prepareBoot(ctx context.Context, of domain.Attempt) (_ attempt.Boot, err error) {
	if p.boot == nil || p.boot.claim.Claim != of.Claim {
		claim := p.driver.Ledger.Claim(of.Claim)
		p.boot = &boot{provisioning: p, claim: claim, mark: p.File.Mark(claim), acquired: time.Now(), secret: sshboot.NewSecret()}
		p.boot.userData, err = sshboot.FirstBoot(p.Model, p.Signer.PublicKey(), p.boot.secret)
		if err == nil && p.Announce != nil {
			err = p.Announce(ctx, of.Instance.ID)
		}
	}
	if err != nil {
		// Neither is to be tried again, or skipped: this kind of error ends the provisioning.
		return attempt.Boot{}, plugins.Errorf(plugins.Invalid, "%w", err)
	}
	return attempt.Boot{UserData: p.boot.userData}, nil
}

// run waits for the instance to come up, installs the payload, and waits for its agent.
func (b *boot) run(ctx context.Context, payload Payload) error {
	instance, err := b.untilRunning(ctx)
	if err == nil {
		err = b.outlastLateReleases(ctx)
	}
	if err == nil && b.Recheck != nil {
		err = b.Recheck(ctx)
	}
	if err != nil {
		return err
	}
	job := b.driver.Ledger.Snapshot()
	record, _ := job.Current()
	record.Number, record.Since, record.Instance = job.Machine.Failures+1, time.Now(), instance
	record.Instance.Mark = plugins.Mark{}
	files, err := payload.Files(record)
	if err != nil {
		return err
	}
	return b.watching(ctx, func(ctx context.Context) error {
		if err := b.install(ctx, instance, files); err != nil {
			return errors.Annotatef(err, "installing the agent on %s", b.claim.Node())
		}
		b.report("waiting for the agent to start")
		return errors.Annotatef(payload.Await(ctx), "waiting for the agent on %s", b.claim.Node())
	})
}

// beforeSend precedes the first byte of the payload. From then on the disks may
// hold the cluster's keys, whoever releases them.
func (b *boot) beforeSend(ctx context.Context) error {
	if err := b.driver.Ledger.SetSeeded(b.claim.Claim); err != nil || !b.Info.Abilities.Erase {
		return err
	}
	return b.Provider.EraseOnRelease(ctx, b.claim.Instance, b.mark)
}

func (b *boot) untilRunning(ctx context.Context) (plugins.Instance, error) {
	pauses := teardown.Polls(b.RetryDelay)
	for {
		instance, err := b.look(ctx, b.retrying)
		if err != nil {
			return plugins.Instance{}, err
		}
		state := cmp.Or(instance.Message, string(instance.State))
		if instance.State == plugins.StateRunning {
			_, unreachable := domain.ChoosePeerAddress(instance, b.HASpace, netip.Addr{}, true)
			if unreachable == nil {
				return instance, nil
			}
			state = unreachable.Error()
		}
		b.report(state)
		if err := pauses.Wait(ctx); err != nil {
			return plugins.Instance{}, fmt.Errorf("%w while waiting for %s: %s", err, b.claim.Node(), state)
		}
	}
}

// look returns the instance as it is now, or a nodeFault if it will never run.
func (b *boot) look(ctx context.Context, retrying func(error)) (plugins.Instance, error) {
	var absence attempt.Absence
	found, err := teardown.Persist(ctx, retrying, func(ctx context.Context) ([]plugins.Instance, error) {
		listed, err := b.Provider.ListOnly(ctx, b.mark.Cluster, []plugins.InstanceID{b.claim.Instance})
		if err != nil || slices.ContainsFunc(listed, b.isOurs) {
			absence = attempt.Absence{}
			return listed, err
		}
		return b.ask(ctx, &absence)
	})
	if err != nil {
		return plugins.Instance{}, errors.Annotatef(err, "waiting for %s", b.claim.Node())
	}
	switch instance, listed := lists.Find(found, b.isOurs); {
	case !listed, instance.State == plugins.StateReleasing:
		return plugins.Instance{}, nodeFault{errors.Errorf("%s was released by someone else", b.claim.Node())}
	case instance.State == plugins.StateFailed:
		return plugins.Instance{}, nodeFault{errors.New(because(b.claim.Node()+" failed to deploy", instance))}
	default:
		return instance, nil
	}
}

func (b *boot) isOurs(instance plugins.Instance) bool { return instance.ID == b.claim.Instance }

// ask returns what the claim holds. It fails with Transient while the cloud
// shows nothing, and has not confirmed that the instance is gone.
func (b *boot) ask(ctx context.Context, absence *attempt.Absence) ([]plugins.Instance, error) {
	asked := time.Now()
	answer, err := b.claim.Question().Check(ctx, b.Provider, b.Info)
	if err != nil || answer.Certain {
		*absence = attempt.Absence{}
		return answer.Instances, err
	}
	if !absence.Observe(b.Info.Site, asked, time.Now()) {
		return nil, plugins.Errorf(plugins.Transient, "the cloud does not list it; it counts as gone if that lasts for %s", b.Info.Site.AbsenceTime())
	}
	return nil, nil
}

func because(what string, instance plugins.Instance) string {
	return strings.TrimSuffix(what+": "+instance.Message, ": ")
}

// watching runs work, and ends it if the cloud shows that the instance has
// failed or stopped meanwhile.
func (b *boot) watching(ctx context.Context, work func(context.Context) error) error {
	workCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	var watcher sync.WaitGroup
	var fault error
	watcher.Go(func() {
		if err := b.untilDown(workCtx); workCtx.Err() == nil {
			fault = err
			cancel()
		}
	})
	err := work(workCtx)
	cancel()
	watcher.Wait()
	if err == nil {
		return nil
	}
	return cmp.Or(fault, err)
}

func (b *boot) untilDown(ctx context.Context) error {
	pauses := teardown.Polls(b.RetryDelay)
	var stoppedAt time.Time
	for {
		if err := pauses.Wait(ctx); err != nil {
			return err
		}
		switch instance, err := b.look(ctx, nil); {
		case err != nil:
			return err
		case instance.State != plugins.StateStopped:
			stoppedAt = time.Time{}
		case stoppedAt.IsZero():
			stoppedAt = time.Now()
		case time.Since(stoppedAt) > rebootGrace:
			return errors.New(because(b.claim.Node()+" stopped", instance))
		}
	}
}

func (b *boot) install(ctx context.Context, instance plugins.Instance, files []plugins.File) error {
	files = slices.Concat(files, userdata.Scripts(b.Model))
	b.report("installing the agent")
	notReady := func(err error) { b.report("not ready for the agent: " + err.Error()) }
	return teardown.Await(ctx, b.RetryDelay, notReady, func() error { return b.installOnce(ctx, instance, files) })
}

func (b *boot) installOnce(ctx context.Context, instance plugins.Instance, files []plugins.File) error {
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	if b.Info.Abilities.Install {
		if err := b.beforeSend(ctx); err != nil {
			return err
		}
		return b.Provider.Install(ctx, plugins.InstallRequest{Instance: instance.ID, Mark: b.mark, Spec: b.Spec, Files: files})
	}
	_, err := sshboot.Install(ctx, sshboot.Target{
		Addresses: domain.PreferredAddresses(instance, b.Model.DefaultSpace),
		Port:      b.Model.SSHPort, Signer: b.Signer, Secret: b.secret, BeforeSend: b.beforeSend,
	}, files)
	return err
}

func (b *boot) report(state string) { b.provisioning.report(b.claim.Node() + ": " + state) }

func (b *boot) retrying(err error) { b.provisioning.report("trying again: " + err.Error()) }
