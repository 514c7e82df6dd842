// Package unitfeed decides what an agent is told about the units of its machine. It does no I/O of its own.
package unitfeed

import (
	"maps"
	"strings"
	"time"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Model is all that a model contributes to what its agents are told of their units.
type Model struct {
	Name                 string
	UUID                 domain.ModelUUID
	DefaultSpace         string
	Spaces               []plugins.Space
	Proxies              map[string]string
	UpdateStatusInterval time.Duration
	RetryHooks           bool
}

// ModelOf returns a model's contribution. The cloud is the model's.
func ModelOf(cluster domain.Cluster, model domain.Model, cloud domain.Cloud) Model {
	settings := model.Settings(cluster)
	return Model{
		Name: model.Name, UUID: model.UUID, DefaultSpace: settings.DefaultSpace, Spaces: cloud.Spaces,
		Proxies: proxyVariables(settings), UpdateStatusInterval: settings.UpdateStatusInterval, RetryHooks: settings.RetryHooks,
	}
}

// proxyVariables follows Juju. The juju- keys are only offered to the charm, and their variables are
// there even when empty. The plain keys apply to all that a hook runs, and theirs are there only when set.
func proxyVariables(settings config.ModelSettings) map[string]string {
	byName := func(p config.Proxy) map[string]string {
		return map[string]string{"HTTP_PROXY": p.HTTP, "HTTPS_PROXY": p.HTTPS, "FTP_PROXY": p.FTP, "NO_PROXY": p.NoProxy}
	}
	variables := map[string]string{}
	for name, value := range byName(settings.JujuProxy) {
		variables["JUJU_CHARM_"+name] = value
	}
	for name, value := range byName(settings.Proxy) {
		if value != "" {
			variables[name], variables[strings.ToLower(name)] = value, value
		}
	}
	return variables
}

// Environment returns what all the units of a machine share.
func (m Model) Environment(machine domain.MachineID, instance plugins.Instance) domain.HookEnvironment {
	environment := domain.HookEnvironment{
		ModelName: m.Name, Model: m.UUID, Machine: machine, Zone: instance.Hardware.Zone,
		Proxies: m.Proxies, UpdateStatusInterval: m.UpdateStatusInterval, RetryHooks: m.RetryHooks,
	}
	if devices := m.network(instance, "").Devices; len(devices) > 0 {
		environment.Address = devices[0].Addresses[0].Address
	}
	return environment
}

// Assignment returns what an agent is told of one unit.
func (m Model) Assignment(c domain.UnitContext) domain.UnitAssignment {
	c.Unit.Running, c.Unit.LastReport = nil, domain.ReportNumber{}
	if c.Machine.Held {
		// The agent learns of a removal only once the machine is no longer held.
		c.Unit.Life, c.Unit.Forced, c.Unit.DestroyStorage = domain.Alive, false, false
	}
	assignment := domain.UnitAssignment{
		Unit: c.Unit, Application: c.Application.UUID, Goal: c.Goal(), Definition: withoutDescriptions(c.Charm.Definition),
		Config: c.Config(), LeaderSettings: c.Application.LeaderSettings, Bindings: c.Application.Bindings,
		Networks: map[string]domain.Network{"": m.network(c.Instance, "")}, AwaitsAddress: c.AwaitsAddress(),
	}
	for _, space := range c.Application.Bindings {
		assignment.Networks[space] = m.network(c.Instance, space)
	}
	for _, in := range c.Relations {
		assignment.Relations = append(assignment.Relations, in.Key.ID)
	}
	if c.Leads() {
		assignment.ApplicationStatus = c.Application.Status
	}
	return assignment
}

// withoutDescriptions drops the prose and the actions, which are most of a definition and which no hook can read.
func withoutDescriptions(definition charm.Definition) charm.Definition {
	definition.Summary, definition.Options, definition.Resources = "", maps.Clone(definition.Options), maps.Clone(definition.Resources)
	definition.Actions = nil
	for name, option := range definition.Options {
		option.Description = ""
		definition.Options[name] = option
	}
	for name, resource := range definition.Resources {
		resource.Description = ""
		definition.Resources[name] = resource
	}
	return definition
}
