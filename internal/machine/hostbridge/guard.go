package hostbridge

import (
	"context"
	stderrors "errors"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/machine/netplan"
)

const probeInterval = time.Second

// Guard carries out the change that is under way.
type Guard struct {
	Dir    Dir
	System System
	Clock  clock.Clock
	Logger *slog.Logger
}

// Run returns once the change has been kept or undone. After an error it can be run again.
func (g Guard) Run(ctx context.Context) error {
	for {
		r, found, err := load(g.Dir.pending())
		if !found {
			return err
		}
		g.Logger.InfoContext(ctx, string(r.Phase), "change", r.String())
		switch r.Phase {
		case planned:
			err = g.begin(ctx, r)
		case applying:
			err = g.apply(ctx, r)
		case watching:
			err = g.watch(ctx, r)
		case undoing:
			err = g.undo(ctx, r)
		default:
			err = errors.Errorf("%s has the unknown phase %q", g.Dir.pending(), r.Phase)
		}
		if err != nil {
			return err
		}
	}
}

func (g Guard) advance(r record, next phase) error {
	r.Phase = next
	return save(g.Dir.pending(), r)
}

// forget ends a change without undoing it.
func (g Guard) forget() error {
	return stderrors.Join(os.Remove(g.Dir.pending()), atomicfile.SyncDir(string(g.Dir)))
}

// begin drops a change that could not be judged, or whose files have changed
// since it was planned. The agent then plans again.
func (g Guard) begin(ctx context.Context, r record) error {
	for path, before := range r.Before {
		if content, _ := os.ReadFile(path); string(content) != before {
			g.Logger.WarnContext(ctx, "changing nothing, since a file is not as it was", "file", path)
			return g.forget()
		}
		if err := write(g.Dir.path("before-"+r.Bridges[0].Name, filepath.Base(path)), before); err != nil {
			return err
		}
	}
	links, err := g.System.Links()
	if err != nil {
		return err
	}
	r.Controllers.Addresses = witnesses(g.System.Answering(ctx, r.Controllers), links)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if len(r.Controllers.Addresses) == 0 {
		g.Logger.WarnContext(ctx, "changing nothing, since no controller answers")
		return g.forget()
	}
	return g.advance(r, applying)
}

// witnesses leaves out a controller on this host, which answers however cut
// off the host is, unless there is no other.
func witnesses(answering []string, links []netplan.Link) []string {
	others := slices.DeleteFunc(slices.Clone(answering), func(address string) bool {
		endpoint, _ := netip.ParseAddrPort(address)
		return slices.ContainsFunc(links, func(link netplan.Link) bool { return slices.Contains(link.Addresses, endpoint.Addr()) })
	})
	if len(others) == 0 {
		return answering
	}
	return others
}

// apply goes on to watch after a failure too, which may have changed anything.
func (g Guard) apply(ctx context.Context, r record) error {
	err := g.replace(r.Before, r.After)
	if err == nil {
		err = g.System.Apply(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		g.Logger.ErrorContext(ctx, "applying the change failed", "error", err)
	}
	return g.advance(r, watching)
}

func (g Guard) watch(ctx context.Context, r record) error {
	for last := g.Clock.Now(); ; {
		if err := loop.Pause(ctx, g.Clock, probeInterval, nil); err != nil {
			return err
		}
		links, err := g.System.Links()
		probe := Probe{InPlace: err == nil && !slices.ContainsFunc(r.Bridges, func(b netplan.Bridge) bool { return !b.InPlace(links) })}
		probe.Answered = len(g.System.Answering(ctx, r.Controllers)) > 0
		if ctx.Err() != nil {
			return ctx.Err()
		}
		now := g.Clock.Now()
		probe.Took, last = now.Sub(last), now
		var verdict Verdict
		switch r.Watch, verdict = Decide(r.Watch, probe); verdict {
		case Keep:
			g.Logger.InfoContext(ctx, "a controller answers, so the change stays")
			return g.forget()
		case Undo:
			return g.advance(r, undoing)
		case Wait:
			// A full disk must not start the wait again and again.
			if err := g.advance(r, watching); err != nil {
				g.Logger.WarnContext(ctx, "cannot record the wait", "error", err)
			}
		}
	}
}

func (g Guard) undo(ctx context.Context, r record) error {
	if err := g.replace(r.After, r.Before); err != nil {
		return err
	}
	// netplan leaves a bridge that it no longer knows, with its addresses.
	var failures []error
	for _, bridge := range r.Bridges {
		failures = append(failures, g.System.DeleteLink(ctx, bridge.Name))
	}
	if err := stderrors.Join(append(failures, g.System.Apply(ctx))...); err != nil && len(g.System.Answering(ctx, r.Controllers)) == 0 {
		return errors.Annotate(err, "undoing the change")
	}
	return stderrors.Join(os.Rename(g.Dir.pending(), g.Dir.undone(r.Bridges[0].Name)), atomicfile.SyncDir(string(g.Dir)))
}

// replace writes files. It first sets aside any that someone else has edited.
func (g Guard) replace(expected, wanted netplan.Files) error {
	for path, content := range wanted {
		found, err := os.ReadFile(path)
		if string(found) == content {
			continue
		}
		if err == nil && string(found) != expected[path] {
			if err := write(g.Dir.path("edited", filepath.Base(path)), string(found)); err != nil {
				return err
			}
		}
		if err := write(path, content); err != nil {
			return err
		}
	}
	return nil
}
