package maassim

import "slices"

// Nodes lists every node, oldest first.
func (s *Sim) Nodes() []NodeState { return s.region.Nodes() }

// Node finds a node by hostname or system id.
func (s *Sim) Node(name string) (NodeState, bool) { return s.region.Node(name) }

// Owned lists the nodes that DefaultUser took through the API and has not
// released. At the end of a test, these have leaked.
func (s *Sim) Owned() []NodeState { return s.region.Owned(string(DefaultUser)) }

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
