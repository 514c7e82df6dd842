package unitstate_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/muster-ha/muster/internal/core/domain"
)

var write = flag.Bool("write", false, "write what happens into the transcripts")

// TestTranscripts plays each file in testdata. A paragraph has events, "----", and what the
// unit then does until it waits. The event "deploy" begins again with a new unit.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no transcripts: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want))
			if *write {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("(-want +got); if the change is meant, run with -write:\n%s", diff)
			}
		})
	}
}

func play(t *testing.T, transcript string) string {
	var w *world
	var played []string
	for paragraph := range strings.SplitSeq(strings.TrimSpace(transcript), "\n\n") {
		events, _, _ := strings.Cut(paragraph, "\n----")
		for event := range strings.SplitSeq(events, "\n") {
			if event == "deploy" {
				w = newWorld(t)
			} else if !strings.HasPrefix(event, "#") {
				w.apply(event)
			}
		}
		w.settle()
		played = append(played, strings.Join(append([]string{events, "----"}, w.log...), "\n"))
		w.log = nil
	}
	return strings.Join(played, "\n\n") + "\n"
}

func TestWhateverHappensOrderIsKeptAndRemovalEnds(t *testing.T) {
	events := []string{
		"config", "lead", "lose-lead", "leader-set", "add-storage data/0", "add-storage logs/1", "refresh", "refresh --force-units",
		"resolved", "reboot", "pass 7m", "set-clock-back 1h", "obstacle", "backup", "restore", "exec", "exec crashes", "exec asks-for-too-much",
		"task backup", "task parallel",
	}
	hooks := []string{"install", "start", "config-changed", "upgrade-charm", "leader-elected", "update-status", "data-storage-attached", "stop", "unpack"}
	behaviours := []string{"fails", "crashes", "is-interrupted", "reports", "reboots", "reboots-now", "sets-status"}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		for _, event := range []string{"retry-hooks", "status-interval 5m", "backup"} {
			w.apply(event)
		}
		t.Repeat(map[string]func(*rapid.T){
			"event": func(t *rapid.T) { w.apply(rapid.SampledFrom(events).Draw(t, "event")) },
			"fault": func(t *rapid.T) {
				w.once[rapid.SampledFrom(hooks).Draw(t, "hook")] = rapid.SampledFrom(behaviours).Draw(t, "behaviour")
			},
			"steps": func(t *rapid.T) {
				for range rapid.IntRange(1, 12).Draw(t, "steps") {
					w.step()
				}
			},
		})
		w.apply("remove")
		for range len(hooks) {
			w.pass(time.Hour)
		}
		if !w.gone {
			t.Fatalf("the unit has not gone:\n%s", strings.Join(w.log, "\n"))
		}
		checkOrder(t, w.ran)
	})
}

func checkOrder(t *rapid.T, ran []domain.Hook) {
	needs := map[domain.HookKind]domain.HookKind{
		domain.ConfigChanged: domain.Install, domain.UpgradeCharm: domain.Install, domain.LeaderElected: domain.Install,
		domain.Start: domain.ConfigChanged, domain.UpdateStatus: domain.Start, domain.Stop: domain.Start, domain.Remove: domain.Install,
		domain.StorageDetaching: domain.StorageAttached,
	}
	var kinds []domain.HookKind
	for _, hook := range ran {
		once := hook.Kind == domain.Install || hook.Kind == domain.Stop
		if first, has := needs[hook.Kind]; has && !slices.Contains(kinds, first) || slices.Contains(kinds, domain.Remove) || once && slices.Contains(kinds, hook.Kind) {
			t.Fatalf("%s ran after %v", hook.Name(), kinds)
		}
		kinds = append(kinds, hook.Kind)
	}
	if slices.Contains(kinds, domain.Start) != slices.Contains(kinds, domain.Stop) || slices.Contains(kinds, domain.Install) != slices.Contains(kinds, domain.Remove) {
		t.Fatalf("the teardown is not complete: %v", kinds)
	}
}

func TestUnitsThatStartTogetherSpreadTheirUpdateStatus(t *testing.T) {
	perMinute := map[time.Duration]int{}
	for n := range 500 {
		w := newWorld(t)
		w.view.Unit.Key.Name = domain.ApplicationName("web").Unit(n)
		w.apply("status-interval 5m")
		perMinute[(w.settle().Until.Sub(epoch)%(5*time.Minute))/time.Minute]++
	}
	for minute := range time.Duration(5) {
		if count := perMinute[minute]; count < 60 || count > 140 {
			t.Errorf("of 500 units, %d run it in minute %d of 5", count, minute)
		}
	}
}
