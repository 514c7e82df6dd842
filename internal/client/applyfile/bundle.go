package applyfile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Bundle is the applications and relations of a file that deploys them.
type Bundle struct {
	// Workloads lacks the digests of the files in Local.
	declaration.Workloads
	Local map[domain.ApplicationName]LocalFiles
}

// LocalFiles are the paths of what must be uploaded for an application.
type LocalFiles struct {
	// Charm is "" unless it is a file or a folder.
	Charm     string
	Resources map[string]string
}

// relation is one entry under "relations".
type relation struct {
	ends [2]string
	node yamlfile.Node
}

func (r relation) involves(application string) bool {
	return slices.ContainsFunc(r.ends[:], func(end string) bool { return strings.SplitN(end, ":", 2)[0] == application })
}

// saysDeploy reports whether the last layer that has the key "deploy" makes it true.
func saysDeploy(layers []yamlfile.Node) (deploys bool) {
	for _, layer := range layers {
		entries, _ := layer.Map()
		for _, entry := range entries {
			if isDeployKey(entry) {
				deploys, _ = entry.Value.Bool()
			}
		}
	}
	return deploys
}

// isDeployKey is false for a key of that name under which a bundle keeps something else.
func isDeployKey(entry yamlfile.Entry) bool {
	_, err := entry.Value.Bool()
	return entry.Key == "deploy" && err == nil && !entry.Value.IsNull()
}

// addRelations appends a layer's relations, and drops those of the applications that it takes away.
func (r *reader) addRelations(entries []yamlfile.Entry) error {
	var dropped []string
	for _, entry := range entries {
		switch {
		case holdsApplications(entry):
			applications, _ := entry.Value.Map()
			for _, application := range applications {
				if application.Value.IsNull() {
					dropped = append(dropped, application.Key)
				}
			}
		case entry.Key == "saas":
			offers, err := entry.Value.Map()
			if err != nil {
				return err
			}
			for _, offer := range offers {
				r.saas = append(r.saas, offer.Key)
			}
		case entry.Key == "bundle" || entry.Key == "type":
			if kind, _ := entry.Value.Text(); kind == "kubernetes" {
				return entry.Errorf("this is a bundle for Kubernetes, and muster runs only machine charms")
			}
		case entry.Key == "relations":
			items, err := entry.Value.List()
			if err != nil {
				return err
			}
			for _, item := range items {
				ends, err := item.Texts()
				if err != nil || len(ends) != 2 {
					return item.Errorf("a relation is a list of two endpoints, such as [web:db, mysql]")
				}
				r.relations = append(r.relations, relation{ends: [2]string(ends), node: item})
			}
		}
	}
	r.relations = slices.DeleteFunc(r.relations, func(given relation) bool { return slices.ContainsFunc(dropped, given.involves) })
	return nil
}

func (r *reader) bundle(file yamlfile.Node, machines []declaration.Group, defaultBase plugins.Base) (*Bundle, error) {
	if file.IsNull() || !r.isBundle || len(r.applications) == 0 && !r.labels {
		return nil, file.Errorf(`there is nothing to deploy: the file has no "applications", and may have been cut short`)
	}
	bundle := &Bundle{Local: map[domain.ApplicationName]LocalFiles{}}
	for _, name := range slices.Sorted(maps.Keys(r.applications)) {
		application, local, err := r.application(name, machines, defaultBase)
		if err != nil {
			return nil, err
		}
		bundle.Applications, bundle.Local[application.Name] = append(bundle.Applications, application), local
	}
	for _, name := range r.saas {
		r.ignore("saas", name)
	}
	for _, given := range r.relations {
		if slices.ContainsFunc(r.saas, given.involves) {
			r.ignore("relations to saas", given.ends[0]+" "+given.ends[1])
			continue
		}
		var ends [2]domain.EndpointRef
		for i, text := range given.ends {
			var err error
			if ends[i], err = domain.ParseEndpointRef(strings.TrimSpace(text)); err != nil {
				return nil, given.node.Errorf("%w", err)
			}
			if name := string(ends[i].Application); r.applications[name] == nil {
				return nil, given.node.Errorf(`the relation names %s, which is not under "applications"%s`, name, suggest.Hint(name, slices.Sorted(maps.Keys(r.applications))))
			}
		}
		bundle.Relations = append(bundle.Relations, ends)
	}
	if err := bundle.Check(machines); err != nil {
		return nil, domain.NotValidf("%s: %v", file.File(), err)
	}
	for _, group := range machines {
		isHere := func(t declaration.Target) bool { return t.Machine == group.Label }
		if !r.labels && !slices.ContainsFunc(bundle.Applications, func(a declaration.Application) bool { return slices.ContainsFunc(a.To, isHere) }) {
			r.ignore("the machines that no unit is placed on", group.Label)
		}
	}
	return bundle, nil
}

func (r *reader) application(name string, machines []declaration.Group, defaultBase plugins.Base) (a declaration.Application, local LocalFiles, err error) {
	given, entry := r.applications[name], r.history[name][0]
	if a.Name, err = domain.ParseApplicationName(name); err != nil {
		return a, local, entry.Errorf("%w", err)
	}
	if given["charm"].IsNull() {
		return a, local, entry.Errorf(`application %s has no "charm"`, name)
	}
	if err := r.noteUnusedKeys(name); err != nil {
		return a, local, err
	}
	if a.Base, a.Constraints, err = readShape(given, defaultBase); err != nil {
		return a, local, err
	}
	if a.Trust, err = given["trust"].Bool(); err != nil {
		return a, local, err
	}
	if a.Charm, local.Charm, err = r.charm(name); err != nil {
		return a, local, err
	}
	if a.Resources, local.Resources, err = r.resources(name); err != nil {
		return a, local, err
	}
	err = cmp.Or(r.readUnits(&a, machines), r.readOptions(&a), r.readBindings(&a), r.readStorage(&a), r.readAnnotations(&a), r.readExposure(&a))
	return a, local, err
}

// noteUnusedKeys refuses a key that looks mistyped, since the application would be deployed without that setting.
func (r *reader) noteUnusedKeys(name string) error {
	given := r.applications[name]
	for _, key := range slices.Sorted(maps.Keys(given)) {
		switch known := slices.Contains(shapingKeys, key) || slices.Contains(charmKeys, key); {
		case !known && suggest.Hint(key, charmKeys) != "":
			return given[key].Errorf("unknown key %.64q%s", key, suggest.Hint(key, charmKeys))
		case !known, slices.Contains([]string{"devices", "scale", "placement", "plan"}, key):
			r.ignore("keys of applications", name+"."+key)
		}
	}
	offers, err := r.merged(name, "offers")
	for offer := range offers {
		r.ignore("offers", offer)
	}
	return err
}

func (r *reader) readUnits(a *declaration.Application, machines []declaration.Group) error {
	given := r.applications[string(a.Name)]
	placements, err := given["to"].Texts()
	if err != nil {
		return err
	}
	if a.Units = len(placements); !given["num_units"].IsNull() {
		if a.Units, err = given["num_units"].Int(); err != nil {
			return err
		}
	}
	switch {
	case a.Units < 0 || a.Units > declaration.MaxCount:
		return given["num_units"].Errorf("num_units must be from 0 to %d", declaration.MaxCount)
	case a.Units < len(placements):
		r.ignore("the placements beyond num_units of", string(a.Name))
		placements = placements[:a.Units]
	}
	for _, text := range placements {
		target, err := declaration.ParseTarget(strings.TrimSpace(text), machines)
		if err != nil {
			return given["to"].Errorf("%w", err)
		}
		a.To = append(a.To, target)
	}
	return nil
}

// declareContainers gives labels to the containers of the units at lxd:N, as apply does for a file that deploys
// nothing, so that those it made then are used now. On a group of several machines, each unit brings its own.
func (b *Bundle) declareContainers(machines []declaration.Group) {
	for _, application := range b.Applications {
		counts := map[string]int{}
		for _, target := range b.Targets(application) {
			if target.Container {
				counts[target.Machine]++
			}
		}
		for i, host := range machines {
			container := declaration.Group{Label: string(application.Name), Count: counts[host.Label], Base: application.Base, Constraints: application.Constraints}
			declared := slices.ContainsFunc(host.Containers, func(g declaration.Group) bool { return g.Label == container.Label })
			if container.Count > 0 && host.Count == 1 && !declared && container.Check(true) == nil {
				machines[i].Containers = append(host.Containers, container)
			}
		}
	}
}
