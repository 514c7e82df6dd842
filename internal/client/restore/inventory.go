package restore

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/recovery/backup"
	"github.com/muster-ha/muster/plugins"
)

// Model is one model of the backup, for people.
type Model struct {
	Name string
	// Machines are each a number and a host, such as "3 (web1)".
	Machines []string
}

// Models returns what the restore brings back, in order of name.
func (r *Restore) Models() []Model {
	machines := map[domain.ModelUUID][]string{}
	for uuid := range r.modelNames {
		machines[uuid] = nil
	}
	names := r.hostnames()
	for _, machine := range r.Backup.Machines {
		machines[machine.Key.Model] = append(machines[machine.Key.Model], withHost(machine, names))
	}
	var models []Model
	for uuid := range machines {
		models = append(models, Model{Name: r.ModelName(uuid), Machines: machines[uuid]})
	}
	slices.SortFunc(models, func(a, b Model) int { return cmp.Compare(a.Name, b.Name) })
	return models
}

// OldControllers returns the backup's controllers, written as a Model's machines are.
func (r *Restore) OldControllers() (controllers []string) {
	names := r.hostnames()
	for _, machine := range r.Backup.Machines {
		serves := slices.ContainsFunc(r.Backup.APIAddresses, func(address string) bool { return teardown.IsAt(machine.Addresses, address) })
		if serves && machine.Key.Model == r.Cluster.ControllerModel {
			controllers = append(controllers, withHost(machine, names))
		}
	}
	return controllers
}

// Hosts adds to each API address the name of the instance there, if the cloud shows one.
func (r *Restore) Hosts(addresses []string) []string {
	hosts := slices.Clone(addresses)
	for i, address := range addresses {
		if instance, found := lists.Find(r.listed, func(i plugins.Instance) bool { return teardown.IsAt(domain.Addresses(i, ""), address) }); found {
			hosts[i] = fmt.Sprintf("%s (%s)", cmp.Or(instance.Name, string(instance.ID)), address)
		}
	}
	return hosts
}

// Subjects names each machine of the backup for people, with its model and host.
func (r *Restore) Subjects() map[domain.MachineKey]string {
	names, subjects := r.hostnames(), map[domain.MachineKey]string{}
	for _, machine := range r.Backup.Machines {
		subjects[machine.Key] = fmt.Sprintf("machine %s of model %s", withHost(machine, names), r.ModelName(machine.Key.Model))
	}
	return subjects
}

// ModelName returns a model's name, or the start of its UUID if the backup does not show one.
func (r *Restore) ModelName(uuid domain.ModelUUID) string {
	return cmp.Or(r.modelNames[uuid], fmt.Sprintf("%.8s", uuid))
}

func (r *Restore) hostnames() map[plugins.Claim]string {
	names := map[plugins.Claim]string{}
	for _, instance := range r.listed {
		if instance.Mark.Claim != "" {
			names[instance.Mark.Claim] = cmp.Or(instance.Name, string(instance.ID))
		}
	}
	return names
}

// withHost falls back on the address of a machine that the controllers' cloud does not list.
func withHost(machine backup.Machine, names map[plugins.Claim]string) string {
	host := names[machine.Claim]
	if host == "" && len(machine.Addresses) > 0 {
		host = machine.Addresses[0].String()
	}
	return fmt.Sprintf("%s (%s)", machine.Key.ID, cmp.Or(host, "no instance"))
}
