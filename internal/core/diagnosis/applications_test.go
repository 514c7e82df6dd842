package diagnosis

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/domain"
)

// withWeb is healthy, with an application of 200 units that web/0 leads.
func withWeb() Evidence {
	e := healthy()
	revision := domain.CharmRevision{SHA256: "abc", Name: "web"}
	web := Application{Model: "prod", Application: domain.Application{Key: domain.ApplicationKey{Name: "web"}, Life: domain.Alive, Leader: "web/0", Charm: revision}}
	for number := range 200 {
		web.Units = append(web.Units, Unit{Unit: domain.Unit{
			Key: domain.UnitKey{Name: web.Key.Name.Unit(number)}, Life: domain.Alive, Machine: "3", Incarnation: "i", Since: e.Now, Charm: revision,
		}})
	}
	e.Applications = []Application{web}
	return e
}

func TestApplicationFindings(t *testing.T) {
	now := healthy().Now
	units := func(from, to int, change func(*Unit)) func(*Evidence) {
		return func(e *Evidence) {
			for i := from; i < to; i++ {
				change(&e.Applications[0].Units[i])
			}
		}
	}
	fail := func(kind domain.HookKind) func(*Unit) {
		return func(u *Unit) { u.Failure = &domain.HookFailure{Hook: domain.Hook{Kind: kind}} }
	}
	run := func(age time.Duration) func(*Unit) {
		return func(u *Unit) {
			u.Running = &domain.RunningHook{Hook: domain.Hook{Kind: domain.Stop}, Since: now.Add(-age)}
		}
	}
	die := func(age time.Duration) func(*Unit) {
		return func(u *Unit) { u.Life, u.Since = domain.Dying, now.Add(-age) }
	}
	down := func(age time.Duration) func(*Unit) {
		return func(u *Unit) { u.Down, u.DownSince = true, now.Add(-age) }
	}
	block := func(u *Unit) {
		u.Workload = &domain.WorkloadStatus{State: domain.WorkloadBlocked, Message: "\x1b[2J " + string(u.Key.Name)}
	}
	blockAll := func(e *Evidence) {
		e.Applications[0].Status = &domain.WorkloadStatus{State: domain.WorkloadBlocked, Message: "no licence"}
	}
	lack := func(controllers int) func(*Evidence) {
		return func(e *Evidence) {
			for i := range controllers {
				e.SelfReports[i].MissingCharmFiles = []domain.Digest{"abc", "another"}
			}
		}
	}
	type changes = []func(*Evidence)
	for name, test := range map[string]struct {
		changes changes
		// want has a pattern for each finding, in which "*" stands for any text.
		want []string
	}{
		"healthy":         {nil, []string{"ok: 1 checked, with 200 units;*"}},
		"no applications": {changes{func(e *Evidence) { e.Applications = nil }}, nil},
		"without quorum":  {changes{func(e *Evidence) { e.Stale = true }}, nil},
		"one cause for all": {changes{units(0, 200, fail(domain.Install))},
			[]string{`problem: web/0, web/1, web/2, web/3, web/4 and 195 more: the install hook has failed*"muster resolved -m prod --all"*`}},
		"two causes": {changes{units(1, 3, fail(domain.Install)), units(3, 4, fail(domain.Start))},
			[]string{`problem: web/1, web/2: the install*"muster resolved -m prod web/1 web/2"`, "problem: web/3: the start hook*"}},
		"blocked, each in its own words": {changes{units(0, 200, block), blockAll},
			[]string{`problem: *195 more: blocked: "\x1b[2J web/0", among other messages*`}},
		"blocked by its leader":   {changes{blockAll}, []string{`problem: its leader says that it is blocked: "no licence"*`}},
		"obstructed":              {changes{units(1, 2, func(u *Unit) { u.Obstacle = "disk full" })}, []string{`problem: web/1: *"disk full"*`}},
		"a hook of some minutes":  {changes{units(1, 2, run(30*time.Minute))}, []string{"ok: *"}},
		"a hook of hours":         {changes{units(1, 2, run(3*time.Hour))}, []string{"warning: web/1: the stop hook*3 hours*"}},
		"a lost unit's last hook": {changes{units(1, 2, run(3*time.Hour)), units(1, 2, down(time.Hour))}, []string{"problem: web/1: lost*"}},
		"just removed":            {changes{units(1, 2, die(time.Minute))}, []string{"ok: *"}},
		"dying in error": {changes{units(1, 2, die(0)), units(1, 2, fail(domain.Stop))},
			[]string{`problem: web/1: being removed, but the stop*"muster resolved --no-retry -m prod web/1"`}},
		"dying in a hook": {changes{units(1, 2, die(time.Hour)), units(1, 2, run(time.Hour))},
			[]string{`problem: web/1: still not removed after 60 minutes, with the stop hook*"muster remove-unit --force -m prod web/1"`}},
		"a stopped refresh": {changes{func(e *Evidence) { e.Applications[0].Refresh = &domain.Refresh{Stopped: "web/1 failed"} }},
			[]string{"problem: its refresh to local:web-0 has stopped: web/1 failed*"}},
		"a leader that has gone": {changes{func(e *Evidence) { e.Applications[0].Leader = "web/900" }}, []string{"warning: it has no leader*"}},
		"no leader before any unit has begun": {
			changes{func(e *Evidence) { e.Applications[0].Leader = "" }, units(0, 200, func(u *Unit) { u.Incarnation = "" })}, []string{"ok: *"}},
		"a leader just down": {changes{units(0, 1, down(time.Minute))}, []string{"problem: web/0: lost*"}},
		"all down for long": {changes{units(0, 200, down(time.Hour))},
			[]string{"problem: *195 more: lost*", `problem: the agent of its leader, web/0, *no unit is up*"muster add-unit -m prod web"`}},
		"a charm on its way": {changes{lack(2)}, []string{"warning: its charm local:web-0 is missing from these controllers: 0, 1*"}},
		"a charm lost":       {changes{lack(3)}, []string{"problem: no controller that answers has its charm*"}},
	} {
		t.Run(name, func(t *testing.T) {
			e := withWeb()
			for _, change := range test.changes {
				change(&e)
			}
			found := lists.Filter(Diagnose(e), func(f Finding) bool { return f.Check == Applications })
			if len(found) != len(test.want) {
				t.Fatalf("found %q; want %q", found, test.want)
			}
			for i, f := range found {
				pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(test.want[i]), `\*`, ".*") + "$"
				if got := fmt.Sprintf("%s: %s; %s", f.Severity, f.Message, f.NextStep); !regexp.MustCompile(pattern).MatchString(got) {
					t.Errorf("found %s\nwant  %s", got, test.want[i])
				}
			}
		})
	}
}
