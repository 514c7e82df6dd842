package teardown

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/attempt"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// CallTimeout bounds one call to a cloud.
const CallTimeout = 2 * time.Minute

// Provider is a cloud's running plugin: a [pluginhost.Host].
type Provider interface {
	attempt.Cloud
	plugins.PartialLister
	plugins.Installer
	plugins.Delegator
	List(ctx context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error)
	Close()
}

// Providers are the running plugins of a cluster's clouds.
type Providers map[domain.CloudName]Provider

// Connect launches the plugin of each of a cluster's clouds, and has it check
// the endpoint and the credential. Close the result after use.
func Connect(ctx context.Context, resources Resources, logger *slog.Logger) (Providers, error) {
	providers := Providers{}
	for name, cloud := range resources.Clouds {
		path, err := pluginhost.Find(cloud.Type)
		if err == nil {
			providers[name] = pluginhost.New(pluginhost.Config{Path: path, Cloud: cloud.Spec, Logger: logger})
			_, err = Ask(ctx, providers[name].Info)
		}
		if err != nil {
			providers.Close()
			return nil, errors.Annotatef(err, "cloud %q", name)
		}
	}
	return providers, nil
}

// Check fails unless this client can run the plugins that it will need once a
// cluster is drained, and reach those of the clouds that the resources describe.
// The plan is the cluster's answer to a dry run.
func Check(ctx context.Context, resources Resources, plan *musterv1.DestroyResponse, logger *slog.Logger) error {
	// supplied holds the types of the clouds whose credentials the cluster will hand over.
	supplied := map[domain.CloudName]string{}
	for _, held := range plan.GetInstances() {
		supplied[domain.CloudName(held.GetCloud())] = held.GetCloudType()
	}
	for name, cloudType := range supplied {
		path, err := pluginhost.Find(cloudType)
		if err == nil {
			_, err = Call(ctx, func(ctx context.Context) (plugins.Description, error) { return pluginhost.Describe(ctx, path, "") })
		}
		if err != nil {
			return errors.Annotatef(err, "cloud %q", name)
		}
	}
	for name, cloud := range resources.Clouds {
		providers, err := Connect(ctx, Resources{Clouds: map[domain.CloudName]Cloud{name: cloud}}, logger)
		providers.Close()
		willBeReplaced := supplied[name] != "" && !cloud.Delegated && plugins.KindOf(err) == plugins.Unauthorised
		if err != nil && !willBeReplaced {
			return err
		}
	}
	return nil
}

func (p Providers) of(cloud domain.CloudName) (Provider, error) {
	provider, ok := p[cloud]
	if !ok {
		return nil, plugins.Errorf(plugins.Invalid, "nothing is saved about cloud %q", cloud)
	}
	return provider, nil
}

// Revoke takes back the access that any cloud delegated to a cluster's controllers.
func (p Providers) Revoke(ctx context.Context, cluster plugins.ClusterID) error {
	for name, provider := range p {
		_, err := Ask(ctx, func(ctx context.Context) (struct{}, error) {
			info, err := provider.Info(ctx)
			if err == nil && info.Abilities.Delegate {
				err = provider.Revoke(ctx, cluster)
			}
			return struct{}{}, err
		})
		if err != nil {
			return errors.Annotatef(err, "revoking the controllers' access to cloud %q", name)
		}
	}
	return nil
}

// Close ends the plugins.
func (p Providers) Close() {
	for _, host := range p {
		host.Close()
	}
}

// Polls spaces out the repeats of a call that works, and has yet to give the awaited
// answer. A limit of zero leaves the longest pause at a few seconds.
func Polls(limit time.Duration) *backoff.Backoff {
	pauses := attempt.ForegroundPolls
	pauses.Limit = cmp.Or(limit, pauses.Limit)
	return pauses.Start(clock.WallClock)
}

// Call makes one call to a cloud, with a deadline.
func Call[Reply any](ctx context.Context, call func(context.Context) (Reply, error)) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	return call(ctx)
}

// Ask repeats a call that changes nothing, but only a few times: it is for
// when someone is waiting to hear that an endpoint is wrong.
func Ask[Reply any](ctx context.Context, call func(context.Context) (Reply, error)) (Reply, error) {
	return askWithin(ctx, CallTimeout, call)
}

func askWithin[Reply any](ctx context.Context, timeout time.Duration, call func(context.Context) (Reply, error)) (Reply, error) {
	const tries, patience = 6, 10 * time.Second
	pauses := Polls(0)
	began := time.Now()
	for try := 1; ; try++ {
		bounded, cancel := context.WithTimeout(ctx, timeout)
		reply, err := call(bounded)
		cancel()
		if plugins.KindOf(err) != plugins.Transient || try == tries || time.Since(began) > patience {
			return reply, err
		}
		if err := pauses.Wait(ctx); err != nil {
			return reply, err
		}
	}
}

// Persist is [Await] for a call to a cloud: each try has a deadline, and the pauses grow to a minute.
func Persist[Reply any](ctx context.Context, waiting func(error), call func(context.Context) (Reply, error)) (reply Reply, err error) {
	err = Await(ctx, attempt.ForegroundRetries.Limit, waiting, func() (err error) {
		reply, err = Call(ctx, call)
		return err
	})
	return reply, err
}

// Await repeats try, with pauses of up to limit, for as long as it fails with Transient,
// which any error without a kind is. It passes each such failure to waiting, unless that
// is nil. If the context ends first, the error says what was last in the way.
func Await(ctx context.Context, limit time.Duration, waiting func(error), try func() error) error {
	var obstacle error
	for pauses := Polls(limit); ; {
		switch err := try(); {
		case plugins.KindOf(err) != plugins.Transient:
			return err
		case ctx.Err() == nil:
			if obstacle = err; waiting != nil {
				waiting(err)
			}
		}
		if ended := pauses.Wait(ctx); ended != nil && obstacle != nil {
			return fmt.Errorf("%w: %w", ended, obstacle)
		} else if ended != nil {
			return ended
		}
	}
}
