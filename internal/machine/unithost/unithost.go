// Package unithost is what the units of one machine share: the machine lock, the hook
// runner, the charms that have been downloaded, and the boot.
package unithost

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/machine/hookrun"
	"github.com/muster-ha/muster/internal/machine/hooktool/wire"
	"github.com/muster-ha/muster/internal/machine/jujupaths"
	"github.com/muster-ha/muster/internal/machine/rootshell"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
)

const (
	kernelBootID = "/proc/sys/kernel/random/boot_id"
	// restartFile, in the data folder, changes with each restart of the agent that stands for a reboot.
	restartFile   = "boot"
	rebootTimeout = time.Minute
	// passableMode lets other users through the data folder, without listing it. Its secrets have modes of their own.
	passableMode = 0o711
)

// Config is what a Host needs.
type Config struct {
	// Files is the agent's data folder.
	Files unitfiles.Root
	// OwnsHost allows reboots, Juju's paths, and storage outside the data folder.
	OwnsHost bool
	// HookTool is the hook tools' program, or nil for the one that is built into the agent.
	HookTool []byte
	// Download fetches a charm or a resource from the controllers, into a folder.
	Download func(context.Context, blobs.Dir, domain.Digest) error
	// Clock times the hooks, and the pauses between downloads.
	Clock clock.Clock
}

// Host is one machine, as its units see it.
type Host struct {
	Config
	Lock Lock
	// ExecAddress is where the agent listens for juju-exec. Prepare writes it where that looks.
	ExecAddress string
	// Records is taken to read or write a unit's record, and Folders to fill or
	// delete its folder. They are apart so that no hook waits for a large charm.
	Records, Folders Turns

	mu     sync.Mutex
	runner *hookrun.Runner
	boot   unitstate.BootID
	// downloads has a lock for each archive, so that units which need the same one fetch it once.
	downloads map[domain.Digest]Lock
}

// New returns a host. It touches no file, as most machines have no units.
func New(config Config) *Host {
	return &Host{
		Config: config, Lock: newLock(), ExecAddress: "@muster-exec-" + domain.NewUUID(),
		Records: newTurns(), Folders: newTurns(), downloads: map[domain.Digest]Lock{},
	}
}

// Lock is held by one goroutine at a time, and granted in the order of asking.
// Sending takes it, so that the wait can be part of a select.
type Lock chan struct{}

func newLock() Lock { return make(Lock, 1) }

// Release gives up the lock.
func (l Lock) Release() { <-l }

// Prepare readies the machine for hooks, unless that is done. It ends any hook that an earlier agent left running.
func (h *Host) Prepare() (*hookrun.Runner, unitstate.BootID, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.runner != nil {
		return h.runner, h.boot, nil
	}
	boot, err := ReadBoot(h.Files)
	if err != nil {
		return nil, "", err
	}
	if h.OwnsHost {
		if err := os.Chmod(string(h.Files), passableMode); err != nil {
			return nil, "", errors.Annotate(err, "letting workloads reach their files")
		}
	}
	runner, err := hookrun.New(hookrun.Config{Dir: h.Files.Runner(), Clock: h.Clock, Program: h.HookTool})
	if err != nil {
		return nil, "", errors.Annotate(err, "installing the hook tools")
	}
	// It is of no use after a crash, so it need not be written safely.
	if err := os.WriteFile(filepath.Join(h.Files.Runner(), wire.ExecAddressFile), []byte(h.ExecAddress), 0o600); err != nil {
		return nil, "", errors.Annotate(err, "installing juju-exec")
	}
	h.runner, h.boot = runner, boot
	return h.runner, h.boot, nil
}

// UpdateJujuPaths has Juju's paths match the units' folders. It is cheap
// enough to call before each hook, since a Juju agent may come or go at any time.
func (h *Host) UpdateJujuPaths() error {
	if !h.OwnsHost {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return jujupaths.Standard.Update(h.Files)
}

func (h *Host) restartPath() string { return filepath.Join(string(h.Files), restartFile) }

// Reboot begins a reboot. On a shared host it changes the boot id instead, and
// returns agentconfig.ErrRestart, which the caller must pass up to the engine.
func (h *Host) Reboot(ctx context.Context) error {
	if h.OwnsHost {
		return errors.Annotate(rootshell.Run(ctx, rebootTimeout, "systemctl reboot"), "rebooting")
	}
	if err := atomicfile.Write(h.restartPath(), []byte("+"+domain.NewUUID()), 0o600); err != nil {
		return errors.Annotate(err, "recording a restart in place of a reboot")
	}
	return agentconfig.ErrRestart
}
