package describe

import (
	"cmp"
	"context"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// Machines is some of a model's machines, as they were when they were read. It names
// the host and the model behind an id: every model numbers its machines from 0, so an
// id alone does not tell an operator which server is meant. Read it before a change,
// which may take the hosts away.
type Machines struct {
	// Model is the model's name as -m takes it: controller:model.
	Model             string
	IsControllerModel bool
	// Applications has only the units on the machines that were asked for.
	Applications []*musterv1.Application

	machines map[string]*musterv1.Machine
}

// ReadMachines looks up machines with their containers, or all of the model's if none is named.
func ReadMachines(ctx context.Context, conn *command.Conn, model string, ids ...string) (Machines, error) {
	status, err := conn.ReadStatus(ctx, model, ids...)
	return Machines{
		Model:             conn.Record.Name + ":" + cmp.Or(status.GetModel().GetName(), model),
		IsControllerModel: status.GetModel().GetIsController(),
		Applications:      status.GetApplications(),
		machines:          ByID(status.GetMachines()),
	}, err
}

// ByID indexes machines by their ids.
func ByID(machines []*musterv1.Machine) map[string]*musterv1.Machine {
	byID := make(map[string]*musterv1.Machine, len(machines))
	for _, m := range machines {
		byID[m.GetId()] = m
	}
	return byID
}

// Get returns nil for a machine that was not found.
func (m Machines) Get(id string) *musterv1.Machine { return m.machines[id] }

// Hostname is what the machine calls itself or, until it has started, what the
// cloud calls it. It is "" for a machine with no instance.
func (m Machines) Hostname(id string) string {
	return cmp.Or(m.machines[id].GetHostname(), Node(m.machines[id]))
}

// Where returns text such as "(host node3, model lab:prod)".
func (m Machines) Where(id string) string { return m.where(id, "") }

// Name returns text such as "machine 3 (host node3, model lab:prod)".
func (m Machines) Name(id string) string { return Machine(id) + " " + m.Where(id) }

// Removal is [Removal] with the machine's host and model.
func (m Machines) Removal(verb string, removal *musterv1.Removal) string {
	named := cmp.Or(removal.GetDisplayName(), removal.GetInstanceId())
	if removal.GetAlready() {
		named = ""
	}
	return Removal(verb, removal) + " " + m.where(removal.GetMachine(), named) + quarantineOf(verb, removal)
}

// where leaves out a name that the reader has just been given.
func (m Machines) where(id, named string) string {
	var parts []string
	host, node := m.Hostname(id), Node(m.machines[id])
	if host != "" && host != named {
		parts = append(parts, "host "+host)
	}
	if node != "" && node != host && node != named {
		parts = append(parts, "instance "+node)
	}
	return "(" + strings.Join(append(parts, "model "+m.Model), ", ") + ")"
}

// WarnOfIgnoredConstraints warns of the constraint keys, if any, that a cloud cannot apply.
func WarnOfIgnoredConstraints(env *command.Env, keys []string) {
	if len(keys) > 0 {
		env.Warnf("this cloud ignores these constraints: %s", strings.Join(keys, ", "))
	}
}
