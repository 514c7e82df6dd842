package status

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// scene is the application web, whose units are all on machine 4.
type scene struct {
	View
	Workloads
}

type step func(*scene)

// newScene returns web as it is after a deploy and some steps, each of which acts on web/0.
func newScene(units int, steps ...step) scene {
	revision := domain.CharmRevision{SHA256: "old", Name: "web"}
	s := scene{View: view(presence.Attached), Workloads: Workloads{
		Applications: []domain.Application{{Key: domain.ApplicationKey{Name: "web"}, Life: domain.Alive, Charm: revision, Leader: "web/0", LeaderEpoch: 1}},
		Machines:     map[domain.MachineID]domain.Provisioning{"4": machine()},
	}}
	s.Settings.RetryHooks = true
	for number := range units {
		s.Units = append(s.Units, domain.Unit{
			Key: domain.UnitKey{Name: domain.ApplicationName("web").Unit(number)}, Life: domain.Alive, Machine: "4", Charm: revision, Since: noon,
		})
	}
	for _, apply := range steps {
		apply(&s)
	}
	return s
}

func (s scene) application() *musterv1.Application { return s.View.Applications(s.Workloads)[0] }

func onMachine(changes ...change) step {
	return func(s *scene) { s.Machines["4"] = machine(changes...) }
}

func onUnit(change func(*domain.Unit)) step { return func(s *scene) { change(&s.Units[0]) } }

func begun(s *scene) {
	s.Machines["4"], s.Units[0].Incarnation = machine(started), "i"
}

// caughtUp has every unit run all the hooks that it owes.
func caughtUp(s *scene) {
	begun(s)
	for i, c := range s.Contexts() {
		for hook, owes := c.Owed(); owes; hook, owes = c.Owed() {
			c.Unit.Progress = c.Unit.Progress.After(hook, c.Goal(), c.Unit.Charm.String())
		}
		s.Units[i].Progress, s.Units[i].Incarnation = c.Unit.Progress, "i"
	}
}

func says(state domain.WorkloadState) step {
	return onUnit(func(u *domain.Unit) { u.Workload = &domain.WorkloadStatus{State: state, Message: "said", Since: noon} })
}

func fails(kind domain.HookKind) step {
	return onUnit(func(u *domain.Unit) {
		u.Failure = &domain.HookFailure{Hook: domain.Hook{Kind: kind}, ExitCode: 3, Tries: 2, At: noon}
	})
}

func runs(kind domain.HookKind) step {
	return func(s *scene) {
		s.Units[0].Running = &domain.RunningHook{Hook: domain.Hook{Kind: kind}, Since: noon}
		s.Running = append(s.Running, s.Units[0])
	}
}

func dying(s *scene)     { s.Units[0].Life, s.Units[0].Since = domain.Dying, noon.Add(time.Hour) }
func agentDown(s *scene) { s.Presence.Otherwise = presence.Absent }

func refreshed(s *scene) {
	s.Workloads.Applications[0].Charm = domain.CharmRevision{SHA256: "new", Name: "web", Number: 1}
	s.Units[0].Charm = s.Workloads.Applications[0].Charm
}

func summary(unit *musterv1.Unit) string {
	text := fmt.Sprintf("%s %s", unit.GetAgent().GetState(), unit.GetWorkload().GetState())
	text = strings.ToLower(strings.NewReplacer("UNIT_AGENT_STATE_", "", "WORKLOAD_STATE_", "").Replace(text))
	return strings.TrimSpace(text + " " + unit.GetWorkload().GetMessage())
}

func TestUnitStatus(t *testing.T) {
	const installing, lost = "executing maintenance installing charm software", "lost unknown agent lost; see muster show-machine -m prod 4"
	noCapacity := func(p *domain.Provisioning) {
		p.Machine.Obstacle = &domain.Failure{Kind: domain.FailureKind(plugins.NoCapacity), Message: "no node matches"}
	}
	halted := func(p *domain.Provisioning) { p.Machine.Halted = true }
	inContainer := func(s *scene) {
		key := domain.MachineKey{ID: "4/lxd/0"}
		s.Units[0].Machine, s.Machines[key.ID] = key.ID, domain.Provisioning{Key: key, Machine: &domain.Machine{Key: key, Life: domain.Alive}}
	}
	locked := func(s *scene) {
		s.Running = []domain.Unit{{Key: domain.UnitKey{Name: "db/2"}, Machine: "4", Running: &domain.RunningHook{Hook: domain.Hook{Kind: domain.Start}, Since: noon}}}
	}
	reconfigured := func(s *scene) { s.Workloads.Applications[0].ConfigVersion++ }
	active := says(domain.WorkloadActive)
	for name, test := range map[string]struct {
		steps           []step
		status, waiting string
		machineFailed   bool
	}{
		"no capacity":      {[]step{onMachine(noCapacity)}, "allocating waiting waiting for machine", "waiting for machine 4: no node matches", false},
		"a failed attempt": {[]step{onMachine(failed)}, "allocating waiting waiting for machine", "it did not boot; retry 1 of 3", false},
		"a halted machine": {[]step{onMachine(failed, halted)}, "allocating waiting waiting for machine", "muster retry-provisioning -m prod 4", true},
		"a halted host":    {[]step{onMachine(failed, halted), inContainer}, "allocating waiting waiting for machine", "its host, machine 4: it did not boot", true},
		"not taken on":     {[]step{onMachine(started)}, "allocating waiting agent initialising", "to take the unit on", false},
		"installing":       {[]step{begun, runs(domain.Install)}, installing, "install hook, which has been running since 2030-01-01 12:00:00 UTC", false},
		"behind the lock":  {[]step{begun, locked}, installing, "held by db/2 for its start hook", false},
		"obstructed":       {[]step{begun, onUnit(func(u *domain.Unit) { u.Obstacle = "disk full" })}, installing, "cannot run the install hook: disk full", false},
		"never set":        {[]step{caughtUp}, "idle unknown", "", false},
		"active":           {[]step{caughtUp, active}, "idle active said", "", false},
		"in update-status": {[]step{caughtUp, active, runs(domain.UpdateStatus)}, "executing active said", "", false},
		"between hooks":    {[]step{caughtUp, active, reconfigured}, "executing active said", "waiting for the config-changed hook", false},
		"lost":             {[]step{caughtUp, active, agentDown}, lost, "", false},
		"lost in a hook":   {[]step{begun, runs(domain.Install), agentDown}, lost, "agent of machine 4, which is down", false},
		"lost in error":    {[]step{begun, fails(domain.Install), agentDown}, `lost error hook failed: "install"`, "which is down", false},
		"in error": {[]step{begun, fails(domain.Install)}, `idle error hook failed: "install"`,
			"(exit code 3); the next try is at 12:00:10 UTC. To try it now: muster resolved -m prod web/0", false},
		"no retries": {[]step{begun, fails(domain.Install), func(s *scene) { s.Settings.RetryHooks = false }},
			`idle error hook failed: "install"`, "the model does not retry hooks", false},
		"resolved": {[]step{begun, fails(domain.Install), onUnit(func(u *domain.Unit) { u.Resolution = &domain.Resolution{} })},
			`executing error hook failed: "install"`, "has been resolved", false},
		"refreshed in error":       {[]step{caughtUp, fails(domain.UpdateStatus), refreshed}, `idle error hook failed: "update-status"`, "--force-units", false},
		"refreshed, not installed": {[]step{begun, fails(domain.Install), refreshed}, `idle error hook failed: "install"`, "--force-units", false},
		"dying":                    {[]step{caughtUp, active, dying}, "executing maintenance being removed", "stop hook. To wait for no hook: muster remove-unit --force -m prod web/0", false},
		"dying in error":           {[]step{caughtUp, dying, fails(domain.Stop)}, `idle error hook failed: "stop"`, "muster resolved --no-retry -m prod web/0", false},
		"dying by force":           {[]step{caughtUp, dying, onUnit(func(u *domain.Unit) { u.Forced = true })}, "executing maintenance being removed", "by force", false},
		"dying on a held machine": {[]step{caughtUp, dying, onMachine(started, life(domain.Dying), func(p *domain.Provisioning) { p.Machine.Held = true })},
			"executing maintenance being removed", `run "muster remove-machine -m prod 4"`, false},
		"dying with no machine":     {[]step{dying}, "allocating waiting waiting for machine", "never started", false},
		"dying with its agent down": {[]step{caughtUp, dying, agentDown}, lost, "its last hooks run if the machine returns", false},
		"after its last hook":       {[]step{caughtUp, dying, caughtUp}, "executing terminated", "to delete its files", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(1, test.steps...)
			unit := s.application().GetUnits()[0]
			if got := summary(unit); got != test.status {
				t.Errorf("the status is %q; want %q", got, test.status)
			}
			if got := unit.GetWaiting(); !strings.Contains(got, test.waiting) || (got == "") != (test.waiting == "") {
				t.Errorf("it says %q; want %q", got, test.waiting)
			}
			if settled := s.Contexts()[0].Settled(); unit.GetSettled() != settled || settled != (test.waiting == "") {
				t.Errorf("settled is %t, and %t in the domain", unit.GetSettled(), settled)
			}
			if unit.GetMachineFailed() != test.machineFailed {
				t.Errorf("machine_failed is %t", unit.GetMachineFailed())
			}
			if want := s.Units[0].Running != nil && unit.GetAgent().GetState() != agentLost; (unit.GetRunning() != nil) != want {
				t.Errorf("running is %v", unit.GetRunning())
			}
		})
	}
}

func TestApplicationStatus(t *testing.T) {
	othersMaintain := func(s *scene) { s.Units[1].Workload = &domain.WorkloadStatus{State: domain.WorkloadMaintenance} }
	leaderSays := func(s *scene) {
		s.Workloads.Applications[0].Status = &domain.WorkloadStatus{State: domain.WorkloadActive}
	}
	for name, test := range map[string]struct {
		scene scene
		want  musterv1.WorkloadState
	}{
		"no units":                   {newScene(0), workloadUnknown},
		"active beats unknown":       {newScene(2, caughtUp, says(domain.WorkloadActive)), workloadActive},
		"maintenance beats waiting":  {newScene(2, caughtUp, says(domain.WorkloadWaiting), othersMaintain), workloadMaintenance},
		"blocked beats maintenance":  {newScene(2, caughtUp, says(domain.WorkloadBlocked), othersMaintain), workloadBlocked},
		"the leader beats its units": {newScene(2, caughtUp, says(domain.WorkloadBlocked), leaderSays), workloadActive},
		"an error beats the leader":  {newScene(2, caughtUp, fails(domain.Start), leaderSays), workloadError},
	} {
		if got := test.scene.application().GetStatus().GetState(); got != test.want {
			t.Errorf("%s: got %s; want %s", name, got, test.want)
		}
	}
}

func TestARefreshInBatchesShowsWhoIsLeft(t *testing.T) {
	s := newScene(3, caughtUp, refreshed, caughtUp, func(s *scene) { s.Workloads.Applications[0].Refresh = &domain.Refresh{Batch: 1} })
	application := s.application()
	if left := application.GetRefresh().GetLeft(); !slices.Equal(left, []string{"web/1", "web/2"}) {
		t.Errorf("left are %v", left)
	}
	if done, behind := application.GetUnits()[0].GetUpgradingFrom(), application.GetUnits()[1].GetUpgradingFrom(); done != "" || behind != "local:web-0" {
		t.Errorf("the units are upgrading from %q and %q", done, behind)
	}
}

func TestADyingMachineNamesTheHookInItsWay(t *testing.T) {
	waits := func(p *domain.Provisioning) {
		p.Machine.Obstacle = &domain.Failure{Kind: domain.HasUnits, Message: domain.ExplainUnitWait("prod", newScene(1, dying, fails(domain.Stop)).Units)}
	}
	if got := view(presence.Attached).Machine(machine(started, life(domain.Dying), waits)).GetAgent().GetMessage(); !strings.Contains(got, `web/0, whose hook "stop" failed`) {
		t.Errorf("the machine says %q", got)
	}
}

func TestUnitHistoryPutsAHookBeforeWhatItSet(t *testing.T) {
	entries := UnitHistory([]store.UnitEvent{
		{Kind: store.UnitSetWorkload, At: noon.Add(time.Second), Workload: &domain.WorkloadStatus{State: domain.WorkloadActive, Message: "ready"}},
		{Kind: store.UnitRanHook, At: noon, Hook: domain.Hook{Kind: domain.Start}},
	})
	if len(entries) != 2 || entries[0].GetAgent().GetMessage() != "running start hook" || entries[1].GetWorkload().GetMessage() != "ready" {
		t.Errorf("the history is %v", entries)
	}
}

func BenchmarkApplications(b *testing.B) {
	s := newScene(20000, func(s *scene) {
		options := charm.Options{}
		for i := range 50 {
			options[fmt.Sprint("option-", i)] = charm.Option{Type: charm.String, Default: new("a default value")}
		}
		s.Charms = map[domain.Digest]domain.Charm{"old": {Definition: charm.Definition{Options: options}}}
	}, begun)
	for b.Loop() {
		s.application()
	}
}

func TestAnApplicationShowsWhatTheCloudChose(t *testing.T) {
	noble := onMachine(started, func(p *domain.Provisioning) { p.Machine.Agent.Base = plugins.Base{OS: "ubuntu", Channel: "24.04"} })
	if got := newScene(1, noble).application(); got.GetBase() != "ubuntu@24.04" || got.GetBindings()[""] != "alpha" {
		t.Errorf("the base is %q, and the bindings are %v", got.GetBase(), got.GetBindings())
	}
	hasAlpha := func(s *scene) { s.Spaces = domain.SpaceNames{"alpha"} }
	if got := newScene(1, hasAlpha).application().GetBindings()[""]; got != "" {
		t.Errorf("an application that is bound to no space shows %q, which is one of the cloud's", got)
	}
}
