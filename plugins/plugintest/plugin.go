package plugintest

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/juju/retry"

	"github.com/muster-ha/muster/plugins"
)

// plugin is the process under test. It repeats calls as muster would, and fails
// the test if they do not end as expected.
type plugin struct {
	*testing.T
	config Config
	client *plugins.Client
	// sparesKept is what the last Configure said.
	sparesKept bool
}

func (p *plugin) launch() {
	p.Helper()
	ctx, cancel := p.deadline()
	defer cancel()
	logger := slog.New(slog.NewTextHandler(p.Output(), nil))
	client, err := plugins.Launch(ctx, plugins.LaunchConfig{Path: p.config.Binary, Logger: logger})
	if err != nil {
		p.Fatal(err)
	}
	p.client = client
}

func (p *plugin) configure() {
	p.Helper()
	p.must("Configure", func(ctx context.Context) error {
		site, err := p.client.Configure(ctx, p.config.Cloud)
		p.sparesKept = site.SparesKept
		if site.RequestLifetime < 0 {
			p.Errorf("RequestLifetime is %s; want it not negative", site.RequestLifetime)
		}
		return err
	})
}

// restart kills the plugin, which loses all that it kept only in memory.
func (p *plugin) restart() {
	p.Helper()
	p.client.Close()
	p.launch()
	p.configure()
}

// deadline does not derive from the test's context, which ends before clean-up.
func (p *plugin) deadline() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), p.config.Timeout)
}

// try repeats a call for as long as it is Transient, as muster would.
func (p *plugin) try(call func(context.Context) error) error {
	giveUp := time.Now().Add(p.config.Timeout)
	delay := retry.ExpBackoff(20*time.Millisecond, time.Second, 2, false)
	for tries := 0; ; tries++ {
		ctx, cancel := p.deadline()
		err := call(ctx)
		cancel()
		if plugins.KindOf(err) != plugins.Transient || time.Now().After(giveUp) || p.exited() {
			return err
		}
		time.Sleep(delay(0, tries))
	}
}

func (p *plugin) exited() bool {
	select {
	case <-p.client.Exited():
		return true
	default:
		return false
	}
}

func (p *plugin) must(what string, call func(context.Context) error) {
	p.Helper()
	if err := p.try(call); err != nil {
		p.Fatalf("%s failed as %s: %v", what, plugins.KindOf(err), err)
	}
}

func (p *plugin) mustFail(what string, want plugins.Kind, call func(context.Context) error) {
	p.Helper()
	if err := p.try(call); plugins.KindOf(err) != want {
		p.Fatalf("%s returned %v, of kind %q; want kind %q", what, err, plugins.KindOf(err), want)
	}
}

// list leaves out instances with unreadable marks, which may be anyone's.
func (p *plugin) list(cluster plugins.ClusterID) []plugins.Instance {
	p.Helper()
	instances := fetch(p, "List", func(ctx context.Context) ([]plugins.Instance, error) { return p.client.List(ctx, cluster) })
	return slices.DeleteFunc(instances, func(i plugins.Instance) bool {
		return i.State == plugins.StateUnknown && i.Mark == plugins.Mark{}
	})
}

func (p *plugin) marking(id plugins.InstanceID, mark plugins.Mark) func(context.Context) error {
	return func(ctx context.Context) error { return p.client.Mark(ctx, id, mark) }
}

func (p *plugin) mark(id plugins.InstanceID, mark plugins.Mark) {
	p.Helper()
	p.must("Mark", p.marking(id, mark))
}

// releasing is one call of Release, which need not finish it.
func (p *plugin) releasing(id plugins.InstanceID, mark plugins.Mark) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := p.client.Release(ctx, id, mark)
		return err
	}
}

func (p *plugin) release(id plugins.InstanceID, mark plugins.Mark) (progress plugins.ReleaseProgress) {
	p.Helper()
	p.must("Release", func(ctx context.Context) (err error) {
		progress, err = p.client.Release(ctx, id, mark)
		if err == nil && !progress.Done {
			return errors.New("it is not done: " + progress.Message)
		}
		return err
	})
	return progress
}

// dispose releases an instance at the end of a test, even one that was kept.
func (p *plugin) dispose(id plugins.InstanceID, mark plugins.Mark) {
	p.Helper()
	if p.release(id, mark).Kept {
		unkept := mark
		if unkept.Tenure == plugins.Surrendered {
			unkept.Tenure = plugins.Adopted
		}
		p.mark(id, unkept)
		p.release(id, mark)
	}
}

// fetch is must for a call that has a result.
func fetch[T any](p *plugin, what string, call func(context.Context) (T, error)) (result T) {
	p.Helper()
	p.must(what, func(ctx context.Context) (err error) {
		result, err = call(ctx)
		return err
	})
	return result
}
