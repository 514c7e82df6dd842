package changefeed

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// mostNamed is where reading a whole model becomes the cheaper way to catch up.
const mostNamed = 1000

// describe turns changes into the answers that they may have altered.
func (f *Feed) describe(r store.Reader, changes store.Changes, healthChanged bool) (_ *musterv1.WatchChangesResponse, err error) {
	before := f.shared
	if changes.Replaced || changes.Shared || changes.Nodes {
		if f.shared, err = f.readShared(r); err != nil {
			return nil, err
		}
	}
	if changes.Replaced || !f.shared.sameAccess(before) {
		return f.startOver(r)
	}
	message := &musterv1.WatchChangesResponse{
		Cluster: !f.shared.sameCluster(before),
		Audit:   changes.AuditPruned || f.shared.controllers.Cluster.Settings().Auditing != before.controllers.Cluster.Settings().Auditing,
	}
	for model, changed := range changes.Models {
		_, granted := f.shared.user.Grants[model]
		message.Audit = message.GetAudit() || changed.Audit && (granted || f.shared.readsEverything())
	}
	home := f.shared.controllers.Cluster.ControllerModel
	if _, readable := f.shared.models[home]; readable && f.spreadToControllers(changes.In(home), before, healthChanged) {
		message.Cluster = true
	}
	maps.DeleteFunc(f.counts, func(model domain.ModelUUID, _ counts) bool { return f.shared.models[model].Model.UUID == "" })
	for model := range f.shared.models {
		changed := changes.In(model)
		_, known := before.models[model]
		recounted, err := f.recount(r, model, !known || changed.Provisioning, !known || changed.Applications)
		if err != nil {
			return nil, err
		}
		// An addition and a removal leave the count as it was, but the user may have read it between them.
		message.Cluster = message.GetCluster() || recounted || changed.Removal
		described, err := f.describeModel(r, model, changed, !f.shared.sameSetting(before, model))
		if err != nil {
			return nil, err
		}
		if !known {
			// It may have the name of one that has just gone.
			described.Applications, described.Operations = true, true
		}
		if described.GetAllMachines() || described.GetApplications() || described.GetOperations() || len(described.GetMachines()) > 0 {
			message.Models = append(message.Models, described)
		}
	}
	slices.SortFunc(message.GetModels(), func(a, b *musterv1.ModelChanges) int { return strings.Compare(a.GetModel(), b.GetModel()) })
	return message, nil
}

func (f *Feed) startOver(r store.Reader) (*musterv1.WatchChangesResponse, error) {
	f.counts = map[domain.ModelUUID]counts{}
	for model := range f.shared.models {
		if _, err := f.recount(r, model, true, true); err != nil {
			return nil, err
		}
	}
	return &musterv1.WatchChangesResponse{Everything: true}, nil
}

// spreadToControllers reports whether any controller has changed. If so it adds them all to the
// controller model's changes, since each one's status depends on the others', and their application too.
func (f *Feed) spreadToControllers(home *store.ModelChanges, before shared, healthChanged bool) bool {
	controllers := f.shared.controllers
	named := slices.ContainsFunc(controllers.Machines, func(machine domain.Controller) bool { return home.Machines[machine.Key.ID] })
	if !named && !healthChanged && reflect.DeepEqual(controllers, before.controllers) {
		return false
	}
	for _, machine := range controllers.Machines {
		home.Machines[machine.Key.ID] = true
	}
	home.Applications = true
	return true
}

func (f *Feed) describeModel(r store.Reader, model domain.ModelUUID, changed *store.ModelChanges, newSetting bool) (_ *musterv1.ModelChanges, err error) {
	described := &musterv1.ModelChanges{
		Model: f.shared.models[model].Model.Name, AllMachines: newSetting || len(changed.Machines) > mostNamed,
		Applications: changed.Applications, Operations: changed.Operations,
	}
	var named []domain.MachineID
	if !described.GetAllMachines() {
		named = slices.SortedFunc(maps.Keys(changed.Machines), domain.MachineID.Compare)
		described.Machines = domain.Strings(named)
	}
	switch {
	case described.GetApplications():
	case described.GetAllMachines():
		var applications []domain.Application
		applications, err = r.Applications(model)
		described.Applications = len(applications) > 0
	case f.counts[model].units > 0:
		described.Applications, err = anyHasUnits(r, model, named)
	}
	if err == nil && described.GetApplications() && !described.GetOperations() {
		// A task says what it waits for, which depends on its machine and the units there.
		described.Operations, err = r.HasUnfinishedOperation(model)
	}
	return described, err
}

// anyHasUnits counts those in containers, whose status may speak of their host.
func anyHasUnits(r store.Reader, model domain.ModelUUID, machines []domain.MachineID) (bool, error) {
	for _, id := range machines {
		containers, err := r.Containers(domain.MachineKey{Model: model, ID: id})
		if err != nil {
			return false, err
		}
		for _, machine := range append(containers, domain.Machine{Key: domain.MachineKey{Model: model, ID: id}}) {
			if has, err := r.HasUnits(machine.Key); has || err != nil {
				return has, err
			}
		}
	}
	return false, nil
}
