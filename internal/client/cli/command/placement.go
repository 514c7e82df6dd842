package command

import (
	"context"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/internal/core/selector"
)

// ParsePlacement is [placement.Parse], but the machine of a placement may be a selector, as in
// lxd:web or label=web, until [Conn.SelectPlacement] replaces it. What is a placement already keeps
// its meaning: zone=a asks for a new machine in that zone.
func ParsePlacement(text string) (placement.Directive, error) {
	directive, err := placement.Parse(text)
	if err == nil {
		return directive, nil
	}
	value, inContainer := strings.CutPrefix(strings.TrimSpace(text), "lxd:")
	switch s, notSelector := selector.Parse(value); {
	case notSelector != nil:
	case inContainer:
		return placement.Directive{Kind: placement.Container, Value: value}, nil
	// Beside zone=, tag= would seem to ask for a new machine too.
	case s.Key != "" && s.Key != selector.Zone && s.Key != selector.Tag:
		return placement.Directive{Kind: placement.Machine, Value: value}, nil
	}
	return directive, Usage(err)
}

// SelectPlacement puts a machine's id in the place of a placement's selector.
func (c *Conn) SelectPlacement(ctx context.Context, directive placement.Directive) (_ placement.Directive, err error) {
	if _, unselected := placement.Parse(directive.String()); unselected != nil {
		directive.Value, err = c.SelectMachine(ctx, directive.Value)
	}
	return directive, err
}

// SelectUnitPlacements is SelectPlacement for the placements of units. There a bare name may
// also be a label, an instance id or an application.
func (c *Conn) SelectUnitPlacements(ctx context.Context, texts []string) (selected []string, _ error) {
	for _, text := range texts {
		directive, err := ParsePlacement(text)
		switch {
		case err != nil:
		case directive.Kind == placement.Host:
			directive, err = c.machineOrNode(ctx, directive)
		default:
			directive, err = c.SelectPlacement(ctx, directive)
		}
		if err != nil {
			return nil, err
		}
		selected = append(selected, directive.String())
	}
	return selected, nil
}

func (c *Conn) machineOrNode(ctx context.Context, node placement.Directive) (placement.Directive, error) {
	status, err := c.ReadStatus(ctx, c.Model)
	if err != nil {
		return node, err
	}
	// A machine that is being removed can take no unit.
	status.Machines = slices.DeleteFunc(status.Machines, func(m *musterv1.Machine) bool { return m.GetLife() != musterv1.Life_LIFE_ALIVE })
	model := Selectable(status)
	if !slices.ContainsFunc(model.Machines, func(m selector.Machine) bool {
		return m.Label == node.Value || m.Instance == node.Value || slices.Contains(m.Applications, node.Value)
	}) {
		// The controller knows whether a hostname is a machine's or a free node's.
		return node, nil
	}
	id, err := model.SelectOne(selector.Selector{Value: node.Value})
	return placement.Directive{Kind: placement.Machine, Value: string(id)}, err
}
