package applyfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// shapingKeys are the keys of an application that decide its containers.
var shapingKeys = []string{"to", "num_units", "constraints", "base", "series"}

// mergeApplications merges one file's applications into the earlier files'. An empty
// entry takes an application away.
func (r *reader) mergeApplications(section yamlfile.Node) error {
	applications, err := section.Map()
	for _, application := range applications {
		if application.Value.IsNull() {
			delete(r.applications, application.Key)
			delete(r.history, application.Key)
			continue
		}
		entries, err := application.Value.Map()
		if err != nil {
			return err
		}
		own := fields{}
		for _, entry := range entries {
			if !slices.Contains(shapingKeys, entry.Key) && !slices.Contains(charmKeys, entry.Key) {
				if hint := suggest.Hint(entry.Key, shapingKeys); hint != "" {
					return entry.Errorf("unknown key %.64q%s", entry.Key, hint)
				}
			}
			own[entry.Key] = entry.Value
		}
		if r.applications[application.Key] == nil {
			r.applications[application.Key] = fields{}
		}
		r.applications[application.Key].override(own, "base")
		r.history[application.Key] = append(r.history[application.Key], application)
	}
	return err
}

// charmKeys are the other keys that an application is known to have.
var charmKeys = []string{
	"charm", "channel", "revision", "options", "annotations", "bindings", "storage", "devices", "resources",
	"expose", "exposed-endpoints", "offers", "trust", "scale", "placement", "plan", "sha256",
}

// placeAll is for a file whose applications are not deployed.
func (r *reader) placeAll(machines []declaration.Group, defaultBase plugins.Base) error {
	byLabel := make(map[string]int, len(machines))
	for i, group := range machines {
		byLabel[group.Label] = i
	}
	for _, name := range slices.Sorted(maps.Keys(r.applications)) {
		if err := r.place(name, machines, byLabel, defaultBase); err != nil {
			return err
		}
	}
	return nil
}

// place adds a container to one of the machines for each unit that an
// application puts at lxd:N.
func (r *reader) place(name string, machines []declaration.Group, byLabel map[string]int, defaultBase plugins.Base) error {
	given := r.applications[name]
	r.ignore("the charms and settings of applications", name)
	if !given["bindings"].IsNull() {
		r.ignore("the bindings of applications (a spaces constraint attaches a container)", name)
	}
	offers, err := given["offers"].Map()
	if err != nil {
		return err
	}
	for _, offer := range offers {
		r.ignore("offers", offer.Key)
	}
	targets, err := r.targets(name)
	if err != nil {
		return err
	}
	units := map[int]int{}
	for _, target := range targets {
		label, inContainer := strings.CutPrefix(target.to, "lxd:")
		host, declared := byLabel[label]
		_, notNumber := domain.ParseMachineID(label)
		switch {
		case !declared && notNumber == nil:
			return given["to"].Errorf("%.64q is placed on machine %s, which is not under \"machines\"", name, label)
		case !declared:
			r.ignore("placements that are not N or lxd:N", name+" to "+target.to)
			r.unplaced[name] += target.units
		case inContainer:
			units[host] += target.units
		}
	}
	if len(units) == 0 {
		return nil
	}
	container := declaration.Group{Label: name}
	if container.Base, container.Constraints, err = readShape(given, defaultBase); err != nil {
		return err
	}
	for host, count := range units {
		container.Count = count
		if err := container.Check(true); err != nil {
			return given["to"].Errorf("%w", err)
		}
		machines[host].Containers = append(machines[host].Containers, container)
	}
	return nil
}

// target is one placement, and how many units have it.
type target struct {
	to    string
	units int
}

// targets returns an application's placements. As in Juju, the last one serves
// for all the remaining units.
func (r *reader) targets(name string) ([]target, error) {
	given := r.applications[name]
	placements, err := given["to"].Texts()
	targets := make([]target, len(placements))
	for i, to := range placements {
		targets[i] = target{to: to, units: 1}
	}
	if err != nil || given["num_units"].IsNull() {
		return targets, err
	}
	units, err := given["num_units"].Int()
	switch {
	case err != nil:
		return nil, err
	case units < 0 || units > declaration.MaxCount:
		return nil, given["num_units"].Errorf("num_units must be from 0 to %d", declaration.MaxCount)
	case units < len(targets):
		r.ignore("the placements beyond num_units of", name)
		return targets[:units], nil
	case len(targets) > 0:
		targets[len(targets)-1].units += units - len(targets)
	case units > 0:
		r.ignore("the units with no placement of", name)
		r.unplaced[name] = units
	}
	return targets, nil
}

// whyEmpty is the message for a file that declares neither machines nor controllers.
func (r *reader) whyEmpty() string {
	units := 0
	for _, count := range r.unplaced {
		units += count
	}
	if units == 0 {
		return `nothing is declared: write "machines:" or "controllers:"`
	}
	names := strings.Join(slices.Sorted(maps.Keys(r.unplaced)), ", ")
	subject := fmt.Sprintf("%d units of %s have", units, names)
	if units == 1 {
		subject = fmt.Sprintf("the unit of %s has", names)
	}
	return subject + ` no placement on a machine, and the bundle declares none; apply adds only the machines that are listed under "machines:"`
}
