package command

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/selector"
)

// SelectorHelp is the paragraph on selectors for a command's help.
const SelectorHelp = `A selector is a machine's id, label, hostname or instance id, an application,
zone=NAME or tag=NAME. One that matches nothing is an error.`

// Selectors refuses an argument that cannot be a selector of machines.
func Selectors(_ *cobra.Command, args []string) error {
	_, err := selector.ParseAll(args)
	return Usage(err)
}

// IsMachineID reports whether a selector is a plain id.
func IsMachineID(text string) bool {
	_, err := domain.ParseMachineID(text)
	return err == nil
}

// NamesUnit reports whether an argument that is a unit or a selector is to be read as a unit.
func NamesUnit(text string) bool {
	return domain.MeansUnit(text) && strings.Contains(text, "/") && !strings.Contains(text, "=")
}

// SelectMachineOrUnit is SelectMachine, but returns a unit's name as it is.
func (c *Conn) SelectMachineOrUnit(ctx context.Context, text string) (string, error) {
	if NamesUnit(text) {
		return text, nil
	}
	return c.SelectMachine(ctx, text)
}

// SelectMachines returns the ids of the machines of the connection's model that the selectors
// mean, each once. It needs quorum. Ids alone cost no call, and need not exist.
func (c *Conn) SelectMachines(ctx context.Context, selectors []string) ([]string, error) {
	return c.selectWith(ctx, selectors, false, selector.Model.Select)
}

// SelectMachinesToWipe is SelectMachines for a command that erases them. It takes no controller unawares.
func (c *Conn) SelectMachinesToWipe(ctx context.Context, selectors []string) ([]string, error) {
	return c.selectWith(ctx, selectors, false, selector.Model.SelectToWipe)
}

// SelectMachinesOrStale is SelectMachines for a command that changes nothing, and works without quorum.
func (c *Conn) SelectMachinesOrStale(ctx context.Context, selectors []string) ([]string, error) {
	return c.selectWith(ctx, selectors, true, selector.Model.Select)
}

// SelectMachine is SelectMachinesOrStale for a command that takes exactly one machine.
func (c *Conn) SelectMachine(ctx context.Context, text string) (string, error) {
	ids, err := c.selectWith(ctx, []string{text}, true, func(m selector.Model, one []selector.Selector) ([]domain.MachineID, error) {
		id, err := m.SelectOne(one[0])
		return []domain.MachineID{id}, err
	})
	if err != nil {
		return "", err
	}
	return ids[0], nil
}

func (c *Conn) selectWith(
	ctx context.Context, texts []string, mayBeStale bool, choose func(selector.Model, []selector.Selector) ([]domain.MachineID, error),
) ([]string, error) {
	selectors, err := selector.ParseAll(texts)
	if err != nil || len(selectors) == 0 {
		return nil, Usage(err)
	}
	var status *musterv1.StatusResponse
	switch request := (&musterv1.StatusRequest{Model: c.Model}); {
	case !slices.ContainsFunc(texts, func(text string) bool { return !IsMachineID(text) }):
	case mayBeStale:
		status, err = CallOrStale(ctx, c.Machines().Status, request, &request.AllowStale)
	default:
		status, err = Call(ctx, c.Machines().Status, request)
	}
	if err != nil {
		return nil, err
	}
	ids, err := choose(Selectable(status), selectors)
	if err != nil {
		return nil, err
	}
	if status != nil {
		c.env.Verbosef("%s selects %s", domain.JoinIDs(texts), domain.JoinIDs(ids))
	}
	return domain.Strings(ids), nil
}

// Selectable returns what selectors can see of a status, with its machines in the same order.
func Selectable(status *musterv1.StatusResponse) selector.Model {
	applications := map[string][]string{}
	for _, application := range status.GetApplications() {
		for _, unit := range application.GetUnits() {
			applications[unit.GetMachine()] = append(applications[unit.GetMachine()], application.GetName())
		}
	}
	model := selector.Model{Name: status.GetModel().GetName()}
	for _, m := range status.GetMachines() {
		if m.GetController() != nil {
			applications[m.GetId()] = append(applications[m.GetId()], string(domain.ControllerApplication))
		}
		instance := m.GetInstance()
		model.Machines = append(model.Machines, selector.Machine{
			ID: domain.MachineID(m.GetId()), Label: m.GetLabel(), Hostnames: []string{instance.GetDisplayName(), m.GetHostname()},
			Instance: instance.GetId(), Zone: instance.GetZone(), Tags: instance.GetTags(),
			Applications: applications[m.GetId()], Controller: m.GetController() != nil,
		})
	}
	return model
}
