package maassim

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// Inject adds a fault. A request suffers only the oldest fault that applies.
func (s *Sim) Inject(fault Fault) *Injection { return s.api.Faults.Inject(fault) }

// EmptyListings answers every listing of machines with 200 and [], until the
// injection is removed.
func (s *Sim) EmptyListings() *Injection {
	return s.Inject(Fault{Match: Match{Method: http.MethodGet, Path: "machines/"}, Count: Always, EmptyList: true})
}

// Hold is a request kept waiting while a test does something else.
type Hold struct {
	reached chan Request
	resumed chan struct{}
	once    sync.Once
}

// Hold stops the next matching request after it has acted and before its reply.
func (s *Sim) Hold(match Match) *Hold {
	h := newHold()
	s.Inject(Fault{Match: match, After: h.wait})
	return h
}

// HoldBefore stops the next matching request before it acts.
func (s *Sim) HoldBefore(match Match) *Hold {
	h := newHold()
	s.Inject(Fault{Match: match, Before: h.wait})
	return h
}

// Abandon drops the next matching request's connection at once, and lets the
// request act only when it is resumed.
func (s *Sim) Abandon(match Match) *Hold {
	h := newHold()
	s.Inject(Fault{Match: match, Abandon: true, Before: h.wait})
	return h
}

func newHold() *Hold { return &Hold{reached: make(chan Request, 1), resumed: make(chan struct{})} }

func (h *Hold) wait(ctx context.Context, r Request) {
	h.reached <- r
	select {
	case <-h.resumed:
	case <-ctx.Done():
	}
}

// Reached delivers the request, once, when it is being held.
func (h *Hold) Reached() <-chan Request { return h.reached }

// Resume lets the request go on. It may be called early, or again.
func (h *Hold) Resume() { h.once.Do(func() { close(h.resumed) }) }

// AddNode enlists another node. New zones, pools and tags are created.
func (s *Sim) AddNode(node Node) error { return s.region.AddNode(node) }

// AddSpace defines another space with one subnet. No node can be put in it.
func (s *Sim) AddSpace(name string, subnet netip.Prefix) error {
	return s.region.AddSpace(name, subnet)
}

// SetStatus forces a node's status, to any number, and cancels the deployment
// or release under way. Only Ready changes more: it completes a release.
func (s *Sim) SetStatus(hostname string, status Status) error {
	return s.region.SetStatus(hostname, status)
}

// SetTags replaces a node's tags.
func (s *Sim) SetTags(hostname string, tags ...string) error { return s.region.SetTags(hostname, tags) }

// SetZone moves a node to another zone.
func (s *Sim) SetZone(hostname, zone string) error { return s.region.SetZone(hostname, zone) }

// FailDeploys makes a node's next n deployments fail.
func (s *Sim) FailDeploys(hostname string, n int) error { return s.region.FailDeploys(hostname, n) }

// Allocate takes a Ready node for someone other than the software under test,
// even if they share its user. Held leaves such a node out.
func (s *Sim) Allocate(hostname string, user User, agentName string) error {
	return s.region.Take(hostname, string(user), agentName)
}

// Tenant is someone other than the software under test, who deploys a node.
type Tenant struct {
	User        User
	AgentName   string
	Annotations map[string]string
	UserData    string
}

// Deploy begins to deploy a Ready node for a tenant. Held leaves such a node
// out, and any release of it counts as misdirected.
func (s *Sim) Deploy(hostname string, tenant Tenant) error {
	return s.region.DeployByHand(hostname, string(tenant.User), tenant.AgentName, tenant.UserData, tenant.Annotations)
}

// SetLocked locks or unlocks a node. A locked one refuses annotations and releases.
func (s *Sim) SetLocked(hostname string, locked bool) error {
	return s.region.SetLocked(hostname, locked)
}

// Release releases a node as an operator would by hand.
func (s *Sim) Release(hostname string) error { return s.region.ReleaseByHand(hostname) }

// MarkBroken marks a node broken as an operator would by hand.
func (s *Sim) MarkBroken(hostname string) error { return s.region.BreakByHand(hostname) }

// MarkFixed marks a broken node fixed as an operator would by hand.
func (s *Sim) MarkFixed(hostname string) error { return s.region.FixByHand(hostname) }

// MarkFailed fails the deployment, erase or release that a node is in.
func (s *Sim) MarkFailed(hostname, reason string) error { return s.region.MarkFailed(hostname, reason) }

// FinishDeployment makes a node Deployed before its time. Nothing boots.
func (s *Sim) FinishDeployment(hostname string) error { return s.region.FinishDeployment(hostname) }

// Garble replaces fields of a node's JSON in every later reply. No fields mend it.
func (s *Sim) Garble(hostname string, fields map[string]any) { s.api.Garble(hostname, fields) }

// SetEraseTime makes releases pass through Disk erasing for d. It also applies
// to the erases under way, so zero ends them.
func (s *Sim) SetEraseTime(d time.Duration) { s.region.SetEraseTime(d) }

// StallReleases makes later releases show status, which may be any number,
// until resume is called. Then they complete.
func (s *Sim) StallReleases(status Status) (resume func()) { return s.region.StallReleases(status) }

// Nodes lists every node, oldest first.
func (s *Sim) Nodes() []NodeState { return s.region.Nodes() }

// Node finds a node by hostname or system id.
func (s *Sim) Node(name string) (NodeState, bool) { return s.region.Node(name) }

// Held lists the nodes that DefaultUser took through the API and has not
// released. At the end of a test, these have leaked.
func (s *Sim) Held() []NodeState { return s.region.Held(string(DefaultUser)) }

// Composed lists every VM ever composed, deleted ones too.
func (s *Sim) Composed() []Composition { return s.region.Compositions() }

// Releases lists every release request that acted on a node.
func (s *Sim) Releases() []Release { return s.region.Releases() }

// MisdirectedReleases lists the releases that hit an allocation they cannot
// have been meant for: another user's, one made outside the API, or one made
// after the request had arrived.
func (s *Sim) MisdirectedReleases() []Release {
	return slices.DeleteFunc(s.Releases(), func(r Release) bool { return !r.Misdirected })
}

// Requests lists the matching requests in order of arrival.
func (s *Sim) Requests(match Match) []Request { return s.api.Log.Requests(match) }

// Count is the number of matching requests.
func (s *Sim) Count(match Match) int { return len(s.Requests(match)) }

// PeakInFlight is the most requests that were ever in progress at once.
func (s *Sim) PeakInFlight() int { return s.api.Log.Peak() }
