package simulation

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// region plays the cloud's side: its nodes, and what requests do to them.
type region struct{ *world }

// emptyZone has no nodes, only a host to create them on.
const emptyZone = "d"

// node is one server in the cloud, or a container on one. Its state is "" while it is free.
type node struct {
	id      plugins.InstanceID
	zone    string
	address netip.Addr
	// host is set for a container.
	host plugins.InstanceID
	// created nodes are deleted on release. The others return to the pool.
	created, deleted bool
	// foreign means that another user of the cloud has it.
	foreign bool

	claim      plugins.Claim
	mark       plugins.Mark
	state      plugins.State
	successors []successor
	// userData is from the request that deployed it, which may be another claim's.
	userData plugins.Mark
	// doneAt is when it finishes deploying or erasing.
	doneAt time.Time

	agent agent
}

func (n *node) free() bool { return n.claim == "" && !n.foreign && !n.deleted }

func (n *node) instance() plugins.Instance {
	return plugins.Instance{
		ID: n.id, State: n.state, Mark: n.mark, Hardware: plugins.Hardware{Zone: n.zone},
		Interfaces: []plugins.Interface{{Addresses: []netip.Addr{n.address}}},
	}
}

func (w region) addNode(zone string) *node {
	n := &node{id: plugins.InstanceID(w.unique("node-")), zone: zone, address: netip.AddrFrom4([4]byte{192, 0, 2, byte(len(w.nodes) + 1)})}
	w.nodes = append(w.nodes, n)
	return n
}

func (w region) node(id plugins.InstanceID) *node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.id == id })]
}

func (w region) instances(match func(*node) bool) (instances []plugins.Instance) {
	for _, n := range where(w.nodes, match) {
		instances = append(instances, n.instance())
	}
	return instances
}

func (w region) heldBy(claim plugins.Claim) []*node {
	return where(w.nodes, func(n *node) bool { return n.claim == claim })
}

// What follows is what the cloud does with a request when it lands. Like MAAS,
// it knows users and not claims: a deploy or a release acts on whatever node it names.

func (w region) allocate(host plugins.InstanceID, candidate plugins.Candidate, claim plugins.Claim) {
	var n *node
	if candidate.Create {
		n = w.region.addNode(candidate.Hardware.Zone)
		n.host, n.created = host, true
		w.reached[instanceCreated]++
	} else if n = w.region.node(plugins.InstanceID(candidate.ID)); !n.free() {
		return
	}
	n.claim, n.state = claim, plugins.StateHeld
	w.logf("cloud: %s is allocated to %s", n.id, claim)
}

func (w region) deploy(n *node, userData plugins.Mark) {
	if n.free() {
		n.claim, n.state = userData.Claim, plugins.StateHeld
		w.reached[deployReallocated]++
	}
	if n.state == plugins.StateHeld {
		n.state, n.userData, n.doneAt = plugins.StateBooting, userData, time.Now().Add(w.within(10*time.Second))
		w.logf("cloud: %s, held by %s, deploys for %s", n.id, n.claim, userData.Claim)
	}
}

func (w region) release(n *node, mark plugins.Mark) {
	if n.claim == "" || n.state == plugins.StateReleasing {
		return
	}
	w.logf("cloud: %s, held by %s, is released for %s", n.id, n.claim, mark.Claim)
	w.cloudChecks.checkWipe(n, mark)
	w.agents.stopAgent(n)
	w.agents.wipeContainers(n)
	n.agent, n.state, n.doneAt = agent{}, plugins.StateReleasing, time.Time{}
	if w.chance(25) {
		n.doneAt = time.Now().Add(w.within(5 * time.Second))
	} else {
		w.region.finishOperation(n)
	}
}

func (w region) finishOperation(n *node) {
	switch {
	case n.state == plugins.StateReleasing:
		n.claim, n.mark, n.state, n.deleted = "", plugins.Mark{}, "", n.created
		n.successors = nil
		if len(w.clusters) > 1 {
			w.cloudChanged()
		}
		return
	case w.doomed > 0 || w.chance(w.faultRate):
		n.state, w.doomed = plugins.StateFailed, max(w.doomed-1, 0)
		w.reached[deployFailed]++
	case w.chance(w.faultRate / 4):
		// The cloud is content, but no agent ever calls.
		n.state = plugins.StateRunning
	default:
		n.state, n.agent = plugins.StateRunning, agent{generation: n.userData.Generation, claim: n.userData.Claim, up: true}
	}
	w.logf("cloud: %s is %s (agent up: %t)", n.id, n.state, n.agent.up)
	w.cloudChanged()
}

// request is a change that its sender has given up on.
type request struct {
	at   time.Time
	what string
	kind path
	// host is set for a request to a host's LXD.
	host *node
	land func()
}

func (w region) landLateRequests() {
	slices.SortStableFunc(w.late, func(a, b request) int { return a.at.Compare(b.at) })
	for len(w.late) > 0 && passed(&w.late[0].at) {
		r := w.late[0]
		w.late = w.late[1:]
		w.logf("cloud: %s lands late", r.what)
		w.reached[r.kind]++
		r.land()
	}
}

// provider is one term's plugin, or one host's for its containers. It reads the
// cloud and then sends a change, and anything may happen in between.
type provider struct {
	*world
	// One of these is set.
	term *term
	host *node
}

// site is the host of the nodes that the plugin can see.
func (p provider) site() plugins.InstanceID {
	if p.host == nil {
		return ""
	}
	return p.host.id
}

var errNoAnswer = plugins.Errorf(plugins.Transient, "no answer")

// reach gives way to the rest of the world, then tries to contact the cloud.
func (p provider) reach(ctx context.Context) error {
	if err := p.giveWay(ctx); err != nil {
		return err
	}
	if p.chance(p.faultRate / 5) {
		return errNoAnswer
	}
	return nil
}

// send delivers a change, unless it is late or the reply is lost.
func (p provider) send(ctx context.Context, verb string, mark plugins.Mark, late path, land func()) error {
	if err := p.reach(ctx); err != nil {
		return err
	}
	what := verb + " for " + string(mark.Claim)
	if p.term != nil {
		p.cloudChecks.checkSender(p.term, what)
	}
	stalled := late != "" && late == p.stall
	if stalled {
		p.stall = ""
	}
	switch {
	case !stalled && !p.chance(p.faultRate):
		land()
		return nil
	case late == "" || !stalled && p.chance(30):
		land()
		p.logf("cloud: the reply to %s is lost", what)
		p.reached[replyLost]++
	default:
		p.logf("cloud: %s is held up", what)
		p.late = append(p.late, request{at: time.Now().Add(p.within(requestLifetime)), what: what, kind: late, host: p.host, land: land})
	}
	return errNoAnswer
}

// holding finds a node that the mark may change. A plugin without Inspect goes by a search.
func (p provider) holding(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (*node, error) {
	if err := p.reach(ctx); err != nil {
		return nil, err
	}
	switch n := p.region.node(id); {
	case n.claim != mark.Claim, !p.inspects && p.blank():
		return nil, plugins.Errorf(plugins.NotFound, "%s is not held", id)
	case n.mark.Generation > mark.Generation:
		return nil, plugins.Errorf(plugins.Fenced, "%s is of a newer generation", id)
	default:
		return n, nil
	}
}

func (p provider) Info(context.Context) (pluginhost.Info, error) {
	abilities := plugins.Abilities{Candidates: true, Inspect: p.inspects || p.host != nil, ListOnly: p.listsPartly && p.host == nil}
	return pluginhost.Info{Site: plugins.Site{RequestLifetime: requestLifetime}, Abilities: abilities}, nil
}

func (p provider) Zones(context.Context) ([]string, error) {
	return nil, plugins.Errorf(plugins.Invalid, "this cloud lists candidates, not zones")
}

// Candidates offers to create an instance even beside free nodes, and first,
// so that it is muster that must prefer existing hardware.
func (p provider) Candidates(ctx context.Context, _ plugins.Spec) (plugins.Offer, error) {
	if err := p.reach(ctx); err != nil {
		return plugins.Offer{}, err
	}
	if p.host != nil {
		return plugins.Offer{Candidates: []plugins.Candidate{{Create: true}}}, nil
	}
	offer := plugins.Offer{Shortfall: "no node is free"}
	if p.composes {
		offer.Candidates = []plugins.Candidate{{ID: "vm-host", Create: true, Hardware: plugins.Hardware{Zone: emptyZone}}}
	}
	p.term.offered = where(p.nodes, (*node).free)
	for _, n := range p.term.offered {
		offer.Candidates = append(offer.Candidates, plugins.Candidate{ID: string(n.id), Hardware: plugins.Hardware{Zone: n.zone}})
	}
	return offer, nil
}

func (p provider) Acquire(ctx context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	claim := req.Mark.Claim
	err := p.reach(ctx)
	// An Inspector reads an existing candidate before it believes an empty search.
	misled := (!p.inspects || req.Candidate.Create) && p.blank()
	if err == nil && (len(p.region.heldBy(claim)) == 0 || misled) {
		before := p.region.heldBy(claim)
		p.cloudChecks.checkClaimed(req.Mark)
		err = p.send(ctx, "allocate", req.Mark, lateAllocate, func() { p.region.allocate(p.site(), req.Candidate, claim) })
		if err == nil && misled && len(p.region.heldBy(claim)) == len(before) {
			return plugins.Instance{}, plugins.Errorf(plugins.NoCapacity, "%s is no longer free", req.Candidate.ID)
		}
	}
	if err != nil {
		return plugins.Instance{}, err
	}
	if held := p.region.heldBy(claim); len(held) > 0 {
		return held[0].instance(), nil
	}
	p.reached[candidateMissed]++
	return plugins.Instance{}, plugins.Errorf(plugins.NoCapacity, "%s is no longer free", req.Candidate.ID)
}

func (p provider) Lookup(ctx context.Context, req plugins.LookupRequest) ([]plugins.Instance, error) {
	return p.read(ctx, func(n *node) bool { return n.claim == req.Claim })
}

func (p provider) Inspect(ctx context.Context, id plugins.InstanceID, claim plugins.Claim) (plugins.Instance, error) {
	if !p.inspects && p.host == nil {
		p.failf("a plugin that lacks Inspect is asked about %s", id)
	}
	if err := p.reach(ctx); err != nil {
		return plugins.Instance{}, err
	}
	if n := p.region.node(id); n.claim == claim {
		return n.instance(), nil
	}
	return plugins.Instance{}, plugins.Errorf(plugins.NotFound, "%s is not held", id)
}

func (p provider) EraseOnRelease(context.Context, plugins.InstanceID, plugins.Mark) error {
	return plugins.Errorf(plugins.Invalid, "this cloud does not erase disks")
}

func (p provider) List(ctx context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error) {
	return p.read(ctx, func(n *node) bool { return n.mark.Cluster == cluster })
}

func (p provider) read(ctx context.Context, match func(*node) bool) ([]plugins.Instance, error) {
	if err := p.reach(ctx); err != nil || p.blank() {
		return nil, err
	}
	return p.region.instances(func(n *node) bool { return n.host == p.site() && match(n) }), nil
}

func (p provider) Mark(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	n, err := p.holding(ctx, id, mark)
	if err != nil || n.mark == mark {
		return err
	}
	return p.send(ctx, "mark "+string(id), mark, "", func() {
		if n.claim == mark.Claim {
			n.mark = mark
		}
	})
}

func (p provider) Start(ctx context.Context, req plugins.StartRequest) error {
	n, err := p.holding(ctx, req.Instance, req.Mark)
	if err != nil || n.state != plugins.StateHeld {
		return err
	}
	if n.mark.Claim != req.Mark.Claim {
		p.failf("%s is started before it is marked", n.id)
	}
	return p.send(ctx, "deploy "+string(n.id), req.Mark, lateDeploy, func() { p.region.deploy(n, req.Mark) })
}

func (p provider) Release(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.ReleaseProgress, error) {
	n, err := p.holding(ctx, id, mark)
	if plugins.KindOf(err) == plugins.NotFound {
		return plugins.ReleaseProgress{Done: true}, nil
	}
	if err == nil && plugins.Spares(n.mark, mark) {
		return plugins.ReleaseProgress{Done: true, Kept: true}, nil
	}
	if err == nil && n.state != plugins.StateReleasing {
		p.cloudChecks.checkProof(mark.Generation, n)
		err = p.send(ctx, "release "+string(id), mark, lateRelease, func() { p.region.release(n, mark) })
	}
	if err != nil {
		return plugins.ReleaseProgress{}, err
	}
	return plugins.ReleaseProgress{Done: n.claim != mark.Claim, Message: "erasing"}, nil
}
