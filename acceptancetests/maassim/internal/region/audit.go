package region

import (
	"maps"
	"net/netip"
	"slices"
)

// NodeState is what a test can know about a node, agent_name included.
type NodeState struct {
	Hostname    string
	SystemID    string
	Zone        string
	Tags        []string
	Status      Status
	Owner       string
	AgentName   string
	Annotations map[string]string
	Addresses   []netip.Addr
	// Series and UserData are those of the current deployment.
	Series   string
	UserData string
	// Deployments counts the deployments ever started, failed ones too.
	Deployments int
	// VMHost is empty for bare metal.
	VMHost string
}

// Composition records the making of a VM.
type Composition struct {
	Hostname  string
	VMHost    string
	AgentName string
	// ByAllocate is false for an administrator's explicit compose.
	ByAllocate bool
	DryRun     bool
	// Deleted says that the VM is gone again.
	Deleted bool
}

// Release records a release request that acted on a node.
type Release struct {
	Hostname string
	User     string
	// AgentName and Status are the node's when the request acted.
	AgentName string
	Status    Status
	// Erased says that the request had the disks erased in full.
	Erased bool
	// Misdirected says that the request cannot have been meant for the
	// allocation it hit: that was another user's, was made outside the API, or
	// was made after the request arrived. A release names no agent_name, so a
	// test that knows more should check AgentName as well.
	Misdirected bool
}

func (m *machine) state() NodeState {
	state := NodeState{
		Hostname: m.Hostname, SystemID: string(m.SystemID), Zone: m.Zone.Name, Tags: slices.Clone(m.Tags),
		Status: m.Status, Owner: m.Owner, AgentName: m.AgentName, Annotations: maps.Clone(m.Annotations),
		Addresses: m.Addresses(), Series: m.Image.Series, UserData: string(m.UserData), Deployments: m.Deployments,
	}
	if m.VMHost != nil {
		state.VMHost = m.VMHost.Name
	}
	return state
}

func (r *Region) states(keep func(*machine) bool) []NodeState {
	r.mu.Lock()
	defer r.mu.Unlock()
	var states []NodeState
	for _, m := range r.fleet.machines {
		if keep(m) {
			states = append(states, m.state())
		}
	}
	return states
}

// Nodes lists every machine, oldest first.
func (r *Region) Nodes() []NodeState { return r.states(func(*machine) bool { return true }) }

// Node finds a machine by hostname or system id.
func (r *Region) Node(name string) (NodeState, bool) {
	states := r.states(func(m *machine) bool { return m.Hostname == name || string(m.SystemID) == name })
	if len(states) == 0 {
		return NodeState{}, false
	}
	return states[0], true
}

// Owned lists the machines that owner took through the API and has not released.
func (r *Region) Owned(owner string) []NodeState {
	return r.states(func(m *machine) bool { return m.Owner == owner && !m.foreign && !m.leaving })
}

// Compositions lists every VM ever composed.
func (r *Region) Compositions() []Composition {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := slices.Clone(r.fleet.compositions)
	for i := range all {
		all[i].Deleted = r.fleet.byHostname(all[i].Hostname) == nil
	}
	return all
}

// Releases lists every release request that acted.
func (r *Region) Releases() []Release { return copyOf(r, &r.releases) }
