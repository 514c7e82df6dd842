package attempt

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/juju/clock/testclock"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// failingCloud offers a place to create an instance, and fails whatever is then asked.
type failingCloud struct {
	Cloud
	offer    plugins.Offer
	offerErr error
	err      error
	failures int
}

func (c *failingCloud) fail() error {
	c.failures++
	return c.err
}

func (c *failingCloud) Info(context.Context) (pluginhost.Info, error) {
	return pluginhost.Info{Abilities: plugins.Abilities{Candidates: true, Inspect: true}}, nil
}

func (c *failingCloud) Candidates(context.Context, plugins.Spec) (plugins.Offer, error) {
	if c.offerErr != nil {
		c.failures++
	}
	return c.offer, c.offerErr
}

func (c *failingCloud) Acquire(_ context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	if !req.Candidate.Create {
		return plugins.Instance{ID: plugins.InstanceID(req.Candidate.ID)}, nil
	}
	return plugins.Instance{}, c.fail()
}

func (c *failingCloud) Lookup(context.Context, plugins.LookupRequest) ([]plugins.Instance, error) {
	return nil, c.fail()
}

func (c *failingCloud) Mark(context.Context, plugins.InstanceID, plugins.Mark) error { return nil }

func (c *failingCloud) Start(context.Context, plugins.StartRequest) error { return nil }

func (c *failingCloud) Release(context.Context, plugins.InstanceID, plugins.Mark) (plugins.ReleaseProgress, error) {
	return plugins.ReleaseProgress{}, c.fail()
}

type loneMachine struct{ *oneMachine }

func (loneMachine) Usage(context.Context, domain.Machine) (Usage, error) { return Usage{}, nil }

func (loneMachine) Reserved(context.Context, domain.CloudName, plugins.InstanceID) (bool, error) {
	return false, nil
}

func driveAgainst(cloud *failingCloud, life domain.Life, attempts ...domain.Attempt) (m *oneMachine, run func(time.Duration)) {
	m = &oneMachine{
		record: domain.Provisioning{Machine: &domain.Machine{Life: life}, Attempts: attempts},
		clock:  testclock.NewClock(time.Unix(1_800_000_000, 0)),
	}
	driver := &Driver{
		Ledger: loneMachine{m}, NewClaim: domain.NewClaim, Clock: m.clock, Logger: slog.New(slog.DiscardHandler),
		Cloud: func(context.Context, domain.CloudName) (Cloud, error) { return cloud, nil },
	}
	return m, func(span time.Duration) {
		for end := m.clock.Now().Add(span); m.clock.Now().Before(end); {
			if step, err := driver.Step(context.Background(), domain.MachineKey{}, &m.memory); err != nil || step.Action == Wait || step.Action == Rest {
				m.clock.Advance(firstPause)
			}
		}
	}
}

var vmHost = plugins.Offer{Candidates: []plugins.Candidate{{ID: "host", Create: true}}}

func TestACallThatKeepsFailingIsMadeOnceAMinute(t *testing.T) {
	down, full := plugins.Errorf(plugins.Transient, "down"), plugins.Errorf(plugins.NoCapacity, "cannot compose")
	held := plugins.Instance{ID: "node"}
	for name, c := range map[string]struct {
		cloud    failingCloud
		life     domain.Life
		attempts []domain.Attempt
	}{
		"listing candidates": {failingCloud{offerErr: down}, domain.Alive, nil},
		"acquiring":          {failingCloud{offer: vmHost, err: plugins.Settled(down)}, domain.Alive, nil},
		"creating, in vain":  {failingCloud{offer: vmHost, err: full}, domain.Alive, nil},
		"releasing":          {failingCloud{err: down}, domain.Dead, []domain.Attempt{{Claim: testClaim, Phase: domain.Releasing, Instance: held}}},
		"sweeping":           {failingCloud{err: down}, domain.Dying, []domain.Attempt{{Claim: testClaim, Phase: domain.Released, Doubt: domain.Doubt{Acquire: true}}}},
	} {
		t.Run(name, func(t *testing.T) {
			_, run := driveAgainst(&c.cloud, c.life, c.attempts...)
			run(5 * time.Minute)
			c.cloud.failures = 0
			run(10 * time.Minute)
			if got := c.cloud.failures; got < 8 || got > 10 {
				t.Errorf("%d calls failed in ten minutes; want about ten", got)
			}
		})
	}
}

func TestAFreeNodeIsTakenWhileAVMHostRests(t *testing.T) {
	cloud := &failingCloud{offer: vmHost, err: plugins.Errorf(plugins.NoCapacity, "cannot compose")}
	m, run := driveAgainst(cloud, domain.Alive)
	run(5 * time.Minute)
	for before := cloud.failures; cloud.failures == before; {
		run(time.Second)
	}
	run(2 * longestPause)
	if said := m.record.Machine.Obstacle; said == nil || said.Message != "cannot compose" {
		t.Errorf("the machine waits on %+v; want the host's refusal", said)
	}
	cloud.offer.Candidates = []plugins.Candidate{vmHost.Candidates[0], {ID: "node"}}
	run(longestPause + time.Second)
	if got := m.record.Attempts; len(got) != 1 || got[0].Instance.ID != "node" {
		t.Errorf("got %+v; want an attempt on the node", got)
	}
}
