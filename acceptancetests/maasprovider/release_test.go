package maasprovider

import (
	"context"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/plugins"
)

func TestANodeThatMAASLeavesWithUsIsListedAndReleased(t *testing.T) {
	for name, c := range map[string]struct {
		strip func(*attempt)
		state plugins.State
	}{
		"marked broken": {func(a *attempt) { must(a.t, a.Operator.MarkBroken("metal")) }, plugins.StateFailed},
		"and then fixed": {func(a *attempt) {
			must(a.t, a.Operator.MarkBroken("metal"))
			must(a.t, a.Operator.MarkFixed("metal"))
		}, plugins.StateStopped},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, maassim.Config{Version: "3.7.3"})
			a := s.running(inZone("zone1"))
			c.strip(a)
			equal(t, "agent_name", s.Owned()[0].AgentName, "")
			equal(t, "mark", s.await(c.state).Mark, a.Mark)
			_, err := s.provider.Inspect(t.Context(), a.id, a.Mark.Claim)
			must(t, err)
			a.finish()
			equal(t, "release requests", s.Count(release), 1)
		})
	}
}

func TestAMarkThatABrokenNodeTakesToItsNextTenantReleasesNothing(t *testing.T) {
	for name, then := range map[string][]func(*maassim.Operator, string) error{
		"deployed":     nil,
		"broken again": {(*maassim.Operator).MarkBroken},
		"fixed again":  {(*maassim.Operator).MarkBroken, (*maassim.Operator).MarkFixed},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, maassim.Config{Version: "3.7.3", Inventory: maassim.Inventory{DeployTime: time.Hour}})
			a := s.attempt(inZone("zone1"))
			must(t, a.acquire())
			must(t, a.start())
			must(t, s.Operator.MarkBroken("metal"))
			must(t, s.Operator.MarkFixed("metal"))
			must(t, s.Operator.Deploy("metal", maassim.Tenant{User: maassim.DefaultUser}))
			must(t, s.Operator.FinishDeployment("metal"))
			for _, act := range then {
				must(t, act(s.Operator, "metal"))
			}
			node, _ := s.Node("metal")
			equal(t, "the claim on the node", node.Annotations["muster-claim"], string(a.Mark.Claim))
			equal(t, "instances looked up", len(a.lookUp()), 0)
			a.finish()
			equal(t, "requests to give it back", s.Count(release)+s.Count(markBroken), 0)
		})
	}
}

var markBroken = maassim.Match{Op: "mark_broken"}

func TestANodeMarkedBrokenBeforeItIsDeployedIsGivenBackBroken(t *testing.T) {
	s := newSite(t, maassim.Config{Version: "3.7.3", Inventory: maassim.Inventory{DeployTime: time.Hour}})
	a := s.attempt(inZone("zone1"))
	must(t, a.acquire())
	must(t, a.start())
	must(t, s.Operator.MarkBroken("metal"))
	equal(t, "nodes held", len(s.Owned()), 1)
	a.finish()
	node, _ := s.Node("metal")
	equal(t, "status", node.Status, maassim.Broken)
	equal(t, "annotations", len(node.Annotations), 0)
	equal(t, "candidates", len(s.offer(named("metal")).Candidates), 0)
}

func TestADeployedNodeThatNoAgentUsedIsGivenBackBroken(t *testing.T) {
	s := newSite(t, maassim.Config{Version: "3.7.3"})
	a := s.running(inZone("zone1"))
	must(t, s.Operator.MarkBroken("metal"))
	a.Mark.Unused = true
	a.finish()
	node, _ := s.Node("metal")
	equal(t, "status", node.Status, maassim.Broken)
	equal(t, "nodes held", len(s.Owned()), 0)
}

func TestABrokenNodeWhoseDisksMustBeErasedIsReleased(t *testing.T) {
	s := newSite(t, maassim.Config{Version: "3.7.3", Inventory: maassim.Inventory{DeployTime: time.Hour}})
	a := s.attempt(inZone("zone1"))
	must(t, a.acquire())
	must(t, a.start())
	must(t, s.Operator.MarkBroken("metal"))
	must(t, s.provider.EraseOnRelease(t.Context(), a.id, a.Mark))
	a.finish()
	equal(t, "releases", len(s.Releases()), 1)
	equal(t, "erased", s.Releases()[0].Erased, true)
}

func TestAnEraseThatKeepsFailingIsHeldBack(t *testing.T) {
	s := newSite(t, maassim.Config{Version: "3.7.3", Inventory: maassim.Inventory{EraseTime: time.Hour}})
	a := s.running(inZone("zone1"))
	for range 2 {
		_, err := a.release()
		must(t, err)
		must(t, s.Operator.MarkFailed("metal", "Failed to erase disks."))
	}
	progress, err := a.release()
	must(t, err)
	says(t, progress.Message, "Failed to erase disks; that is 2 failures in a row")
	equal(t, "release requests", s.Count(release), 2)

	// An operator need not wait for the next try.
	must(t, s.Operator.SetStatus("metal", maassim.Ready))
	a.finish()
}

// slowPower is hardware that goes off only when it is let.
type slowPower struct {
	maassim.Booter
	maassim.Host
	stopping, off chan struct{}
}

func (p slowPower) Prepare(ctx context.Context, d maassim.Deployment) (_ maassim.Host, err error) {
	p.Host, err = p.Booter.Prepare(ctx, d)
	return p, err
}

func (p slowPower) Stop(ctx context.Context, wipe bool) error {
	close(p.stopping)
	select {
	case <-p.off:
	case <-ctx.Done():
	}
	return p.Host.Stop(ctx, wipe)
}

func TestAReleaseThatOutlastsItsCallIsNotSentAgain(t *testing.T) {
	power := slowPower{stopping: make(chan struct{}), off: make(chan struct{})}
	s := newSite(t, maassim.Config{Version: "3.7.3", Wrap: func(b maassim.Booter) maassim.Booter { power.Booter = b; return power }})
	a := s.running(inZone("zone1"))
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	go func() { <-power.stopping; giveUp() }()
	_, err := s.provider.Release(ctx, a.id, a.Mark)
	equal(t, "in doubt", plugins.InDoubt(err), true)
	progress, err := a.release()
	must(t, err)
	equal(t, "progress", progress, plugins.ReleaseProgress{Message: "Releasing"})
	close(power.off)
	a.finish()
	equal(t, "release requests", s.Count(release), 1)
}
