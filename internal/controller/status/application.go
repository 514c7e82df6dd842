package status

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Workloads is some of a model's applications and units, with the records that their status depends on.
type Workloads struct {
	// Applications is in order of name, and Units by application and then number.
	Applications []domain.Application
	Units        []domain.Unit
	// Charms has those of the applications and of the units.
	Charms map[domain.Digest]domain.Charm
	// Machines has those of the units, and their hosts.
	Machines map[domain.MachineID]domain.Provisioning
	// Running has the units of any application that report a hook to be running on those machines, or that have tasks.
	Running []domain.Unit
	// Spaces are those of the model's cloud.
	Spaces domain.SpaceNames
	// Relations has each application's, by id, and UnitRelations those that each unit is in or is to enter.
	Relations     map[domain.ApplicationName][]domain.Relation
	UnitRelations map[domain.UnitName][]domain.UnitRelation
	// Leaving has the units of either end that are still in each dying relation. Machines has theirs too.
	Leaving map[domain.RelationID][]domain.Unit
	// SecretHooks has those of the units, and of their applications.
	SecretHooks domain.SecretHooks
}

// Contexts returns each unit's context, in order.
func (w Workloads) Contexts() []domain.UnitContext {
	applications := make(map[domain.ApplicationName]domain.Application, len(w.Applications))
	for _, application := range w.Applications {
		applications[application.Key.Name] = application
	}
	contexts := make([]domain.UnitContext, len(w.Units))
	for i, unit := range w.Units {
		machine := w.Machines[unit.Machine]
		current, _ := machine.Current()
		contexts[i] = domain.UnitContext{
			Unit: unit, Application: applications[unit.Key.Name.Application()], Charm: w.Charms[unit.Charm.SHA256],
			Machine: *machine.Machine, Instance: current.Instance, Relations: w.UnitRelations[unit.Key.Name], SecretHooks: w.SecretHooks,
		}
	}
	return contexts
}

// lockHolders returns the unit that holds each machine's lock. Reports can cross, so the latest hook wins.
func (w Workloads) lockHolders() map[domain.MachineID]*domain.Unit {
	holders := map[domain.MachineID]*domain.Unit{}
	for i, unit := range w.Running {
		if other := holders[unit.Machine]; unit.Running != nil && (other == nil || unit.Running.Since.After(other.Running.Since)) {
			holders[unit.Machine] = &w.Running[i]
		}
	}
	return holders
}

// Applications returns the status of each application, with its units.
func (v View) Applications(w Workloads) []*musterv1.Application {
	contexts, holders, actors := w.Contexts(), w.lockHolders(), w.actionLockHolders()
	goals := domain.Goals(contexts)
	described := make([]*musterv1.Application, len(w.Applications))
	next := 0
	for i, application := range w.Applications {
		described[i] = describeApplication(application, w.Charms[application.Charm.SHA256].Definition, w.Spaces)
		wanted := application.Charm.Stamp()
		for ; next < len(contexts) && contexts[next].Application.Key == application.Key; next++ {
			c := contexts[next]
			u := unitView{View: &v, UnitContext: c, goal: goals[next], wantedCharm: wanted, machines: w.Machines, lockHolder: holders[c.Unit.Machine]}
			u.actionLockHolder = actors[c.Unit.Machine]
			unit := u.describe()
			described[i].Units = append(described[i].Units, unit)
			if refresh := described[i].GetRefresh(); refresh != nil && c.Unit.Life == domain.Alive && u.hasAnotherCharm() {
				refresh.Left = append(refresh.Left, unit.GetName())
			}
			if described[i].GetBase() == "" && c.Machine.Started() {
				// The cloud chose it.
				described[i].Base = constraints.FormatBase(cmp.Or(c.Machine.Base, c.Machine.Agent.Base))
			}
			if described[i].GetVersion() == "" || unit.GetLeader() {
				described[i].Version = cmp.Or(unit.GetWorkloadVersion(), described[i].GetVersion())
			}
		}
		described[i].Status = ApplicationStatus(application, described[i].GetUnits())
		v.addRelations(described[i], application, w)
	}
	return described
}

func describeApplication(application domain.Application, definition charm.Definition, spaces domain.SpaceNames) *musterv1.Application {
	described := &musterv1.Application{
		Name: string(application.Key.Name), Life: Life(application.Life), Charm: Charm(application.Charm, definition),
		Base: constraints.FormatBase(application.Base), Constraints: application.Constraints.String(), Trusted: application.Trusted,
		Bindings: map[string]string{}, Subordinate: application.Subordinate, Annotations: application.Annotations,
		Exposed: application.Exposed != nil, ExposedEndpoints: exposedEndpoints(application.Exposed),
	}
	for _, endpoint := range append(definition.Bindable(), "") {
		described.Bindings[endpoint] = cmp.Or(application.Bindings.SpaceOf(endpoint), spaces.Unbound())
	}
	if refresh := application.Refresh; refresh != nil {
		described.Refresh = &musterv1.RefreshStatus{Batch: int32(refresh.Batch), Turn: domain.Strings(refresh.Turn), Stopped: refresh.Stopped}
	}
	return described
}

// Charm describes a revision of a charm, with every resource that the charm declares.
func Charm(revision domain.CharmRevision, definition charm.Definition) *musterv1.CharmRevision {
	described := &musterv1.CharmRevision{
		Url: revision.String(), Name: revision.Name, Origin: string(revision.Origin), Channel: revision.Channel,
		Revision: int32(revision.Number), Sha256: string(revision.SHA256), Version: definition.Version,
	}
	for _, name := range slices.Sorted(maps.Keys(definition.Resources)) {
		file := revision.Resources[name]
		resource := &musterv1.CharmResource{Name: name, Filename: definition.Resources[name].Filename, Sha256: string(file.SHA256), Size: file.Size}
		if file.Revision != nil {
			resource.Revision = new(int32(*file.Revision))
		}
		described.Resources = append(described.Resources, resource)
	}
	return described
}
