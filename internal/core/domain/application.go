package domain

import (
	"cmp"
	"regexp"
	"time"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/plugins"
)

type (
	// ApplicationName names an application within its model.
	ApplicationName string
	// ApplicationUUID tells an application from an earlier one of the same name.
	ApplicationUUID string
)

// ControllerApplication stands for the controllers in their model. It has no record and no charm.
const ControllerApplication ApplicationName = "controller"

// ApplicationKey identifies an application within the cluster.
type ApplicationKey struct {
	Model ModelUUID       `json:"model"`
	Name  ApplicationName `json:"name"`
}

const maxApplicationName = 100

var applicationNamePattern = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*$`)

// ParseApplicationName checks a name that came from outside.
func ParseApplicationName(text string) (ApplicationName, error) {
	if len(text) > maxApplicationName || !applicationNamePattern.MatchString(text) {
		return "", NotValidf("%q is not an application name: use up to %d lowercase letters, digits and hyphens, "+
			"with a letter first and a letter in each part", text, maxApplicationName)
	}
	return ApplicationName(text), nil
}

// Application is the stored intent for one charm and its units.
type Application struct {
	Key   ApplicationKey  `json:"key"`
	UUID  ApplicationUUID `json:"uuid"`
	Life  Life            `json:"life"`
	Since time.Time       `json:"since"`
	// Charm is what new units get, and what a refresh brings the others to.
	Charm CharmRevision `json:"charm"`
	// Refresh is set until a refresh in batches has reached every unit.
	Refresh *Refresh `json:"refresh,omitempty"`
	// Base is that of the machines that are made for units; zero for the cloud's default.
	Base        plugins.Base      `json:"base,omitzero"`
	Constraints constraints.Value `json:"constraints,omitzero"`
	// Config has only the values that a user set.
	Config   charm.Config `json:"config,omitempty"`
	Bindings Bindings     `json:"bindings,omitempty"`
	// Trusted lets the charm read the cloud's credential, and apply its LXD profile.
	Trusted bool `json:"trusted,omitempty"`
	// ConfigVersion counts the changes to Config, Bindings and Trusted.
	ConfigVersion uint64 `json:"config-version,omitempty"`
	// Subordinate means that its units are made by its container-scoped relations.
	Subordinate bool `json:"subordinate,omitempty"`
	// Exposed is nil unless the application is exposed. These clouds have no firewall, so it is only shown.
	Exposed *Exposure `json:"exposed,omitempty"`
	// Annotations come from a bundle, and go back into an exported one.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Declared means that apply made the application, so that apply --prune may remove it.
	Declared bool `json:"declared,omitempty"`
	// Storage says how many instances of each kind a new unit gets.
	Storage map[string]int `json:"storage,omitempty"`

	// Leader is "" only while no unit can believe that it leads. It may name a unit that has gone.
	Leader UnitName `json:"leader,omitempty"`
	// LeaderEpoch grows with each change of Leader.
	LeaderEpoch    uint64            `json:"leader-epoch,omitempty"`
	LeaderSettings map[string]string `json:"leader-settings,omitempty"`
	// Status is nil unless a leader has set it.
	Status *WorkloadStatus `json:"status,omitempty"`
}

// Exposure is what "expose" has recorded.
type Exposure struct {
	// Endpoints says who each is exposed to. The key "" is for all of them.
	Endpoints map[string]ExposedTo `json:"endpoints,omitempty"`
}

// ExposedTo is empty for everyone.
type ExposedTo struct {
	Spaces []string `json:"spaces,omitempty"`
	CIDRs  []string `json:"cidrs,omitempty"`
}

// Bindings maps a charm's endpoints to spaces. The key "" is the default for the rest.
type Bindings map[string]string

// SpaceOf returns an endpoint's space, or "" if any will do.
func (b Bindings) SpaceOf(endpoint string) string { return cmp.Or(b[endpoint], b[""]) }

// Refresh is a refresh that goes through an application's units in turn.
type Refresh struct {
	// Batch is how many units are refreshed at a time.
	Batch int `json:"batch"`
	// Timeout is how long a batch has to return to active.
	Timeout time.Duration `json:"timeout"`
	// Turn is the units of the present batch.
	Turn []UnitName `json:"turn,omitempty"`
	// Round differs for each turn, and each time an operator asks again.
	Round int `json:"round"`
	// WereInError is those of Turn that were in error when it began.
	WereInError []UnitName `json:"were-in-error,omitempty"`
	// ForceUnits replaces the charm of a unit that is in error, when its turn comes.
	ForceUnits bool `json:"force-units,omitempty"`
	// Stopped says why no more units are refreshed until an operator asks again.
	Stopped string `json:"stopped,omitempty"`
}

// WorkloadState is what a charm says of its workload.
type WorkloadState string

// The states that status-set takes.
const (
	WorkloadActive      WorkloadState = "active"
	WorkloadBlocked     WorkloadState = "blocked"
	WorkloadWaiting     WorkloadState = "waiting"
	WorkloadMaintenance WorkloadState = "maintenance"
)

// WorkloadStatus is what a charm last set with status-set.
type WorkloadStatus struct {
	State   WorkloadState `json:"state"`
	Message string        `json:"message,omitempty"`
	// Since is filled in by the store.
	Since time.Time `json:"since,omitzero"`
}

// Same reports whether two statuses, of which either may be nil, say the same thing.
func (s *WorkloadStatus) Same(other *WorkloadStatus) bool {
	if s == nil || other == nil {
		return s == other
	}
	return s.State == other.State && s.Message == other.Message
}
