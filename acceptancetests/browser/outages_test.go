//go:build browser

package browser

import (
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

func (s site) lostControllers(t *testing.T) {
	nodes := map[string]harness.Node{}
	for _, id := range []string{"0", "1", "2"} {
		nodes[id] = s.Node(t, id)
	}
	s.open(t, "/controllers")
	sameDocument, connection := s.mark(t), s.in("#connection", "")

	first := s.Leader(t)
	nodes[first].PowerCut(t)
	s.WaitForAgents(t, "down", first)
	s.showsLeader(t)
	s.in("li", "Machine "+first).sees(t, "down")
	s.sees(t, "The cluster cannot lose a controller")
	connection.sees(t, "Live")

	nodes[s.Leader(t)].PowerCut(t)
	s.sees(t, "The controllers have no quorum, so this page may be stale", "The cluster has lost its quorum")
	connection.sees(t, "No quorum")
	s.inspect(t, "no-quorum")

	for _, node := range nodes {
		if node.Running() {
			node.PowerCut(t)
		}
	}
	s.sees(t, "The controllers are lost, so this page is stale", "Machine 0")
	connection.sees(t, "No controller")
	s.inspect(t, "no-controller")

	for _, node := range nodes {
		node.PowerOn(t)
	}
	s.WaitForControllers(t, "0", "1", "2")
	s.sees(t, "The cluster can lose a controller")
	connection.sees(t, "Live")
	s.lacks(t, "stale")
	s.showsLeader(t)
	s.MustRun(t, "add-model", "after", "--no-switch")
	s.in("nav", "").sees(t, "after")
	sameDocument()
}

func (s site) stoppedDashboard(t *testing.T) {
	s.open(t, "/models/shop")
	s.lacks(t, "The dashboard does not answer")
	s.dashboard.Stop(t)
	s.sees(t, "The dashboard does not answer, so this page is stale", "birch")
	s.inspect(t, "no-dashboard")
	// The page keeps trying until it is closed.
	s.tab.Open(t, "about:blank")
	s.consoleHasOnly(t, "net::ERR_")
}
