package autopower

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// add gives a model some machines, of which the first few are down.
func (f *Fleet) add(model domain.ModelUUID, all, down int) {
	for i := range all {
		f.Machines = append(f.Machines, Machine{
			Machine: domain.Machine{Key: domain.MachineKey{Model: model, ID: domain.MachineID(strconv.Itoa(i))}},
			Attempt: domain.Attempt{Instance: plugins.Instance{State: plugins.StateRunning}},
			Policy:  config.PowerCycling{After: 10 * time.Minute}, Attached: i >= down, Down: i < down, DownSince: now.Add(-time.Hour),
		})
	}
}

func expectHold(t *testing.T, name string, fleet Fleet, want string) {
	t.Helper()
	if got := Judge(fleet)[0].Hold; !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("%s: the hold is %q; want %q", name, got, want)
	}
}

func TestManyDownAtOnceHoldEachOtherBack(t *testing.T) {
	for name, test := range map[string]struct {
		build func(*Fleet)
		want  string
	}{
		"a model's only machine": {func(f *Fleet) { f.add("a", 1, 1) }, ""},
		"two of ten":             {func(f *Fleet) { f.add("a", 10, 2) }, ""},
		"two of a small model":   {func(f *Fleet) { f.add("a", 3, 2); f.add("b", 100, 0) }, "2 of the model's 3"},
		"one in each small model, with the controllers up": {func(f *Fleet) {
			f.add("a", 1, 1)
			f.add("b", 1, 1)
			f.add("controller", 9, 0)
			for i := range 9 {
				f.Machines[2+i].Controller = &domain.Role{}
			}
		}, "many of the cluster's"},
		"others that are not yet shown down": {func(f *Fleet) { f.add("a", 5, 3); f.Machines[1].Down, f.Machines[2].Down = false, false }, "3 of the model's 5"},
		"a rack of a large fleet":            {func(f *Fleet) { f.add("a", 1000, 11) }, "many of the cluster's"},
		"as many, dead for weeks": {func(f *Fleet) {
			f.add("a", 1000, 12)
			for i := range 11 {
				f.Machines[1+i].DownSince = now.Add(-500 * time.Hour)
			}
		}, ""},
		"another whose instance is lost": {func(f *Fleet) { f.add("a", 2, 2); f.Machines[1].Attempt.Lost = true }, ""},
		"its own containers":             {func(f *Fleet) { f.add("a", 2, 2); f.Machines[1].Key.ID = "0/lxd/0" }, ""},
	} {
		fleet := Fleet{Now: now}
		test.build(&fleet)
		expectHold(t, name, fleet, test.want)
	}
}

func TestOneMachineIsHeldBackForItsOwnReasons(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Fleet, *Machine)
		want   string
	}{
		"hung":                 {func(*Fleet, *Machine) {}, ""},
		"off":                  {func(_ *Fleet, m *Machine) { m.Attempt.Instance.State = plugins.StateStopped }, "on purpose"},
		"off, and opted in":    {func(_ *Fleet, m *Machine) { m.Attempt.Instance.State, m.Policy.WhenOff = plugins.StateStopped, true }, ""},
		"being rescued":        {func(_ *Fleet, m *Machine) { m.Attempt.Instance.State = plugins.StateUnknown }, "state as unknown"},
		"in maintenance":       {func(_ *Fleet, m *Machine) { m.Controller = &domain.Role{Maintenance: &domain.Maintenance{}} }, "maintenance"},
		"rebooting":            {func(_ *Fleet, m *Machine) { m.Operation = 4 }, "operation 4"},
		"upgrading":            {func(_ *Fleet, m *Machine) { m.Upgrading = true }, "being upgraded"},
		"controllers upgrade":  {func(f *Fleet, _ *Machine) { f.Cluster.Upgrade.Version = "2.0.0" }, "being upgraded"},
		"not seen since":       {func(f *Fleet, m *Machine) { f.Cluster.Regenerated = m.DownSince.Add(-time.Minute) }, "restore"},
		"restored long ago":    {func(f *Fleet, _ *Machine) { f.Cluster.Regenerated = now.Add(-48 * time.Hour) }, ""},
		"a container is up":    {func(f *Fleet, _ *Machine) { f.Machines[1].Key.ID = "0/lxd/0" }, "containers is up"},
		"cycled this morning":  {func(_ *Fleet, m *Machine) { m.AutoPowerCycled = now.Add(-5 * time.Hour) }, "last 24 hours"},
		"cycled two days ago":  {func(_ *Fleet, m *Machine) { m.AutoPowerCycled = now.Add(-48 * time.Hour) }, ""},
		"cycled, to no effect": {func(f *Fleet, m *Machine) { m.AutoPowerCycled, f.Now = now, now.Add(72*time.Hour) }, "not come back"},
	} {
		fleet := Fleet{Now: now}
		fleet.add("a", 3, 1)
		test.change(&fleet, &fleet.Machines[0])
		expectHold(t, name, fleet, test.want)
	}
}

func TestAModelMustOptIn(t *testing.T) {
	fleet := Fleet{Now: now}
	fleet.add("a", 3, 1)
	fleet.Machines[0].Policy = config.ModelOf(nil).PowerCycling
	if verdicts := Judge(fleet); len(verdicts) > 0 {
		t.Errorf("got %+v; want no verdict", verdicts)
	}
}

func TestTheWaitStartsAgainAfterAHoldOrAReturn(t *testing.T) {
	fleet := Fleet{Now: now}
	fleet.add("a", 3, 1)
	free := Verdict{Machine: fleet.Machines[0]}
	held, again := free, free
	held.Hold, again.Machine.DownSince = "many are down", now
	var timers Timers
	for _, step := range []struct {
		minute  time.Duration
		verdict Verdict
		due     int
	}{
		// It has been down for an hour, but this leader has only just seen that.
		{0, free, 0}, {9, free, 0}, {10, held, 0}, {11, free, 0}, {20, free, 0}, {21, free, 1}, {22, again, 0}, {32, again, 1},
	} {
		var due []Machine
		if timers, due = timers.Advance([]Verdict{step.verdict}, now.Add(step.minute*time.Minute)); len(due) != step.due {
			t.Errorf("at minute %d, %d are due; want %d", step.minute, len(due), step.due)
		}
	}
}
