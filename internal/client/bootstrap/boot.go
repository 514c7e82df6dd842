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
	// startTries is how often a start may fail before the node is blamed for it,
	// as when its power cannot be switched.
	startTries = 5
)

// boot takes an acquired instance as far as a running agent.
type boot struct {
	*FirstMachine
	claim  teardown.Claim
	mark   plugins.Mark
	secret sshboot.Secret
}

// start marks and starts the instance, and returns it once it can be reached.
func (b *boot) start(ctx context.Context) (plugins.Instance, error) {
	b.secret = sshboot.NewSecret()
	userData, err := sshboot.FirstBoot(b.Model, b.Signer.PublicKey(), b.secret)
	if err != nil {
		return plugins.Instance{}, err
	}
	request := plugins.StartRequest{Instance: b.claim.Instance, Mark: b.mark, Spec: b.Spec, UserData: userData}
	if err := b.insist(ctx, request); err != nil {
		err = errors.Annotatef(err, "starting %s", b.claim.Node())
		if kind := plugins.KindOf(err); kind == plugins.NotFound || kind == plugins.NoCapacity {
			err = nodeFault{err}
		}
		return plugins.Instance{}, err
	}
	return b.untilRunning(ctx)
}

// insist asks for a start a few times. If it gives up on the node, it leaves in
// the claim any doubt that a request may yet land, and take the node again.
func (b *boot) insist(ctx context.Context, request plugins.StartRequest) error {
	backoff, doubting := teardown.Backoff{First: time.Second, Limit: b.RetryDelay}, b.claim
	for try := 1; ; try++ {
		failure, err := b.startOnce(ctx, request)
		if err != nil || failure == nil {
			return err
		}
		if plugins.InDoubt(failure) {
			doubting.Unanswered++
			doubting.DoubtUntil = time.Now().Add(b.Info.Site.RequestLifetime)
		}
		if try == startTries && ctx.Err() == nil {
			b.claim = doubting
			return nodeFault{failure}
		}
		b.retrying(failure)
		if ended := backoff.Wait(ctx); ended != nil {
			return withLast(ended, failure)
		}
	}
}

// startOnce outlasts a cloud that cannot mark the instance. The failure is a
// Transient one of the start itself, which may be the node's fault.
func (b *boot) startOnce(ctx context.Context, request plugins.StartRequest) (failure, err error) {
	var absence attempt.Absence
	_, err = teardown.Persist(ctx, b.retrying, func(ctx context.Context) (struct{}, error) {
		err := b.Provider.Mark(ctx, b.claim.Instance, b.mark)
		if err == nil {
			if err = b.Provider.Start(ctx, request); plugins.KindOf(err) == plugins.Transient {
				failure, err = err, nil
			}
		}
		if plugins.KindOf(err) != plugins.NotFound || attempt.Conclusive(b.Info) {
			return struct{}{}, err
		}
		// Such a provider says NotFound of whatever its cloud fails to list.
		held, askErr := b.ask(ctx, &absence)
		if slices.ContainsFunc(held, func(i plugins.Instance) bool { return b.isOurs(i) && i.State != plugins.StateReleasing }) {
			askErr = plugins.Errorf(plugins.Transient, "%s, yet the cloud shows it", err.Error())
		}
		return struct{}{}, cmp.Or(askErr, err)
	})
	return failure, err
}

func (b *boot) untilRunning(ctx context.Context) (plugins.Instance, error) {
	backoff := teardown.Backoff{Limit: b.RetryDelay}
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
		b.tell(state)
		if err := backoff.Wait(ctx); err != nil {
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
	switch i := slices.IndexFunc(found, b.isOurs); {
	case i < 0, found[i].State == plugins.StateReleasing:
		return plugins.Instance{}, nodeFault{errors.Errorf("%s was released by someone else", b.claim.Node())}
	case found[i].State == plugins.StateFailed:
		return plugins.Instance{}, nodeFault{errors.New(because(b.claim.Node()+" failed to deploy", found[i]))}
	default:
		return found[i], nil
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
		return answer.Held, err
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
	backoff := teardown.Backoff{Limit: b.RetryDelay}
	var stoppedAt time.Time
	for {
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
		switch instance, err := b.look(ctx, func(error) {}); {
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

func (b *boot) install(ctx context.Context, instance plugins.Instance, files []plugins.File, beforeSend func(context.Context) error) error {
	files = slices.Concat(files, userdata.Scripts(b.Model))
	b.tell("installing the agent")
	backoff := teardown.Backoff{Limit: b.RetryDelay}
	var waiting error
	for {
		err := b.installOnce(ctx, instance, files, beforeSend)
		if plugins.KindOf(err) != plugins.Transient {
			return err
		}
		if ctx.Err() == nil {
			waiting = err
			b.tell("not ready for the agent: " + err.Error())
		}
		if ended := backoff.Wait(ctx); ended != nil {
			return withLast(ended, waiting)
		}
	}
}

func (b *boot) installOnce(ctx context.Context, instance plugins.Instance, files []plugins.File, beforeSend func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	if b.Info.Abilities.Install {
		if err := beforeSend(ctx); err != nil {
			return err
		}
		return b.Provider.Install(ctx, plugins.InstallRequest{Instance: instance.ID, Mark: b.mark, Spec: b.Spec, Files: files})
	}
	_, err := sshboot.Install(ctx, sshboot.Target{
		Addresses: domain.PreferredAddresses(instance, b.Model.DefaultSpace),
		Port:      b.Model.SSHPort, Signer: b.Signer, Secret: b.secret, BeforeSend: beforeSend,
	}, files)
	return err
}

func (b *boot) tell(state string) { b.FirstMachine.tell(b.claim.Node() + ": " + state) }

// withLast adds what was last in the way, if anything, to why a wait ended.
func withLast(ended, last error) error {
	if last == nil {
		return ended
	}
	return fmt.Errorf("%w: %w", ended, last)
}
