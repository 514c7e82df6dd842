package maassim_test

import (
	"testing"
	"time"

	"github.com/juju/clock/testclock"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

var (
	allocations = maassim.Match{Op: "allocate"}
	releases    = maassim.Match{Op: "release"}
)

func (r *rig) expectNoReply(request string, pairs ...string) {
	r.t.Helper()
	if resp, err := r.try(request, pairs...); err == nil {
		r.t.Fatalf("%s: got %d; want a dropped connection", request, resp.code)
	}
}

// inBackground delivers a request's status, or 0 for no reply.
func (r *rig) inBackground(request string, pairs ...string) <-chan int {
	code := make(chan int, 1)
	go func() {
		resp, _ := r.try(request, pairs...)
		code <- resp.code
	}()
	return code
}

func TestLostRepliesStillAct(t *testing.T) {
	r := startAPI(t, "inventories/three-nodes")
	fault := r.Faults.Inject(maassim.Fault{Match: allocations, Skip: 1, Count: 2, LoseReply: true})
	r.allocate()
	r.expectNoReply(allocateOp, "agent_name=lost")
	r.expectNoReply(allocateOp, "agent_name=lost")
	r.allocate()
	same(t, "allocated without a reply", r.list("agent_name=lost"), []string{"node-a", "node-b"})
	same(t, "hits, requests and held nodes", []int{fault.Hits(), r.Count(allocations), len(r.Owned())}, []int{2, 4, 4})
}

func TestHoldComesBetweenAllocationAndReply(t *testing.T) {
	r := startAPI(t, "inventories/three-nodes")
	hold := r.Faults.Hold(allocations)
	code := r.inBackground(allocateOp, "agent_name=held")
	same(t, "node", (<-hold.Reached()).Node, "untagged")
	same(t, "allocated", r.list("agent_name=held"), []string{"untagged"})
	same(t, "early replies", len(code), 0)
	hold.Resume()
	same(t, "status", <-code, 200)
	same(t, "peak", r.PeakInFlight(), 2)
}

func TestCloseEndsHeldRequests(t *testing.T) {
	r := startAPI(t, "inventories/three-nodes")
	hold := r.Faults.HoldBefore(allocations)
	code := r.inBackground(allocateOp)
	<-hold.Reached()
	check(t, r.Close())
	same(t, "status and held nodes", []int{<-code, len(r.Owned())}, []int{0, 0})
}

func TestALateReleaseHitsTheNextAllocation(t *testing.T) {
	r := startAPI(t, "inventories/three-nodes")
	r.allocate("name=node-a", "agent_name=first")
	late := r.Faults.Abandon(releases)
	r.expectNoReply(r.op("node-a", "release"))
	r.release("node-a")
	r.allocate("name=node-a", "agent_name=second")
	same(t, "misdirected so far", len(r.MisdirectedReleases()), 0)
	late.Resume()
	r.await("node-a", maassim.Ready)
	same(t, "misdirected", r.MisdirectedReleases(), []maassim.Release{
		{Hostname: "node-a", User: "muster", AgentName: "second", Status: maassim.Allocated, Misdirected: true},
	})
}

func TestSomeoneElsesNodeIsNoLeakButMustNotBeReleased(t *testing.T) {
	r := startAPI(t, "inventories/three-nodes")
	check(t, r.Operator.Allocate("node-b", maassim.DefaultUser, "another-tool"))
	same(t, "held", len(r.Owned()), 0)
	r.release("node-b")
	same(t, "misdirected", len(r.MisdirectedReleases()), 1)
}

func TestADelayedRequestExpiresWithItsSignature(t *testing.T) {
	clock := testclock.NewClock(time.Now())
	r := start(t, maassim.Config{Inventory: inventory(t, "recorded"), Booter: maassim.NoOpBooter(), Clock: clock})
	r.Faults.Inject(maassim.Fault{DelayBefore: time.Hour})
	code := r.inBackground(allocateOp)
	check(t, clock.WaitAdvance(time.Hour, patience, 1))
	same(t, "status and held nodes", []int{<-code, len(r.Owned())}, []int{401, 0})
}

func TestFailures(t *testing.T) {
	for name, c := range map[string]struct {
		fault                 maassim.Fault
		op                    string
		code                  int
		retryAfter, agentName string
		status                maassim.Status
	}{
		"conflict":       {maassim.Fault{Fail: maassim.DatabaseConflict}, "release", 409, "5", "a1", maassim.Deployed},
		"unhandled":      {maassim.Fault{Fail: maassim.InternalError}, "release", 500, "", "a1", maassim.Deployed},
		"timeout":        {maassim.Fault{Fail: maassim.RackTimeout}, "release", 504, "", "a1", maassim.Deployed},
		"half a release": {maassim.Fault{Fail: maassim.NoRackConnection}, "release", 503, "10", "", maassim.Deployed},
		"power fault":    {maassim.Fault{Fail: maassim.PowerFault}, "deploy", 503, "", "a1", maassim.Allocated},
		"rack down":      {maassim.Fault{Fail: maassim.RackDown}, "deploy", 400, "", "a1", maassim.Allocated},
		"committed":      {maassim.Fault{Fail: maassim.PowerFault, FailAfterActing: true}, "mark_broken", 503, "", "", maassim.Broken},
	} {
		t.Run(name, func(t *testing.T) {
			r := startAPI(t, "recorded")
			r.allocate("name=node-a", "agent_name=a1")
			if c.op != "deploy" {
				r.deploy("node-a")
			}
			c.fault.Match, c.fault.Count = maassim.Match{Node: "node-a"}, maassim.Always
			fault := r.Faults.Inject(c.fault)
			r.expect(200, "GET zones/")
			same(t, "Retry-After", r.expect(c.code, r.op("node-a", c.op)).header.Get("Retry-After"), c.retryAfter)
			same(t, "status", r.node("node-a").Status, c.status)
			same(t, "agent_name", r.node("node-a").AgentName, c.agentName)
			r.expect(c.code, r.op("node-a", c.op))
			fault.Remove()
			r.expect(200, "GET machines/c8rhrw/")
		})
	}
}

func TestAllocateCanReturnTheWrongNode(t *testing.T) {
	r := startAPI(t, "recorded")
	r.Faults.Inject(maassim.Fault{Match: allocations, Substitute: "node-c"})
	same(t, "node", r.allocate("system_id=c8rhrw", "zone=zone1", "tags=juju").Hostname, "node-c")
}

func TestOperatorControls(t *testing.T) {
	r := startAPI(t, "inventories/three-nodes")
	r.expect(400, "GET machines/?tags=new")
	check(t, r.Operator.SetTags("untagged", "new"))
	check(t, r.Operator.SetZone("untagged", "far"))
	same(t, "node", r.allocate("tags=new", "zone=far").Hostname, "untagged")
	check(t, r.Operator.SetStatus("untagged", 99))
	same(t, "status", decode[machine](t, r.expect(200, "GET machines/"+r.node("untagged").SystemID+"/").body).Status, 99)
	r.expect(409, r.op("untagged", "release"))
	check(t, r.Operator.MarkBroken("untagged"))
	check(t, r.Operator.Release("untagged"))

	r.deploy("untagged")
	resume := r.Operator.StallReleases(77)
	r.expect(200, r.op("untagged", "release"))
	same(t, "status", r.node("untagged").Status, 77)
	same(t, "held", len(r.Owned()), 0)
	resume()
	r.await("untagged", maassim.Ready)
	if r.Operator.SetStatus("absent", maassim.Ready) == nil {
		t.Error("set the status of a node that does not exist")
	}
}
