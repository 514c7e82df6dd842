package hostbridge

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/netplan"
	"github.com/muster-ha/muster/plugins"
)

// Bridger plans bridges in the agent, and has the guard make them. It takes one call at a time.
type Bridger struct {
	Dir    Dir
	System System
	Logger *slog.Logger
}

// Request is a container's need for bridges.
type Request struct {
	Container domain.MachineID
	// Round grows each time an operator asks for the container again.
	Round       int
	Spaces      []netplan.Space
	Controllers Controllers
}

// Prepare returns nil once the host has every bridge that it can have in the
// container's spaces. Till then it has the guard make them, and its error says
// what the container waits for. The error is Invalid if such a bridge has been
// undone: only an operator's retry cuts the host off a second time.
func (b Bridger) Prepare(ctx context.Context, request Request) error {
	if pending, found, err := load(b.Dir.pending()); err != nil {
		return err
	} else if found {
		return b.await(ctx, pending)
	}
	if len(request.Spaces) == 0 {
		return nil
	}
	links, err := b.System.Links()
	if err != nil {
		return err
	}
	files, err := b.System.Files()
	if err != nil {
		return err
	}
	change, obstacles := netplan.Plan(files, links, request.Spaces)
	if obstacles != nil {
		b.Logger.WarnContext(ctx, "cannot make a bridge", "machine", request.Container, "error", obstacles)
	}
	if len(change.Bridges) == 0 {
		return nil
	}
	if err := b.refuseRepeat(change, request); err != nil {
		return err
	}
	maps.Copy(files, change.After)
	if err := b.System.Check(ctx, files); err != nil {
		b.Logger.WarnContext(ctx, "cannot make a bridge: netplan does not accept the change", "machine", request.Container, "error", err)
		return ctx.Err()
	}
	// From the moment that the record exists, a boot must start the guard.
	if err := b.System.InstallGuard(ctx); err != nil {
		return errors.Annotatef(err, "installing %s", guardUnitName)
	}
	pending := record{Change: change, Phase: planned, Controllers: request.Controllers}
	if err := save(b.Dir.pending(), pending); err != nil {
		return err
	}
	return b.await(ctx, pending)
}

func (b Bridger) await(ctx context.Context, pending record) error {
	if err := b.System.StartGuard(ctx); err != nil {
		return errors.Annotatef(err, "starting %s", guardUnitName)
	}
	return errors.Errorf("the host is putting %s", pending)
}

// refuseRepeat fails if one of the change's bridges has been undone, unless the
// container has been halted for that and asked for again.
func (b Bridger) refuseRepeat(change netplan.Change, request Request) error {
	paths, err := filepath.Glob(b.Dir.undone("*"))
	if err != nil {
		return err
	}
	for _, path := range paths {
		undone, _, err := load(path)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(undone.Bridges, func(bridge netplan.Bridge) bool { return change.HasPort(bridge.Port) }) {
			continue
		}
		if round, halted := undone.Halted[request.Container]; halted && request.Round > round {
			if err := os.Remove(path); err != nil {
				return err
			}
			continue
		}
		if undone.Halted == nil {
			undone.Halted = map[domain.MachineID]int{}
		}
		undone.Halted[request.Container] = request.Round
		if err := save(path, undone); err != nil {
			return err
		}
		return plugins.Errorf(plugins.Invalid, "the host undid putting %s, since for %.0f minutes afterwards it could not reach a controller at %s",
			undone, UndoAfter.Minutes(), strings.Join(undone.Controllers.Addresses, " or "))
	}
	return nil
}
