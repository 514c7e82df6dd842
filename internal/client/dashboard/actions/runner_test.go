package actions

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/clientstore"
)

// rig is a runner whose CLI only notes what it is given. Each command takes a second of simulated time.
type rig struct {
	*testing.T
	*Runner
	// dryRun is what a dry run prints, and it fails if that is empty. ran has the other command lines.
	dryRun string
	ran    []string
}

func inBubble(t *testing.T, story func(*rig)) {
	t.Setenv("MUSTER_DATA", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		env, record := &command.Env{}, clientstore.Controller{Name: "site", UUID: "one", User: "admin"}
		if err := env.OpenStore(); err != nil {
			t.Fatal(err)
		}
		if err := env.Store.Add(record); err != nil {
			t.Fatal(err)
		}
		r := &rig{T: t, dryRun: "will remove web/0"}
		r.Runner = NewRunner(t.Context(), env, &command.Conn{Record: record}, func(_ context.Context, env *command.Env, args []string) int {
			time.Sleep(time.Second)
			if slices.Contains(args, "--dry-run") {
				if r.dryRun == "" {
					return 1
				}
				_ = env.Printf("%s", r.dryRun)
			} else {
				r.ran = append(r.ran, strings.Join(args, " "))
			}
			return 0
		})
		defer r.Close()
		story(r)
	})
}

func (r *rig) send(action Name, target string) RunID {
	r.Helper()
	id, err := r.Start(Request{Action: action, Model: "prod", Form: url.Values{TargetField: {target}}})
	if err != nil {
		r.Fatal(err)
	}
	return id
}

// want waits for every step, and checks a run's stage and all that has been run.
func (r *rig) want(id RunID, stage Stage, ran ...string) Run {
	r.Helper()
	r.running.Wait()
	run, _ := r.Find(id)
	if run.Stage != stage || !slices.Equal(r.ran, ran) {
		r.Fatalf("the run is %s with %q, after %q; want %s after %q", run.Stage, run.Output, r.ran, stage, ran)
	}
	return run
}

func TestADestructiveCommandRunsOnceAndOnlyAsAgreed(t *testing.T) {
	inBubble(t, func(r *rig) {
		id := r.send(RemoveUnit, "web/0")
		r.Agree(id, Run{}.Offer())
		first := r.want(id, Asking)
		r.Agree(id, "another offer")
		r.want(id, Asking)

		r.dryRun += ", and release its machine"
		r.Agree(id, first.Offer())
		second := r.want(id, Asking)
		if !second.Changed || !strings.Contains(second.Output, "release") {
			r.Errorf("the second question is %+v", second)
		}
		r.Agree(id, first.Offer())
		r.want(id, Asking)

		for range 2 {
			r.Agree(id, second.Offer())
			r.Agree(id, second.Offer())
			r.want(r.send(RemoveUnit, "web/0"), Done, "remove-unit -m site:prod --no-prompt -- web/0")
		}
	})
}

func TestCommandsRunOnceEachInTheOrderOfAsking(t *testing.T) {
	inBubble(t, func(r *rig) {
		var last RunID
		var want []string
		for n := range 30 {
			r.send(Resolve, fmt.Sprint("web/", n))
			last, want = r.send(Resolve, fmt.Sprint("web/", n)), append(want, fmt.Sprint("resolved -m site:prod -- web/", n))
		}
		r.want(last, Done, want...)
	})
}

func TestClosingStartsNoQueuedCommand(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.send(Resolve, "web/0")
		queued := r.send(Resolve, "web/1")
		synctest.Wait()
		r.Close()
		r.want(queued, Queued, "resolved -m site:prod -- web/0")
	})
}

func TestBytesThatAreNotTextAreRefused(t *testing.T) {
	inBubble(t, func(r *rig) { r.want(r.send(Resolve, "web/\xff"), Failed) })
}

func TestNothingRunsOnceTheNameStandsForAnotherCluster(t *testing.T) {
	inBubble(t, func(r *rig) {
		id := r.send(RemoveUnit, "web/0")
		asking := r.want(id, Asking)
		if err := r.env.Store.Update("site", func(c *clientstore.Controller) { c.UUID = "two" }); err != nil {
			r.Fatal(err)
		}
		r.Agree(id, asking.Offer())
		r.want(id, Failed)
	})
}

func TestAFailedDryRunIsShownAsOne(t *testing.T) {
	inBubble(t, func(r *rig) {
		id := r.send(RemoveUnit, "web/0")
		asking := r.want(id, Asking)
		r.dryRun = ""
		r.Agree(id, asking.Offer())
		if failed := r.want(id, Failed); slices.Contains(asking.Args, "--dry-run") || !slices.Contains(failed.Args, "--dry-run") {
			r.Errorf("the question shows %q, and the failure %q", asking.Args, failed.Args)
		}
	})
}
