package store

import (
	"time"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

// Deploy records an application and its first units.
type Deploy struct {
	Application domain.ApplicationKey  `json:"application"`
	UUID        domain.ApplicationUUID `json:"uuid"`
	// A majority of the controllers hold the files of Charm and of Revision's resources.
	Charm    domain.Charm         `json:"charm"`
	Revision domain.CharmRevision `json:"revision"`
	// Base is zero to have it chosen from the machines placed on, the model's default and the charm.
	Base        plugins.Base      `json:"base,omitzero"`
	Constraints constraints.Value `json:"constraints,omitzero"`
	// Config is as the user typed it.
	Config   charm.Config    `json:"config,omitempty"`
	Bindings domain.Bindings `json:"bindings,omitempty"`
	Storage  map[string]int  `json:"storage,omitempty"`
	Trust    bool            `json:"trust,omitempty"`
	// Force allows a base that the charm does not list.
	Force bool `json:"force,omitempty"`
	// Count may be 0. Placements are for the first units, and the rest get new machines.
	Count      int                   `json:"count"`
	Placements []placement.Directive `json:"placements,omitempty"`
}

// AddUnits adds units to an application.
type AddUnits struct {
	Application domain.ApplicationKey `json:"application"`
	Count       int                   `json:"count"`
	Placements  []placement.Directive `json:"placements,omitempty"`
}

// AddedUnits is the result of Deploy and of AddUnits.
type AddedUnits struct {
	Revision domain.CharmRevision `json:"revision"`
	Base     plugins.Base         `json:"base,omitzero"`
	Units    []PlacedUnit         `json:"units,omitempty"`
	// Machines are those that were made for the units, containers included.
	Machines []domain.Machine `json:"machines,omitempty"`
}

// PlacedUnit is a unit, and the machine that it is on.
type PlacedUnit struct {
	Name    domain.UnitName  `json:"name"`
	Machine domain.MachineID `json:"machine"`
}

// Configure changes an application's settings. It returns the names of those that it
// changed: options, "trust", "constraints" and endpoints.
type Configure struct {
	Application domain.ApplicationKey `json:"application"`
	// Set is as the user typed it.
	Set   charm.Config `json:"set,omitempty"`
	Reset []string     `json:"reset,omitempty"`
	// Trust and Constraints are nil to leave them as they are.
	Trust       *bool              `json:"trust,omitempty"`
	Constraints *constraints.Value `json:"constraints,omitempty"`
	// Bindings are merged over the application's.
	Bindings domain.Bindings `json:"bindings,omitempty"`
	// Force binds to a space that some unit's machine is not in.
	Force bool `json:"force,omitempty"`
}

// RefreshApplication gives an application another charm, or other resources.
type RefreshApplication struct {
	Application domain.ApplicationKey `json:"application"`
	Charm       domain.Charm          `json:"charm"`
	// Revision names only the resources that change. The store keeps those of the others that the charm declares.
	Revision domain.CharmRevision `json:"revision"`
	Config   charm.Config         `json:"config,omitempty"`
	Bindings domain.Bindings      `json:"bindings,omitempty"`
	Storage  map[string]int       `json:"storage,omitempty"`
	Trust    *bool                `json:"trust,omitempty"`
	// Switch allows a charm of another name, and ForceBase one that does not list the application's base.
	Switch     bool `json:"switch,omitempty"`
	ForceBase  bool `json:"force-base,omitempty"`
	ForceUnits bool `json:"force-units,omitempty"`
	// Batch is 0 to refresh every unit at once.
	Batch        int           `json:"batch,omitempty"`
	BatchTimeout time.Duration `json:"batch-timeout,omitempty"`
}

// Refreshed is the result of RefreshApplication.
type Refreshed struct {
	Revision domain.CharmRevision `json:"revision"`
	// Already means that the application and all its units had this revision.
	Already bool `json:"already,omitempty"`
	// Dropped names the options that were set, and that the new charm does not take.
	Dropped []string `json:"dropped,omitempty"`
}

// RemoveUnits makes units and applications dying: all that it names, or none.
type RemoveUnits struct {
	Model          domain.ModelUUID         `json:"model"`
	Applications   []domain.ApplicationName `json:"applications,omitempty"`
	Units          []domain.UnitName        `json:"units,omitempty"`
	Force          bool                     `json:"force,omitempty"`
	DestroyStorage bool                     `json:"destroy-storage,omitempty"`
	// Confirmed, unless nil, is the machines that the user agreed to lose. The command is refused if it would remove another.
	Confirmed *[]domain.MachineID `json:"confirmed,omitempty"`
}

// UnitRemovals is what RemoveUnits removes.
type UnitRemovals struct {
	Applications []domain.ApplicationName `json:"applications,omitempty"`
	Units        []UnitRemoval            `json:"units,omitempty"`
	// Machines were made for these units, and have nothing else on them.
	Machines []Removal `json:"machines,omitempty"`
}

// UnitRemoval is one unit that is to go.
type UnitRemoval struct {
	PlacedUnit
	Storage []domain.StorageID `json:"storage,omitempty"`
	// Already means that the command changed nothing about it.
	Already bool `json:"already,omitempty"`
}

// Resolve answers the failures of units, and returns those units.
type Resolve struct {
	Model domain.ModelUUID `json:"model"`
	// Units is empty for all that are in error.
	Units []domain.UnitName `json:"units,omitempty"`
	Skip  bool              `json:"skip,omitempty"`
	// Serial is random.
	Serial domain.Stamp `json:"serial"`
}

// BeginUnit is an agent taking on a unit of its machine, or taking it on afresh because it
// has lost its files. A unit whose application has no leader becomes that. It is safe to repeat.
type BeginUnit struct {
	Claim       plugins.Claim      `json:"claim"`
	Unit        domain.UnitName    `json:"unit"`
	Incarnation domain.Incarnation `json:"incarnation"`
	// Replaces is the incarnation that the agent was shown. The command is refused if the unit has another.
	Replaces domain.Incarnation `json:"replaces,omitempty"`
}

// ReportUnit records a report. One that is out of date changes nothing, and is not refused.
type ReportUnit struct {
	Claim  plugins.Claim     `json:"claim"`
	Report domain.UnitReport `json:"report"`
}

// CommitHook records how a hook ended. A repeat changes nothing, and is not refused.
type CommitHook struct {
	Claim  plugins.Claim     `json:"claim"`
	Commit domain.HookCommit `json:"commit"`
}

// FinishUnit is an agent's word that a dying unit has run its last hook and that its files have gone.
// It deletes the unit, and is safe to repeat.
type FinishUnit struct {
	Claim plugins.Claim   `json:"claim"`
	Unit  domain.UnitName `json:"unit"`
}

// MoveLead changes an application's leader. Only the leadership worker sends it.
type MoveLead struct {
	Application domain.ApplicationKey `json:"application"`
	// UUID and Epoch are what the worker saw. The command is refused if either has changed.
	UUID  domain.ApplicationUUID `json:"uuid"`
	Epoch uint64                 `json:"epoch"`
	// To is an alive unit that an agent has taken on, or "" for none.
	To domain.UnitName `json:"to,omitempty"`
}

var errUnbuilt = domain.Conflictf("applications cannot be changed yet")

func (Deploy) apply(*tx) (AddedUnits, error)            { return AddedUnits{}, errUnbuilt }
func (AddUnits) apply(*tx) (AddedUnits, error)          { return AddedUnits{}, errUnbuilt }
func (Configure) apply(*tx) ([]string, error)           { return nil, errUnbuilt }
func (RefreshApplication) apply(*tx) (Refreshed, error) { return Refreshed{}, errUnbuilt }
func (RemoveUnits) apply(*tx) (UnitRemovals, error)     { return UnitRemovals{}, errUnbuilt }
func (Resolve) apply(*tx) ([]domain.UnitName, error)    { return nil, errUnbuilt }
func (BeginUnit) apply(*tx) (Done, error)               { return Done{}, errUnbuilt }
func (ReportUnit) apply(*tx) (Done, error)              { return Done{}, errUnbuilt }
func (CommitHook) apply(*tx) (Done, error)              { return Done{}, errUnbuilt }
func (FinishUnit) apply(*tx) (Done, error)              { return Done{}, errUnbuilt }
func (MoveLead) apply(*tx) (Done, error)                { return Done{}, errUnbuilt }
