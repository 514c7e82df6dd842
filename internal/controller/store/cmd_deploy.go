package store

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/base/suggest"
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

func (c Deploy) apply(tx *tx) (AddedUnits, error) {
	info, err := tx.openModel(c.Application.Model)
	if err != nil {
		return AddedUnits{}, err
	}
	if _, err := domain.ParseApplicationName(string(c.Application.Name)); err != nil {
		return AddedUnits{}, err
	}
	if err := tx.CheckApplicationNameFree(info, c.Application.Name); err != nil {
		return AddedUnits{}, err
	}
	if err := cmp.Or(c.checkSubordinate(), checkUnitCount(c.Count, 0, c.Placements)); err != nil {
		return AddedUnits{}, err
	}
	application, err := c.application(tx, info)
	if err != nil {
		return AddedUnits{}, err
	}
	placer := unitPlacer{tx: tx, info: info, definition: c.Charm.Definition, application: application, force: c.Force}
	if placer.application.Base, err = placer.chooseBase(c.Base, c.Placements); err != nil {
		return AddedUnits{}, err
	}
	if err := tx.putCharm(c.Charm); err != nil {
		return AddedUnits{}, err
	}
	tx.noteChange(Roster())
	if err := tx.putApplication(placer.application); err != nil {
		return AddedUnits{}, err
	}
	if err := tx.addPeerRelations(c.Application); err != nil {
		return AddedUnits{}, err
	}
	return placer.addUnits(c.Count, c.Placements)
}

// CheckApplicationNameFree refuses a name that a new application of a model cannot have.
func (r Reader) CheckApplicationNameFree(info ModelContext, name domain.ApplicationName) error {
	if name == domain.ControllerApplication && info.Model.UUID == info.Cluster.ControllerModel {
		return domain.NotValidf("the name %q stands for the controllers in this model; give the application another", name)
	}
	switch taken, err := r.Application(domain.ApplicationKey{Model: info.Model.UUID, Name: name}); {
	case domain.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case taken.Life == domain.Alive:
		return domain.Conflictf("application %q already exists; add-unit adds to it, refresh changes its charm, and deploy takes another name after the charm", name)
	default:
		return domain.Conflictf("application %q is still being removed; to see what that waits for: muster status -m %s %s", name, info.Model.Name, name)
	}
}

// application checks what the user gave, and returns the record without its base.
func (c Deploy) application(tx *tx, info ModelContext) (application domain.Application, err error) {
	definition := c.Charm.Definition
	application = domain.Application{
		Key: c.Application, UUID: c.UUID, Life: domain.Alive, Since: tx.now, Constraints: c.Constraints, Trusted: c.Trust,
		Subordinate: definition.Subordinate,
	}
	if err := tx.checkMayShape(application); err != nil {
		return application, err
	}
	if application.Charm, err = revisionOf(c.Charm, c.Revision); err != nil {
		return application, err
	}
	if application.Config, err = domain.ChangeConfig(definition, nil, c.Config, nil); err != nil {
		return application, err
	}
	defaults := domain.Bindings{"": info.Model.EffectiveConfig(info.Cluster).DefaultSpace()}
	if application.Bindings, err = defaults.Merge(c.Bindings, definition, info.Cloud); err != nil {
		return application, err
	}
	if application.Storage, err = domain.StorageCounts(definition, nil, c.Storage); err != nil {
		return application, err
	}
	return application, tx.checkApplicationConstraints(info.Cloud, application)
}

// revisionOf checks that a charm can be run with a revision's resources, and makes the revision name it.
func revisionOf(archive domain.Charm, revision domain.CharmRevision) (domain.CharmRevision, error) {
	definition := archive.Definition
	for _, name := range slices.Sorted(maps.Keys(revision.Resources)) {
		if _, declared := definition.Resources[name]; !declared {
			return revision, domain.NotValidf("charm %q has no resource %.100q%s",
				definition.Name, name, suggest.Alternatives(name, slices.Sorted(maps.Keys(definition.Resources))))
		}
	}
	revision.SHA256, revision.Name = archive.SHA256, definition.Name
	return revision, nil
}

// checkApplicationConstraints refuses constraints that no new machine of the application could meet.
func (tx *tx) checkApplicationConstraints(cloud domain.Cloud, application domain.Application) error {
	if application.Subordinate && application.Constraints.String() != "" {
		return domain.NotValidf("application %s is a subordinate, and has no machines of its own; set the constraints on its principals", application.Key.Name)
	}
	wanted, err := application.Constraints.WithSpaces(application.Bindings.Demanded(cloud)...)
	if err != nil {
		return domain.NotValidf("the bindings of %s conflict with its constraints: %v", application.Key.Name, err)
	}
	return tx.checkRequest(cloud, domain.Machine{Constraints: wanted})
}

func checkUnitCount(count, least int, placements []placement.Directive) error {
	switch {
	case count < least || count > MaxMachinesAtOnce:
		return domain.NotValidf("cannot add %d units: the number must be from %d to %d", count, least, MaxMachinesAtOnce)
	case len(placements) > count:
		return domain.NotValidf("--to has more placements (%d) than there are units (%d); add -n %[1]d", len(placements), count)
	}
	return nil
}

func (c AddUnits) apply(tx *tx) (AddedUnits, error) {
	info, application, definition, err := tx.openApplication(c.Application)
	if err != nil {
		return AddedUnits{}, err
	}
	if application.Subordinate {
		return AddedUnits{}, domain.NotValidf(`application %s is a subordinate, which has a unit beside each unit that it is related to; `+
			`add units to one of those applications, or run "muster integrate -m %s %[1]s APPLICATION"`, c.Application.Name, info.Model.Name)
	}
	if err := checkUnitCount(c.Count, 1, c.Placements); err != nil {
		return AddedUnits{}, err
	}
	placer := unitPlacer{tx: tx, info: info, definition: definition, application: application}
	if placer.subordinates, err = tx.subordinateCharms(c.Application); err != nil {
		return AddedUnits{}, err
	}
	return placer.addUnits(c.Count, c.Placements)
}

// openApplication returns an application with its model and its charm's definition, unless it may not change.
func (tx *tx) openApplication(key domain.ApplicationKey) (info ModelContext, application domain.Application, _ charm.Definition, err error) {
	if info, err = tx.openModel(key.Model); err != nil {
		return info, application, charm.Definition{}, err
	}
	if application, err = tx.Application(key); err != nil {
		return info, application, charm.Definition{}, err
	}
	if application.Life != domain.Alive {
		return info, application, charm.Definition{}, domain.Conflictf("application %q is being removed", key.Name)
	}
	archive, err := tx.Charm(application.Charm.SHA256)
	return info, application, archive.Definition, err
}
