// Package roster tells an operator which server a machine id stands for. Every
// model numbers its machines from 0, so an id alone does not say.
package roster

import (
	"cmp"
	"context"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
)

// Roster is some of a model's machines, as they were when it was read. Read it
// before a change, which may take their hosts away.
type Roster struct {
	// Model is the model's name as -m takes it: controller:model.
	Model string

	isControllerModel bool
	machines          map[string]*musterv1.Machine
}

// Read looks up machines with their containers, or all of the model's if none is named.
func Read(ctx context.Context, conn *command.Conn, model string, ids ...string) (Roster, error) {
	status, err := command.Call(ctx, conn.Machines().Status, &musterv1.StatusRequest{Model: model, Machines: ids})
	r := Roster{
		Model:             conn.Record.Name + ":" + cmp.Or(status.GetModel().GetName(), model),
		isControllerModel: status.GetModel().GetIsController(),
		machines:          map[string]*musterv1.Machine{},
	}
	for _, machine := range status.GetMachines() {
		r.machines[machine.GetId()] = machine
	}
	return r, err
}

// Machine returns nil for a machine that was not found.
func (r Roster) Machine(id string) *musterv1.Machine { return r.machines[id] }

// Hostname is what the machine calls itself or, until it has started, what the
// cloud calls it. It is "" for a machine with no instance.
func (r Roster) Hostname(id string) string {
	return cmp.Or(r.machines[id].GetHostname(), describe.Node(r.machines[id]))
}

// Where returns text such as "(host node3, model lab:prod)".
func (r Roster) Where(id string) string { return r.where(id, "") }

// Titled returns text such as "machine 3 (host node3, model lab:prod)".
func (r Roster) Titled(id string) string { return describe.Titled(id) + " " + r.Where(id) }

// Removal is [describe.Removal] with the machine's host and model.
func (r Roster) Removal(verb string, removal *musterv1.Removal) string {
	named := cmp.Or(removal.GetDisplayName(), removal.GetInstanceId())
	if removal.GetAlready() {
		named = ""
	}
	return describe.Removal(verb, removal) + " " + r.where(removal.GetMachine(), named)
}

// where leaves out a name that the reader has just been given.
func (r Roster) where(id, named string) string {
	var parts []string
	host, node := r.Hostname(id), describe.Node(r.machines[id])
	if host != "" && host != named {
		parts = append(parts, "host "+host)
	}
	if node != "" && node != host && node != named {
		parts = append(parts, "instance "+node)
	}
	return "(" + strings.Join(append(parts, "model "+r.Model), ", ") + ")"
}
