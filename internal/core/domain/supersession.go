package domain

import (
	"fmt"

	"github.com/muster-ha/muster/plugins"
)

// Supersession is a controller's knowledge that its cluster has been recovered or
// restored elsewhere. It is kept outside raft, since it may come without quorum.
type Supersession struct {
	// Generation is the newer one, or zero if none is known.
	Generation uint64 `json:"generation"`
	// Witness is set while the only sign is an instance that a restore has taken.
	// That restore may yet fail, and give the instance back.
	Witness Witness `json:"witness,omitzero"`
}

// Witness is an instance that is not on record, and is marked with a newer generation.
type Witness struct {
	Cloud    CloudName          `json:"cloud"`
	Instance plugins.InstanceID `json:"instance"`
	Name     string             `json:"name,omitempty"`
	Claim    plugins.Claim      `json:"claim"`
}

// Final reports whether the newer generation is known to have started.
func (s Supersession) Final() bool { return s.Generation > 0 && s.Witness == Witness{} }

// Outranks reports whether s is to replace what a controller knew before.
func (s Supersession) Outranks(known Supersession) bool {
	if s.Final() != known.Final() {
		return s.Final()
	}
	return s.Generation > known.Generation
}

// Explain tells people what has happened to the cluster of generation own.
func (s Supersession) Explain(own uint64) string {
	if s.Final() {
		return fmt.Sprintf("this cluster (generation %d) has been recovered or restored elsewhere (generation %d), and refuses every change", own, s.Generation)
	}
	return fmt.Sprintf("this cluster (generation %d) has been restored elsewhere, or is being restored (generation %d, on %s), and refuses every change",
		own, s.Generation, s.Witness.Name)
}

// Remedy tells people what to do next.
func (s Supersession) Remedy() string {
	const reconnect = `run "muster reconnect ADDRESS" with the address of a new controller`
	if s.Final() {
		return reconnect
	}
	return fmt.Sprintf("%s; if the restore has failed, release %s, and this cluster carries on", reconnect, s.Witness.Name)
}
