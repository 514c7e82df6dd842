package maasprovider

import (
	"fmt"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
	"github.com/muster-ha/muster/plugins"
)

// Whichever request of a life cycle goes wrong, and however, repeating the
// call leaves one instance, deployed once, and then none.
func TestAnyOneFaultIsSurvived(t *testing.T) {
	changes := maassim.Match{Method: "POST"}
	faults := map[string]maassim.Fault{
		"lost reply":        {LoseReply: true},
		"database conflict": {Match: changes, Fail: maassim.DatabaseConflict},
		"internal error":    {Match: changes, Fail: maassim.InternalError},
		"power fault":       {Match: changes, Fail: maassim.PowerFault},
		"no rack":           {Match: changes, Fail: maassim.NoRackConnection},
		"rack down":         {Match: changes, Fail: maassim.RackDown},
		"timeout":           {Match: changes, Fail: maassim.RackTimeout},
		"503 after acting":  {Match: changes, Fail: maassim.NoRackConnection, FailAfterActing: true},
	}
	for name, fault := range faults {
		for _, c := range []struct {
			version, zone string
			vms           int
		}{{"3.3.11", "zone1", 0}, {"3.3.11", "zone2", 1}, {"3.7.3", "zone1", 0}} {
			t.Run(name+" in "+c.zone+" of "+c.version, func(t *testing.T) {
				t.Parallel()
				fault, provider := fault, launch(t)
				for hit := true; hit; fault.Skip++ {
					s := simulate(t, maassim.Config{Version: c.version})
					// No fault here lets a request land late.
					s.cloud.Config = map[string]string{"request-lifetime": "1ns"}
					s.use(provider)
					hit = s.liveThrough(fault, c.zone, c.vms)
					provider = s.provider
				}
				if fault.Skip < 7 {
					t.Fatalf("only %d requests were disturbed", fault.Skip)
				}
			})
		}
	}
}

func (s *site) liveThrough(fault maassim.Fault, zone string, vms int) (hit bool) {
	t := s.t
	t.Helper()
	a := s.attempt(inZone(zone))
	injection := s.Faults.Inject(fault)
	repeat := func(call func() error) {
		t.Helper()
		if err := call(); err != nil {
			fails(t, err, plugins.Transient, "")
			// A crash looks like a lost reply, and takes the plugin's memory too.
			if fault.LoseReply {
				s.relaunch()
			}
			must(t, call())
		}
	}
	repeat(a.acquire)
	repeat(a.start)
	held := s.Owned()
	if len(held) != 1 || held[0].Deployments != 1 || len(s.Composed()) != vms {
		t.Fatalf("fault at request %d: held %+v, composed %+v", fault.Skip, held, s.Composed())
	}
	repeat(func() error { _, err := a.release(); return err })
	injection.Remove()
	a.finish()
	return injection.Hits() > 0
}

func (s *site) awaitAnswers(match maassim.Match) {
	s.t.Helper()
	eventually(s.t, "the late request", func() bool {
		for _, r := range s.Requests(match) {
			if r.Code == 0 {
				return false
			}
		}
		return true
	})
}

func TestLateAllocationTakesNoSecondNode(t *testing.T) {
	s := newSite(t, maassim.Config{})
	must(t, s.Operator.AddNode(maassim.Node{Name: "spare", Zone: "zone1", Cores: 8, Mem: 8192, Spaces: []string{"first"}}))
	a := s.attempt(inZone("zone1"))
	late := s.Faults.Abandon(allocateNode)
	fails(t, a.acquire(), plugins.Transient, "no reply")
	must(t, a.acquire())
	late.Resume()
	s.awaitAnswers(allocateNode)
	equal(t, "instances", len(a.lookUp()), 1)
	equal(t, "VMs", len(s.Composed()), 0)
	a.finish()
}

func TestLosingTheNodeToOurOwnLateRequestAdoptsIt(t *testing.T) {
	s := newSite(t, maassim.Config{})
	a := s.attempt(inZone("zone1"))
	late := s.Faults.Abandon(allocateNode)
	fails(t, a.acquire(), plugins.Transient, "no reply")
	second, result := s.Faults.HoldBefore(allocateNode), make(chan error, 1)
	go func() { result <- a.acquire() }()
	<-second.Reached()
	late.Resume()
	eventually(t, "the late request", func() bool { return len(s.Owned()) == 1 })
	second.Resume()
	must(t, <-result)
	equal(t, "mark", s.await(plugins.StateHeld).Mark, a.Mark)
	a.finish()
}

func TestCandidateThatHasGoneIsNoCapacity(t *testing.T) {
	for name, change := range map[string]func(*site) error{
		"taken":            func(s *site) error { return s.Operator.Allocate("metal", maassim.OtherUser, "") },
		"taken by us":      func(s *site) error { return s.Operator.Allocate("metal", maassim.DefaultUser, "") },
		"moved to another": func(s *site) error { return s.Operator.SetZone("metal", "zone2") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, maassim.Config{})
			a := s.attempt(inZone("zone1"))
			must(t, change(s))
			fails(t, a.acquire(), plugins.NoCapacity, "no longer")
			equal(t, "nodes held and VMs", len(s.Owned())+len(s.Composed()), 0)
		})
	}
}

func TestUnansweredComposeIsNotRepeated(t *testing.T) {
	s := newSite(t, maassim.Config{})
	a := s.attempt(inZone("zone2"))
	late := s.Faults.Abandon(composeVM)
	fails(t, a.acquire(), plugins.Transient, "no reply")
	fails(t, a.acquire(), plugins.Transient, "unanswered request")
	late.Resume()
	s.awaitAnswers(composeVM)
	must(t, a.acquire())
	equal(t, "VMs", len(s.Composed()), 1)
	a.finish()
}

func TestComposeIsRepeatedOnceTheFirstCannotLand(t *testing.T) {
	s := simulate(t, maassim.Config{})
	s.cloud.Config = map[string]string{"request-lifetime": "50ms"}
	s.relaunch()
	a := s.attempt(inZone("zone2"))
	s.Faults.Inject(maassim.Fault{Match: composeVM, Fail: maassim.RackTimeout})
	eventually(t, "a VM", func() bool { return a.acquire() == nil })
	equal(t, "requests", s.Count(composeVM), 2)
	equal(t, "VMs", len(s.Composed()), 1)
	a.finish()
}

func TestSurplusVMIsReleased(t *testing.T) {
	for name, next := range map[string]func(*attempt) error{"by Acquire": (*attempt).acquire, "by Start": (*attempt).start} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, maassim.Config{})
			a := s.attempt(inZone("zone2"))
			late := s.Faults.Abandon(composeVM)
			fails(t, a.acquire(), plugins.Transient, "no reply")
			s.relaunch()
			must(t, a.acquire())
			kept := a.id
			late.Resume()
			s.awaitAnswers(composeVM)
			equal(t, "instances", len(a.lookUp()), 2)
			must(t, next(a))
			equal(t, "instance", a.id, kept)
			equal(t, "nodes held", len(s.Owned()), 1)
			equal(t, "node held", s.Owned()[0].SystemID, string(kept))
			a.finish()
		})
	}
}

func TestComposedVMMeetsTheRequestInItsHostsZone(t *testing.T) {
	s := newSite(t, maassim.Config{})
	// MAAS would hand this one over, though it is in the wrong pool.
	must(t, s.Operator.AddNode(maassim.Node{Name: "idle", Zone: "zone2", Pool: "theirs", VMHost: "pod", Cores: 4, Mem: 8192, Spaces: []string{"first", "second"}}))
	spec := inZone("zone2")
	spec.Settings = map[string]string{"maas-pool": "default"}
	spec.Constraints = plugins.Constraints{Cores: 2, MemMiB: 3584, RootDiskMiB: 20480, Spaces: plugins.Filter{Include: []string{"first", "second"}}}
	a := s.running(spec)
	got := s.await(plugins.StateRunning)
	equal(t, "name", got.Name, s.Composed()[0].Hostname)
	equal(t, "hardware", fmt.Sprint(got.Hardware), fmt.Sprint(a.Candidate.Hardware))
	equal(t, "zone", got.Hardware.Zone, "zone2")
	equal(t, "recorded zone", s.Owned()[0].Zone, "default")
	equal(t, "spaces", got.Interfaces[0].Space+" "+got.Interfaces[1].Space, "first second")
	equal(t, "addresses", len(got.Interfaces[1].Addresses), 1)
	a.finish()
}

func TestExistingVMIsPreferredAndReturnsToThePool(t *testing.T) {
	s := newSite(t, maassim.Config{})
	must(t, s.Operator.AddNode(maassim.Node{Name: "idle", VMHost: "pod", Cores: 8, Mem: 8192, Spaces: []string{"first"}}))
	spec := inZone("")
	spec.Constraints.VirtType = "virtual-machine"
	s.running(spec).finish()
	idle, _ := s.Node("idle")
	equal(t, "deployments", idle.Deployments, 1)
	equal(t, "status", idle.Status, maassim.Ready)
	equal(t, "VMs", len(s.Composed()), 0)
}

func TestMachineWaitsForItsNodeRatherThanComposing(t *testing.T) {
	s := newSite(t, maassim.Config{})
	tagged, named, pooled := inZone(""), inZone(""), inZone("")
	tagged.Constraints.Tags.Include = []string{"vm"}
	named.Placement.Host = "late.maas"
	pooled.Settings = map[string]string{"maas-pool": "gold"}
	says(t, s.offer(tagged).Shortfall, "1 node ready; none of those has tag vm")
	says(t, s.offer(named).Shortfall, "MAAS has no such node")
	says(t, s.offer(pooled).Shortfall, `MAAS has no pool "gold"`)
	must(t, s.Operator.AddNode(maassim.Node{Name: "late", Pool: "gold", Tags: []string{"vm"}, Cores: 1, Mem: 1024, Spaces: []string{"first"}}))
	for _, spec := range []plugins.Spec{tagged, named, pooled} {
		a := s.running(spec)
		says(t, s.offer(named).Shortfall, "late is Deployed")
		a.finish()
	}
	equal(t, "VMs", len(s.Composed()), 0)
}
