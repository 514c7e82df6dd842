package declaration

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

// Target is where a file puts a unit. With neither a machine nor an application, that is a new machine.
type Target struct {
	// Container means a new container there, or on the host of what is there.
	Container bool `json:"container,omitempty"`
	// Machine is a label in the file.
	Machine     string                 `json:"machine,omitempty"`
	Application domain.ApplicationName `json:"application,omitempty"`
	// Unit counts the application's units in the file from 0. It is nil for the next one.
	Unit *int `json:"unit,omitempty"`
}

// ParseTarget reads [lxd:](LABEL | APPLICATION[/N] | new), or lxd. A label hides an application of the same name.
func ParseTarget(text string, machines []Group) (target Target, _ error) {
	place := text
	if kind, rest, typed := strings.Cut(text, ":"); kind == "kvm" {
		return target, domain.NotValidf("cannot place a unit at %.64q: muster makes no KVM machines; write lxd for a container", text)
	} else if kind == "lxd" && typed {
		target.Container, place = true, rest
	} else if text == "lxd" {
		return Target{Container: true}, nil
	}
	name, number, numbered := strings.Cut(place, "/")
	application, badName := domain.ParseApplicationName(name)
	unit, badNumber := strconv.ParseUint(number, 10, 16)
	switch {
	case slices.ContainsFunc(machines, func(g Group) bool { return g.Label == place }), place != "" && strings.Trim(place, "0123456789") == "":
		target.Machine = place
	case place == "new":
	case badName != nil || numbered && badNumber != nil:
		return target, domain.NotValidf(`%.64q is not a placement: write a key of "machines", an application, a unit or new, with lxd: before it for a container`, text)
	case numbered:
		target.Application, target.Unit = application, new(int(unit))
	default:
		target.Application = application
	}
	return target, nil
}

// String is the reverse of ParseTarget.
func (t Target) String() string {
	place := "new"
	switch {
	case t.Machine != "":
		place = t.Machine
	case t.Unit != nil:
		place = fmt.Sprint(t.Application, "/", *t.Unit)
	case t.Application != "":
		place = string(t.Application)
	}
	if t.Container {
		return "lxd:" + place
	}
	return place
}

func (w Workloads) checkTarget(target Target, machines []Group) error {
	beside, found := w.Find(target.Application)
	switch group := slices.IndexFunc(machines, func(g Group) bool { return g.Label == target.Machine }); {
	case target.Machine != "" && group < 0:
		return errors.New(`which is not under "machines"`)
	case target.Machine != "" && machines[group].Count == 0:
		return errors.New("whose count is 0")
	case target.Application == "":
	case !found:
		return errors.New(`which is under neither "machines" nor "applications"`)
	case beside.Units == 0, target.Unit != nil && (*target.Unit < 0 || *target.Unit >= beside.Units):
		return errors.Errorf("but the num_units of %s is %d", beside.Name, beside.Units)
	}
	return nil
}

// InPlacementOrder returns the applications, each after those that it is placed beside. It refuses a cycle.
func (w Workloads) InPlacementOrder() (ordered []Application, _ error) {
	done := map[domain.ApplicationName]bool{}
	var visit func(path []domain.ApplicationName, name domain.ApplicationName) error
	visit = func(path []domain.ApplicationName, name domain.ApplicationName) error {
		application, found := w.Find(name)
		if done[name] || !found {
			return nil
		}
		if start := slices.Index(path, name); start >= 0 {
			return domain.NotValidf("the placements go round in a cycle: %s to %s; put one of these on a machine", strings.Join(domain.Strings(path[start:]), " to "), name)
		}
		for _, target := range application.To {
			if err := visit(append(path, name), target.Application); err != nil {
				return err
			}
		}
		done[name], ordered = true, append(ordered, application)
		return nil
	}
	for _, application := range w.Applications {
		if err := visit(nil, application.Name); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}

// Targets returns one target for each of an application's units. One that names an
// application has its unit, or has become a new machine because those have run out.
func (w Workloads) Targets(application Application) []Target {
	targets, next := make([]Target, application.Units), map[domain.ApplicationName]int{}
	if len(application.To) == 0 {
		return targets
	}
	for i := range targets {
		target := application.To[min(i, len(application.To)-1)]
		if beside, found := w.Find(target.Application); found {
			if target.Unit == nil {
				target.Unit = new(next[beside.Name])
			}
			if next[beside.Name] = *target.Unit + 1; *target.Unit >= beside.Units {
				target = Target{Container: target.Container}
			}
		}
		targets[i] = target
	}
	return targets
}
