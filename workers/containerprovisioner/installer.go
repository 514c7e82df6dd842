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

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/lxdinstall"
)

const (
	firstInstallPause   = time.Minute
	longestInstallPause = 15 * time.Minute
)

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
	pause   time.Duration
	retryAt time.Time
	// options and rounds are what has been asked for. A change ends the pause.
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
// due, which lasts until ctx ends at the latest, and says how things stand.
func (i *installer) ensure(ctx context.Context, terms *terms, container domain.Machine) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if !i.busy && i.installed() {
		return nil
	}
	options := lxdinstall.OptionsOf(terms.model, terms.deployed)
	if !i.busy && (options != i.options || container.Round != i.rounds[container.Key.ID]) {
		i.failure, i.pause, i.retryAt = nil, 0, time.Time{}
	}
	i.rounds[container.Key.ID] = container.Round
	if !i.busy && !i.clock.Now().Before(i.retryAt) {
		i.busy, i.options = true, options
		i.running.Go(func() { i.try(ctx, options) })
	}
	if i.failure != nil {
		return fmt.Errorf("the host has no LXD, and cannot install it: %w; set the model's proxies, or install LXD on machine %s yourself; "+
			"trying again within %.0f minutes, or on retry-provisioning", i.failure, container.Key.ID.Host(), longestInstallPause.Minutes())
	}
	return errInstalling
}

func (i *installer) try(ctx context.Context, options lxdinstall.Options) {
	i.logger.InfoContext(ctx, "installing LXD")
	err := i.install(ctx, options)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.busy, i.failure, i.pause = false, err, min(max(2*i.pause, firstInstallPause), longestInstallPause)
	i.retryAt = i.clock.Now().Add(i.pause)
	if err != nil && ctx.Err() == nil {
		i.logger.WarnContext(ctx, "cannot install LXD", "error", err, "next-try-in", i.pause)
	}
}

// wait returns once no try is running.
func (i *installer) wait() { i.running.Wait() }
