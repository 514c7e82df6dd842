package maassim_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/juju/clock/testclock"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

func TestAbandonedListingsKeepTheWorkersFromOthers(t *testing.T) {
	const nodes, listing = 4, 4 * maassim.RealNodeCost
	clock := testclock.NewClock(time.Now())
	r := start(t, maassim.Config{Inventory: inventory(t, "recorded"), Booter: maassim.NoOpBooter(), Clock: clock, NodeCost: maassim.RealNodeCost})
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	gone := make(chan error)
	for range maassim.DefaultWorkers {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL()+"/api/2.0/machines/?status=ready", nil)
		check(t, err)
		req.Header.Set("Authorization", r.signature())
		go func() {
			resp, err := r.client.Do(req)
			if err == nil {
				err = resp.Body.Close()
			}
			gone <- err
		}()
	}
	check(t, clock.WaitAdvance(0, patience, maassim.DefaultWorkers))
	giveUp()
	for range maassim.DefaultWorkers {
		same(t, "a listing was answered", <-gone == nil, false)
	}

	code := r.inBackground(allocateOp, "name=node-a")
	eventually(t, "the allocation arrives", func() bool { return r.Count(allocations) == 1 })
	check(t, clock.WaitAdvance(listing-time.Millisecond, patience, maassim.DefaultWorkers))
	same(t, "nodes held while every worker is busy", len(r.Owned()), 0)
	clock.Advance(time.Millisecond)
	check(t, clock.WaitAdvance(maassim.RealNodeCost, patience, 1))
	same(t, "status", <-code, 200)

	loads := r.LoadByKind(maassim.Match{})
	listed, allocated := loads["GET machines/?status"], loads["POST machines/?op=allocate"]
	same(t, "nodes returned", []int{listed.Nodes, allocated.Nodes}, []int{maassim.DefaultWorkers * nodes, 1})
	same(t, "time spent", []time.Duration{listed.Busy, allocated.Busy, allocated.Queued},
		[]time.Duration{maassim.DefaultWorkers * listing, maassim.RealNodeCost, listing})
	same(t, "requests since", r.Load(maassim.Match{Since: clock.Now()}), maassim.Load{})
}

func TestAListingIsStaleWhenItArrives(t *testing.T) {
	clock := testclock.NewClock(time.Now())
	r := start(t, maassim.Config{Inventory: inventory(t, "recorded"), Booter: maassim.NoOpBooter(), Clock: clock})
	r.SetNodeCost(time.Second)
	body := make(chan string, 1)
	go func() {
		resp, _ := r.try("GET machines/?status=ready&hostname=node-a")
		body <- resp.body
	}()
	check(t, clock.WaitAdvance(0, patience, 1))
	check(t, r.Operator.Allocate("node-a", maassim.OtherUser, ""))
	clock.Advance(time.Second)
	same(t, "status", decode[[]machine](t, <-body)[0].Status, maassim.Ready)
}

func TestFiltersThatExclude(t *testing.T) {
	r := startAPI(t, "recorded")
	r.allocate("name=node-a", "agent_name=a1")
	r.allocate("name=node-b")
	for query, want := range map[string][]string{
		"not_agent_name=":                         {"node-a"},
		"owner=muster&not_agent_name=a1":          {"node-b"},
		"not_id=c8rhrw&not_status=ready":          {"node-b"},
		"not_owner=muster&power_state=off":        {"node-c", "node-d"},
		"not_hostname=node-c&mem=16384&mem=32768": {"node-d"},
		"not_arch=amd64/generic":                  nil,
		"hostname=Node-A":                         nil,
		"id=":                                     nil,
	} {
		same(t, query, r.list(query), want)
	}
	r.expect(400, "GET machines/?owner=nobody")
	r.expect(400, "GET machines/?workloads=muster-cluster")
	r.expect(501, "GET machines/?cpu_speed=2000")
	r.expect(414, "GET machines/?"+strings.Repeat("id=c8rhrw&", 1000))
}
