package domain

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/muster-ha/muster/internal/core/charm"
)

// Charm is an archive that every controller holds, outside the log, while anything uses it.
type Charm struct {
	SHA256     Digest           `json:"sha256"`
	Size       int64            `json:"size"`
	Definition charm.Definition `json:"definition"`
}

// CharmOrigin is where a charm came from.
type CharmOrigin string

// The origins, as status shows them.
const (
	LocalCharm    CharmOrigin = "local"
	CharmhubCharm CharmOrigin = "charmhub"
)

// CharmRevision is what a unit runs: a charm, and the resources that go with it.
type CharmRevision struct {
	SHA256 Digest      `json:"sha256"`
	Name   string      `json:"name"`
	Origin CharmOrigin `json:"origin"`
	// Channel is the one that was asked of Charmhub.
	Channel string `json:"channel,omitempty"`
	// Number is Charmhub's revision. For a local charm it grows with each refresh.
	Number    int                 `json:"number"`
	Resources map[string]Resource `json:"resources,omitempty"`
}

// Resource is a file that every controller holds, outside the log, while anything uses it.
type Resource struct {
	SHA256 Digest `json:"sha256"`
	Size   int64  `json:"size"`
	// Revision is Charmhub's, or nil for a file that a user uploaded.
	Revision *int `json:"revision,omitempty"`
}

// String names the revision as Juju does: "local:web-0" or "ch:ubuntu-24".
func (r CharmRevision) String() string {
	scheme := "local"
	if r.Origin == CharmhubCharm {
		scheme = "ch"
	}
	return fmt.Sprintf("%s:%s-%d", scheme, r.Name, r.Number)
}

// Stamp changes when the charm or a resource does, which is when a unit must run upgrade-charm.
func (r CharmRevision) Stamp() Stamp {
	files := map[string]Digest{"": r.SHA256}
	for name, resource := range r.Resources {
		files[name] = resource.SHA256
	}
	return stampOf(files)
}

// Stamp stands for some content, so that a unit can record what a hook has seen. A counter
// would not do: after a restore, one number could stand for two contents.
type Stamp string

// stampOf takes a value of strings, numbers, maps and slices. Stamps are stored on
// machines, so changing what one covers makes every unit run a hook.
func stampOf(content any) Stamp {
	encoded, _ := json.Marshal(content)
	sum := sha256.Sum256(encoded)
	return Stamp(hex.EncodeToString(sum[:12]))
}
