package containerprovisioner

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/lxdinstall"
)

var installBackoff = backoff.Policy{First: time.Minute, Limit: 15 * time.Minute}

var errInstalling = errors.New("the host is installing LXD")

// installer installs LXD in the background, for all the containers that wait for it.
type installer struct {
	installed func() bool
	install   func(context.Context, lxdinstall.Options) error
	clock     clock.Clock
	logger    *slog.Logger
	running   sync.WaitGroup

	mu   sync.Mutex
	busy bool
	// failure ended the last try, and the next is not due before retryAt.
	failure error
	tries   int
	retryAt time.Time
	// options and rounds are the model's settings and each container's count of
	// retry-provisioning, as last seen. A change to either ends the pause.
	options lxdinstall.Options
	rounds  map[domain.MachineID]int
}

func newInstaller(config Config) *installer {
	return &installer{
		installed: lxdinstall.Installed, clock: config.Clock, logger: config.Logger, rounds: map[domain.MachineID]int{},
		install: func(ctx context.Context, options lxdinstall.Options) error {
			return lxdinstall.Install(ctx, filepath.Join(config.DataDir, "lxd-install"), options)
		},
	}
}

// ensure returns nil if the host has LXD. Otherwise it starts a try if one is
// due, which lasts until ctx ends at the latest, and returns why there is no LXD yet.
func (i *installer) ensure(ctx context.Context, host *hostSettings, container domain.Machine) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if !i.busy && i.installed() {
		return nil
	}
	options := lxdinstall.OptionsOf(host.model, host.deployed)
	retryAsked := container.Round != i.rounds[container.Key.ID]
	if !i.busy && (options != i.options || retryAsked) {
		i.failure, i.tries, i.retryAt = nil, 0, time.Time{}
	}
	i.rounds[container.Key.ID] = container.Round
	if !i.busy && !i.clock.Now().Before(i.retryAt) {
		i.busy, i.options = true, options
		i.running.Go(func() { i.try(ctx, options) })
	}
	if i.failure != nil {
		return fmt.Errorf("the host has no LXD, and cannot install it: %w; set the model's proxies, or install LXD on machine %s yourself; "+
			"trying again within %.0f minutes, or on retry-provisioning", i.failure, container.Key.ID.Host(), installBackoff.Limit.Minutes())
	}
	return errInstalling
}

func (i *installer) try(ctx context.Context, options lxdinstall.Options) {
	i.logger.InfoContext(ctx, "installing LXD")
	err := i.install(ctx, options)
	i.mu.Lock()
	defer i.mu.Unlock()
	pause := installBackoff.Delay(i.tries)
	i.busy, i.failure, i.tries, i.retryAt = false, err, i.tries+1, i.clock.Now().Add(pause)
	if err != nil && ctx.Err() == nil {
		i.logger.WarnContext(ctx, "cannot install LXD", "error", err, "next-try-in", pause)
	}
}

// wait returns once no try is running.
func (i *installer) wait() { i.running.Wait() }
