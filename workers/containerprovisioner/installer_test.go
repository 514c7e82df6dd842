package containerprovisioner

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/juju/clock/testclock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/lxdinstall"
	"github.com/muster-ha/muster/internal/provision/attempt"
)

func TestAFailedInstallBacksOffUntilSomethingChanges(t *testing.T) {
	clock := testclock.NewClock(time.Now())
	i := newInstaller(Config{Clock: clock, Logger: slog.New(slog.DiscardHandler)})
	tries, installed := 0, false
	i.installed = func() bool { return installed }
	i.install = func(_ context.Context, options lxdinstall.Options) error {
		tries++
		if installed = options.SnapProxy.IsSet(); !installed {
			return errors.New("no route")
		}
		return nil
	}
	host, container := &hostSettings{}, domain.Machine{Key: domain.MachineKey{ID: "3/lxd/0"}}
	expect := func(after time.Duration, wantTries int, want string) {
		t.Helper()
		clock.Advance(after)
		got := fmt.Sprint(i.ensure(t.Context(), host, container))
		if i.wait(); tries != wantTries || !strings.Contains(got, want) {
			t.Fatalf("%d tries, and %q; want %d, and %q", tries, got, wantTries, want)
		}
	}
	expect(0, 1, "is installing")
	expect(59*time.Second, 1, "cannot install it: no route")
	expect(time.Second, 2, "on machine 3 yourself")
	expect(time.Minute, 2, "no route")
	container.Round++
	expect(0, 3, "is installing")
	host.model.SnapProxy.HTTPS = "http://proxy"
	expect(0, 4, "is installing")
	expect(0, 4, "<nil>")
}

func TestOnlyADeployedHostOfItsOwnIsBridged(t *testing.T) {
	for _, test := range []struct {
		ownsHost, deployed bool
		method             config.ContainerNetworking
	}{{false, true, ""}, {true, false, "provider"}, {true, true, "local"}} {
		// With no system and no client, any look at the host's network would panic.
		p := &preparer{config: Config{OwnsHost: test.ownsHost}, installer: &installer{installed: func() bool { return test.ownsHost }}}
		p.host.Store(&hostSettings{deployed: test.deployed, model: config.ModelSettings{ContainerNetworking: test.method}})
		job := attempt.Job{Provisioning: domain.Provisioning{Machine: &domain.Machine{}}}
		job.Spec.Constraints.Spaces.Include = []string{"db"}
		if err := p.prepare(t.Context(), job); err != nil || p.viaNAT(t.Context(), job.Spec) != nil {
			t.Errorf("%+v: got %v, or another NIC", test, err)
		}
	}
}
