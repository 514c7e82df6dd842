package maassim

import "time"

const (
	// RealNodeCost is the time that a MAAS 3.7.3 region was measured to spend on
	// each node that it returns.
	RealNodeCost = 35 * time.Millisecond
	// DefaultWorkers is how many requests a region works on at once, as installed.
	DefaultWorkers = 4
)

// Load is what some requests have cost the region.
type Load struct {
	Requests int
	// Abandoned counts the requests whose client had gone before the reply.
	Abandoned int
	// Nodes counts the nodes returned, by listings and by calls about one node.
	Nodes int
	// Busy is the workers' time. A request counts in full from when it acts.
	Busy time.Duration
	// Queued is the time spent waiting for a worker.
	Queued time.Duration
}

func (l Load) with(r Request) Load {
	l.Requests++
	if r.Abandoned {
		l.Abandoned++
	}
	l.Nodes += r.Nodes
	l.Busy += r.Busy
	l.Queued += r.Queued
	return l
}

// Load sums the cost of the matching requests.
func (s *Sim) Load(match Match) (load Load) {
	for _, r := range s.Requests(match) {
		load = load.with(r)
	}
	return load
}

// LoadByKind sums the cost of the matching requests for each [Request.Kind].
func (s *Sim) LoadByKind(match Match) map[string]Load {
	loads := map[string]Load{}
	for _, r := range s.Requests(match) {
		loads[r.Kind()] = loads[r.Kind()].with(r)
	}
	return loads
}

// SetNodeCost changes [Config.NodeCost], so that a test can set a site up for free.
// It applies to the requests that have yet to act.
func (s *Sim) SetNodeCost(cost time.Duration) { s.api.nodeCost.Store(int64(cost)) }
