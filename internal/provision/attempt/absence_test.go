package attempt

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/juju/clock/testclock"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

const (
	testClaim    = "claim"
	testLifetime = 2 * time.Minute
)

// blindCloud holds nodes under one claim. While it is blind its searches show
// nothing, and unless it inspects, its other calls go by those searches.
type blindCloud struct {
	Cloud
	inspects, blind bool
	held            []plugins.InstanceID
	inspections     int
	erased          []plugins.InstanceID
	releasedWith    plugins.Mark
}

func (c *blindCloud) Info(context.Context) (pluginhost.Info, error) {
	return pluginhost.Info{Site: plugins.Site{RequestLifetime: testLifetime}, Abilities: plugins.Abilities{Inspect: c.inspects, Erase: true}}, nil
}

func (c *blindCloud) Lookup(context.Context, plugins.LookupRequest) (found []plugins.Instance, _ error) {
	for _, id := range c.held {
		if !c.blind {
			found = append(found, plugins.Instance{ID: id})
		}
	}
	return found, nil
}

func (c *blindCloud) find(id plugins.InstanceID) error {
	if !slices.Contains(c.held, id) || c.blind && !c.inspects {
		return plugins.Errorf(plugins.NotFound, "%s is not held", id)
	}
	return nil
}

func (c *blindCloud) Inspect(_ context.Context, id plugins.InstanceID, _ plugins.Claim) (plugins.Instance, error) {
	c.inspections++
	return plugins.Instance{ID: id}, c.find(id)
}

func (c *blindCloud) Mark(_ context.Context, id plugins.InstanceID, _ plugins.Mark) error {
	return c.find(id)
}

func (c *blindCloud) Start(_ context.Context, req plugins.StartRequest) error {
	return c.find(req.Instance)
}

func (c *blindCloud) EraseOnRelease(_ context.Context, id plugins.InstanceID, _ plugins.Mark) error {
	c.erased = append(c.erased, id)
	return c.find(id)
}

func (c *blindCloud) Release(_ context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.ReleaseProgress, error) {
	c.releasedWith = mark
	if c.find(id) == nil {
		c.held = slices.DeleteFunc(c.held, func(other plugins.InstanceID) bool { return other == id })
	}
	return plugins.ReleaseProgress{Done: true}, nil
}

// oneMachine drives one machine's record, on a clock of its own.
type oneMachine struct {
	Ledger
	cluster domain.Cluster
	spec    plugins.Spec
	record  domain.Provisioning
	cloud   *blindCloud
	clock   *testclock.Clock
	memory  Memory
}

func newMachine(machine domain.Machine, attempt domain.Attempt, cloud *blindCloud) *oneMachine {
	attempt.Claim = testClaim
	if attempt.Phase.Open() {
		machine.Claim = testClaim
	}
	return &oneMachine{
		record: domain.Provisioning{Machine: &machine, Attempts: []domain.Attempt{attempt}},
		cloud:  cloud, clock: testclock.NewClock(time.Unix(1_800_000_000, 0)),
	}
}

func (m *oneMachine) Job(context.Context, domain.MachineKey) (Job, error) {
	return Job{Provisioning: m.record, Cluster: m.cluster, Spec: m.spec, Timeout: time.Hour, CallTimeout: time.Second}, nil
}

func (m *oneMachine) Record(_ context.Context, event domain.Event) (err error) {
	m.record, err = m.record.After(event, m.clock.Now())
	return err
}

func (m *oneMachine) Boot(context.Context, domain.Attempt) (Boot, error) { return Boot{}, nil }

// run takes every step that falls due in a span of time.
func (m *oneMachine) run(t *testing.T, span time.Duration) {
	t.Helper()
	driver := Driver{
		Ledger: m, Clock: m.clock, Logger: slog.New(slog.DiscardHandler),
		Cloud: func(context.Context, domain.CloudName) (Cloud, error) { return m.cloud, nil },
	}
	for end := m.clock.Now().Add(span); ; {
		switch step, err := driver.Step(t.Context(), m.record.Key, &m.memory); {
		case err != nil:
			t.Fatal(err)
		case step.Action == Rest, step.Action == Wait && step.At.After(end):
			m.clock.Advance(end.Sub(m.clock.Now()))
			return
		case step.Action == Wait:
			m.clock.Advance(step.At.Sub(m.clock.Now()))
		}
	}
}

func (m *oneMachine) wantForgotten(t *testing.T) {
	t.Helper()
	if m.record.Machine != nil || len(m.record.Attempts) > 0 {
		t.Fatalf("still on record: %+v", m.record)
	}
}

var (
	dead  = domain.Machine{Life: domain.Dead}
	named = plugins.Instance{ID: "node"}
)

func TestARemovalLeaksNothingThatEmptyLookupsHid(t *testing.T) {
	for name, attempt := range map[string]domain.Attempt{
		"a started machine":                {Phase: domain.Joined, Instance: named},
		"one whose instance is unrecorded": {Phase: domain.Joined, Candidate: plugins.Candidate{Create: true}},
		"an unanswered allocation":         {Phase: domain.Claimed, Candidate: plugins.Candidate{ID: "node"}},
		"an unanswered creation":           {Phase: domain.Claimed, Candidate: plugins.Candidate{Create: true}},
	} {
		for _, inspects := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, inspects=%t", name, inspects), func(t *testing.T) {
				cloud := &blindCloud{inspects: inspects, blind: true, held: []plugins.InstanceID{"node"}}
				m := newMachine(dead, attempt, cloud)
				m.run(t, testLifetime-time.Second)
				if attempt.Phase == domain.Joined && m.record.Machine == nil && len(cloud.held) > 0 {
					t.Fatal("the machine is removed while its node is held")
				}
				cloud.blind = false
				m.run(t, time.Hour)
				m.wantForgotten(t)
				if len(cloud.held) > 0 {
					t.Fatalf("%v is leaked", cloud.held)
				}
			})
		}
	}
}

func TestALateCreationIsFoundThoughTheLookupsFailAsItLands(t *testing.T) {
	cloud := &blindCloud{inspects: true}
	m := newMachine(dead, domain.Attempt{Phase: domain.Claimed, Candidate: plugins.Candidate{Create: true}}, cloud)
	m.run(t, testLifetime)
	cloud.held, cloud.blind = []plugins.InstanceID{"late"}, true
	m.run(t, 30*time.Second)
	cloud.blind = false
	m.run(t, time.Hour)
	m.wantForgotten(t)
	if len(cloud.held) > 0 {
		t.Fatalf("%v is leaked", cloud.held)
	}
}

func TestARemovalEndsWhenTheInstanceIsGone(t *testing.T) {
	for inspects, wait := range map[bool]time.Duration{true: 0, false: testLifetime + longestPause} {
		m := newMachine(dead, domain.Attempt{Phase: domain.Joined, Instance: named}, &blindCloud{inspects: inspects})
		m.run(t, wait)
		m.wantForgotten(t)
	}
}

func TestAStartOutlastsEmptyLookups(t *testing.T) {
	cloud := &blindCloud{blind: true, held: []plugins.InstanceID{"node"}}
	m := newMachine(domain.Machine{Life: domain.Alive}, domain.Attempt{Phase: domain.Acquired, Instance: named}, cloud)
	m.run(t, testLifetime-time.Second)
	cloud.blind = false
	m.run(t, longestPause)
	if got := m.record.Attempts[0]; got.Phase != domain.Booting {
		t.Fatalf("the attempt is %s: %+v", got.Phase, got.Failure)
	}
}

func TestAnInstanceIsNotKeptWithoutItsMark(t *testing.T) {
	cloud := &blindCloud{blind: true, held: []plugins.InstanceID{"node"}}
	m := newMachine(domain.Machine{Life: domain.Dead, KeepInstance: true}, domain.Attempt{Phase: domain.Joined, Instance: named}, cloud)
	m.run(t, testLifetime-time.Second)
	if m.record.Machine == nil {
		t.Fatal("the machine is removed, and kill-controller would wipe its node")
	}
	cloud.blind = false
	m.run(t, longestPause)
	m.wantForgotten(t)
}

func TestOnlyAControllersDisksAreErased(t *testing.T) {
	for name, test := range map[string]struct {
		machine domain.Machine
		tenure  plugins.Tenure
		erased  bool
	}{
		"a workload":             {dead, plugins.Acquired, false},
		"a former controller":    {domain.Machine{Life: domain.Dead, FormerController: true}, plugins.Acquired, true},
		"one that was adopted":   {domain.Machine{Life: domain.Dead, FormerController: true}, plugins.Adopted, false},
		"one that is given back": {domain.Machine{Life: domain.Dead, FormerController: true}, plugins.Surrendered, true},
		"one that is kept":       {domain.Machine{Life: domain.Dead, FormerController: true, KeepInstance: true}, plugins.Acquired, false},
	} {
		cloud := &blindCloud{inspects: true, held: []plugins.InstanceID{"node"}}
		m := newMachine(test.machine, domain.Attempt{Phase: domain.Joined, Instance: named, Tenure: test.tenure}, cloud)
		m.run(t, 0)
		m.wantForgotten(t)
		if erased := len(cloud.erased) > 0; erased != test.erased {
			t.Errorf("%s: erased is %t", name, erased)
		}
	}
}

func TestAnInstanceIsCalledUnusedOnlyIfNoAgentCanHaveJoined(t *testing.T) {
	restored := time.Unix(1_700_000_000, 0)
	for name, test := range map[string]struct {
		began  time.Time
		key    domain.Digest
		unused bool
	}{
		"never joined":           {restored.Add(time.Hour), "", true},
		"joined":                 {restored.Add(time.Hour), "key", false},
		"begun before a restore": {restored.Add(-time.Hour), "", false},
	} {
		cloud := &blindCloud{inspects: true, held: []plugins.InstanceID{"node"}}
		attempt := domain.Attempt{Phase: domain.Booting, Instance: named, Began: test.began, KeyDigest: test.key}
		m := newMachine(domain.Machine{Life: domain.Dead, FormerController: false}, attempt, cloud)
		m.cluster.Regenerated = restored
		m.run(t, 0)
		m.wantForgotten(t)
		if unused := cloud.releasedWith.Unused; unused != test.unused {
			t.Errorf("%s: unused is %t", name, unused)
		}
	}
}

// lostAfterEmptyListing returns how many of the attempts one empty listing makes lost.
func lostAfterEmptyListing(t *testing.T, missing *Missing, cloud *blindCloud, clk *testclock.Clock, attempts []domain.Attempt) (lost int) {
	t.Helper()
	updates, _ := Compare(attempts, nil)
	updates, err := missing.Confirm(t.Context(), func() (Cloud, error) { return cloud, nil }, clk, attempts, updates)
	if err != nil {
		t.Fatal(err)
	}
	for _, sighting := range updates {
		if sighting.Instance == nil {
			lost++
		}
	}
	return lost
}

func TestAnEmptyListingLosesOnlyWhatTheCloudSaysIsGone(t *testing.T) {
	cloud, clk := &blindCloud{inspects: true, blind: true}, testclock.NewClock(time.Unix(1_800_000_000, 0))
	var attempts []domain.Attempt
	for i := range 2*inconclusivePerListing + 1 {
		id := plugins.InstanceID(fmt.Sprint(i))
		attempts = append(attempts, domain.Attempt{Claim: plugins.Claim(id), Phase: domain.Joined, Instance: plugins.Instance{ID: id}})
		cloud.held = append(cloud.held, id)
	}
	cloud.held = cloud.held[:len(cloud.held)-1]
	var missing Missing
	for pass, want := range []int{0, 0, 1} {
		cloud.inspections = 0
		if lost := lostAfterEmptyListing(t, &missing, cloud, clk, attempts); lost != want || cloud.inspections != inconclusivePerListing+want {
			t.Fatalf("pass %d: %d lost after %d questions; want %d lost", pass, lost, cloud.inspections, want)
		}
		clk.Advance(time.Second)
	}
}

func TestWithoutInspectOnlyAnUnbrokenAbsenceIsALoss(t *testing.T) {
	cloud, clk := &blindCloud{blind: true, held: []plugins.InstanceID{"node"}}, testclock.NewClock(time.Unix(1_800_000_000, 0))
	attempts := []domain.Attempt{{Claim: testClaim, Phase: domain.Booting, Instance: named}}
	var missing Missing
	after := func(span time.Duration, want int) {
		t.Helper()
		clk.Advance(span)
		if lost := lostAfterEmptyListing(t, &missing, cloud, clk, attempts); lost != want {
			t.Fatalf("%d lost; want %d", lost, want)
		}
	}
	after(0, 0)
	after(testLifetime-time.Second, 0)
	missing.ListingFailed()
	after(time.Second, 0)
	cloud.blind = false
	after(testLifetime, 0)
	cloud.blind = true
	after(time.Second, 0)
	after(testLifetime, 1)
}
