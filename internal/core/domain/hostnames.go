package domain

import (
	"strings"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

// MachineOnHost returns the machine that a placement by hostname or system-id means, if there is one.
// The cloud's name for an instance counts first, then a machine's own placement, then what its agent reported.
func MachineOnHost(machines []Provisioning, to placement.Directive, cloud plugins.Traits) (_ Provisioning, found bool, _ error) {
	byInstance := func(p Provisioning) bool {
		attempt, current := p.Current()
		if order := p.Machine.Reprovisioning; !current && order.SameNode() != "" {
			attempt.Candidate = order.From
		}
		if to.Kind == placement.Instance {
			return string(attempt.Node()) == to.Value
		}
		return sameHost(to.Value, attempt.Instance.Name) || !attempt.Candidate.Create && sameHost(to.Value, attempt.Candidate.Name)
	}
	byPlacement := func(p Provisioning) bool {
		// Where instances are created on a named host, many may share it.
		own := p.Machine.Placement
		return !cloud.SizedOnHost && (own == to || own.Kind == placement.Host && to.Kind == placement.Host && sameHost(to.Value, own.Value))
	}
	byAgent := func(p Provisioning) bool {
		return to.Kind == placement.Host && p.Machine.Started() && sameHost(to.Value, p.Machine.Agent.Hostname)
	}
	for _, matches := range []func(Provisioning) bool{byInstance, byPlacement, byAgent} {
		// A dead machine's node is about to be free, so a new machine may wait for it.
		switch meant := lists.Filter(machines, func(p Provisioning) bool { return p.Machine.Life != Dead && matches(p) }); len(meant) {
		case 0:
		case 1:
			return meant[0], true, nil
		default:
			return Provisioning{}, false, NotValidf("%s could be machine %s or %s; give the machine's number", to, meant[0].Key.ID, meant[1].Key.ID)
		}
	}
	return Provisioning{}, false, nil
}

// sameHost compares two hostnames, of which one may lack its domain.
func sameHost(a, b string) bool {
	a, b = strings.ToLower(strings.TrimSuffix(a, ".")), strings.ToLower(strings.TrimSuffix(b, "."))
	shortA, _, _ := strings.Cut(a, ".")
	shortB, _, _ := strings.Cut(b, ".")
	return b != "" && (a == b || a == shortB || shortA == b)
}
