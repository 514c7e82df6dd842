package hostbridge

import (
	"context"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/netplan"
	"github.com/muster-ha/muster/plugins"
)

func TestOnlyTwoMinutesOfSilenceUndoAChange(t *testing.T) {
	silent := func(d time.Duration) Probe { return Probe{Took: d, InPlace: true} }
	for name, test := range map[string]struct {
		probes []Probe
		want   Verdict
	}{
		"an answer through the bridge":          {[]Probe{{Took: time.Second, InPlace: true, Answered: true}}, Keep},
		"an answer at the last moment":          {[]Probe{silent(119 * time.Second), {Took: 5 * time.Second, InPlace: true, Answered: true}}, Keep},
		"an answer by the old set-up":           {[]Probe{{Took: time.Second, Answered: true}}, Wait},
		"that, and then silence":                {[]Probe{{Took: time.Second, Answered: true}, silent(119 * time.Second), silent(time.Second)}, Undo},
		"silence":                               {[]Probe{silent(119 * time.Second), silent(time.Second)}, Undo},
		"silence, and a bridge that never came": {[]Probe{{Took: UndoAfter}}, Undo},
		"answers, and a bridge that never came": {[]Probe{{Took: time.Minute, Answered: true}, {Took: time.Minute, Answered: true}}, Keep},
	} {
		watch, verdict := Watch{}, Wait
		for i, probe := range test.probes {
			if verdict != Wait {
				t.Errorf("%s: %s before probe %d", name, verdict, i)
			}
			watch, verdict = Decide(watch, probe)
		}
		if verdict != test.want {
			t.Errorf("%s: got %s, want %s", name, verdict, test.want)
		}
	}
}

const (
	original          = "network: {ethernets: {eth0: {addresses: [10.0.0.5/24]}}}\n"
	own, other, third = "10.0.0.5:17070", "10.0.0.6:17070", "10.0.0.7:17070"
)

var lan = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")}

// host is a System whose network follows one file.
type host struct {
	file    string
	bridged bool
	// before and after are the controllers that answer without the bridge, and with it.
	before, after []string
	// during is called in each call that takes time.
	during func()
}

func (h *host) Links() ([]netplan.Link, error) {
	addresses := []netip.Addr{netip.MustParseAddr("10.0.0.5")}
	if h.bridged {
		return []netplan.Link{{Name: "eth0"}, {Name: "br-eth0", IsBridge: true, Addresses: addresses}}, nil
	}
	return []netplan.Link{{Name: "eth0", MAC: "52:54:00:00:00:01", Addresses: addresses}}, nil
}

func (h *host) Files() (netplan.Files, error) {
	return netplan.Files{netplan.Dir + "/50.yaml": original}, nil
}

func (h *host) Apply(ctx context.Context) error {
	h.during()
	h.bridged = h.bridged || ctx.Err() == nil && read(h.file) != original
	return ctx.Err()
}

func (h *host) DeleteLink(ctx context.Context, _ string) error {
	h.during()
	h.bridged = h.bridged && ctx.Err() != nil
	return ctx.Err()
}

func (h *host) Answering(ctx context.Context, controllers Controllers) []string {
	h.during()
	time.Sleep(answerTimeout)
	up := h.before
	if h.bridged {
		up = h.after
	}
	return slices.DeleteFunc(slices.Clone(controllers.Addresses), func(address string) bool { return ctx.Err() != nil || !slices.Contains(up, address) })
}

func (*host) Check(context.Context, netplan.Files) error { return nil }
func (*host) InstallGuard(context.Context) error         { return nil }
func (*host) StartGuard(context.Context) error           { return nil }

func read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// plan returns a guard whose host has a change waiting.
func plan(t *testing.T, before, after []string) (Guard, *host) {
	h := &host{file: filepath.Join(t.TempDir(), "50.yaml"), before: before, after: after, during: func() {}}
	g := Guard{Dir: DirIn(t.TempDir()), System: h, Clock: clock.WallClock, Logger: slog.New(slog.DiscardHandler)}
	check(t, write(h.file, original))
	check(t, save(g.Dir.pending(), record{Phase: planned, Controllers: Controllers{Addresses: []string{own, other, third}}, Change: netplan.Change{
		Bridges: []netplan.Bridge{{Name: "br-eth0", Port: "eth0", Subnets: lan}}, Before: netplan.Files{h.file: original}, After: netplan.Files{h.file: "bridged"},
	}}))
	return g, h
}

func TestTheGuardEndsTheSameWhereverItIsStopped(t *testing.T) {
	for name, test := range map[string]struct {
		before, after []string
		kept, undone  bool
	}{
		"one of the witnesses answers":       {before: []string{other, third}, after: []string{third}, kept: true},
		"the only controller is on the host": {before: []string{own}, after: []string{own}, kept: true},
		"none answers":                       {before: []string{other}, undone: true},
		"only the host's own answers":        {before: []string{own, other}, after: []string{own}, undone: true},
		"none answered before":               {after: []string{other}},
	} {
		for stopAt, stopped := 1, true; stopped; stopAt++ {
			synctest.Test(t, func(t *testing.T) {
				g, h := plan(t, test.before, test.after)
				ctx, stop := context.WithCancel(t.Context())
				defer stop()
				calls, began := 0, time.Now()
				h.during = func() {
					if calls++; calls == stopAt {
						stop()
					}
				}
				if err := g.Run(ctx); err != nil && !errors.Is(err, context.Canceled) {
					t.Fatal(err)
				}
				stopped = ctx.Err() != nil
				check(t, g.Run(t.Context()))

				took, undone := time.Since(began), read(g.Dir.undone("br-eth0")) != ""
				if h.bridged != test.kept || (read(h.file) == original) == test.kept || undone != test.undone || read(g.Dir.pending()) != "" {
					t.Errorf("%s, stopped at call %d: bridged %t, undone %t, and the file is %q", name, stopAt, h.bridged, undone, read(h.file))
				}
				if undone && (took < UndoAfter || took > UndoAfter+30*time.Second) {
					t.Errorf("%s, stopped at call %d: undone after %s", name, stopAt, took)
				}
			})
		}
	}
}

func TestAnOperatorsEditIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, h := plan(t, []string{other}, nil)
		check(t, write(h.file, "early"))
		check(t, g.Run(t.Context()))
		if read(h.file) != "early" {
			t.Errorf("an edit before the change became %q", read(h.file))
		}

		g, h = plan(t, []string{other}, nil)
		time.AfterFunc(time.Minute, func() { check(t, write(h.file, "late")) })
		check(t, g.Run(t.Context()))
		if kept := read(g.Dir.path("edited", "50.yaml")); read(h.file) != original || kept != "late" {
			t.Errorf("after an edit during the watch the file is %q, and %q is kept", read(h.file), kept)
		}
	})
}

func TestAnUndoneBridgeIsMadeAgainOnlyForARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, h := plan(t, []string{other}, nil)
		expect := func(container domain.MachineID, round int, kind plugins.Kind, text string) {
			t.Helper()
			err := Bridger{Dir: g.Dir, System: h, Logger: g.Logger}.Prepare(t.Context(), Request{Container: container, Round: round, Spaces: []netplan.Space{{Name: "lan", Subnets: lan}}})
			if plugins.KindOf(err) != kind || err != nil && !strings.Contains(err.Error(), text) {
				t.Errorf("%s in round %d: got %v; want %s %q", container, round, err, kind, text)
			}
		}
		expect("1/lxd/0", 0, plugins.Transient, "putting eth0 into br-eth0")
		check(t, g.Run(t.Context()))
		expect("1/lxd/0", 0, plugins.Invalid, "could not reach a controller at "+other)
		expect("1/lxd/0", 0, plugins.Invalid, "undid")
		expect("1/lxd/1", 3, plugins.Invalid, "undid")
		expect("1/lxd/0", 1, plugins.Transient, "putting eth0 into br-eth0")
		expect("1/lxd/1", 4, plugins.Transient, "putting eth0 into br-eth0")

		check(t, g.forget())
		h.bridged = true
		expect("1/lxd/0", 1, "", "")
	})
}
