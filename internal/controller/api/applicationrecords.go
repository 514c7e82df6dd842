package api

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/status"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file reads the records that the status of applications is derived from.

// manyUnits is where reading all of a model's machines becomes quicker than reading the units' one at a time.
const manyUnits = 500

// readWorkloads reads some of a model's applications, or all if none is named, with their units.
// It does not read again the machines that are known.
func readWorkloads(r store.Reader, model domain.ModelUUID, names []domain.ApplicationName, known []domain.Provisioning) (w status.Workloads, err error) {
	all, err := r.Applications(model)
	if err != nil {
		return w, err
	}
	w.Applications = lists.Filter(all, func(application domain.Application) bool {
		return len(names) == 0 || slices.Contains(names, application.Key.Name)
	})
	for _, application := range w.Applications {
		units, err := r.Units(application.Key)
		if err != nil {
			return w, err
		}
		w.Units = append(w.Units, units...)
	}
	if w.Running = lists.Filter(w.Units, mayHoldLock); len(w.Units) > 0 && len(w.Applications) < len(all) {
		if w.Running, err = r.RunningUnits(model); err != nil {
			return w, err
		}
	}
	if known == nil && len(w.Units) > manyUnits {
		if known, err = r.Provisionings(model); err != nil {
			return w, err
		}
	}
	return withCharmsAndMachines(r, w, known)
}

// readWorkloadsOn reads the units of some machines, and their applications.
func readWorkloadsOn(r store.Reader, machines []domain.Provisioning) (w status.Workloads, _ error) {
	for _, machine := range machines {
		units, err := r.UnitsOn(machine.Key)
		if err != nil {
			return w, err
		}
		w.Units = append(w.Units, units...)
	}
	slices.SortFunc(w.Units, func(a, b domain.Unit) int { return a.Key.Name.Compare(b.Key.Name) })
	for _, key := range slices.Compact(lists.Map(w.Units, func(unit domain.Unit) domain.ApplicationKey { return unit.Key.Application() })) {
		application, err := r.Application(key)
		if err != nil {
			return w, err
		}
		w.Applications = append(w.Applications, application)
	}
	w.Running = lists.Filter(w.Units, mayHoldLock)
	return withCharmsAndMachines(r, w, machines)
}

func mayHoldLock(unit domain.Unit) bool { return unit.Running != nil || len(unit.Tasks) > 0 }

// withCharmsAndMachines reads the other records that applications and units depend on.
func withCharmsAndMachines(r store.Reader, w status.Workloads, known []domain.Provisioning) (_ status.Workloads, err error) {
	if len(w.Applications) > 0 {
		setting, err := r.ModelContext(w.Applications[0].Key.Model)
		if err != nil {
			return w, err
		}
		w.Spaces = setting.Cloud.SpaceNames()
	}
	if w, err = withRelations(r, w); err != nil {
		return w, err
	}
	if w.SecretHooks, err = r.SecretHooks(w.Units); err != nil {
		return w, err
	}
	w.Charms = map[domain.Digest]domain.Charm{}
	for _, application := range w.Applications {
		w.Charms[application.Charm.SHA256] = domain.Charm{}
	}
	for _, unit := range w.Units {
		w.Charms[unit.Charm.SHA256] = domain.Charm{}
	}
	for digest := range w.Charms {
		if w.Charms[digest], err = r.Charm(digest); err != nil {
			return w, err
		}
	}
	units := slices.Concat(append(slices.Collect(maps.Values(w.Leaving)), w.Units)...)
	if len(units) == 0 {
		return w, nil
	}
	w.Machines = make(map[domain.MachineID]domain.Provisioning, cmp.Or(len(known), len(w.Units)))
	for _, machine := range known {
		w.Machines[machine.Key.ID] = machine
	}
	for _, unit := range units {
		for key := unit.MachineKey(); ; key.ID = key.ID.Host() {
			if _, read := w.Machines[key.ID]; !read {
				if w.Machines[key.ID], err = r.Provisioning(key); err != nil {
					return w, err
				}
			}
			if !key.ID.IsContainer() {
				break
			}
		}
	}
	return withUnitRelations(r, w)
}

// machinesOf returns the machines whose presence some workloads' status depends on.
func machinesOf(w status.Workloads) []domain.MachineID { return slices.Collect(maps.Keys(w.Machines)) }
