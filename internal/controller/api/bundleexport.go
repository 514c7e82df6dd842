package api

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

func (s *BundleService) ExportBundle(ctx context.Context, request *musterv1.ExportBundleRequest) (*musterv1.ExportBundleResponse, error) {
	setting, err := findModel(ctx, s.Applications.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	return store.Read(ctx, s.Applications.Store, func(r store.Reader) (*musterv1.ExportBundleResponse, error) {
		model := setting.Model.UUID
		sites, sitesErr := r.Sites(model)
		applications, applicationsErr := r.Applications(model)
		machines, machinesErr := r.Machines(model)
		relations, relationsErr := r.Relations(model)
		if err := cmp.Or(sitesErr, applicationsErr, machinesErr, relationsErr); err != nil {
			return nil, err
		}
		response, places, inUse := &musterv1.ExportBundleResponse{}, exportPlaces(sites), map[domain.MachineID]bool{}
		for _, application := range lists.Filter(applications, func(a domain.Application) bool { return a.Life == domain.Alive }) {
			stored, err := r.Charm(application.Charm.SHA256)
			if err != nil {
				return nil, err
			}
			exported := exportApplication(application, stored.Definition, places[application.Key.Name], CallerOf(ctx).SeesSecrets())
			exported.UnitMachines, response.Applications = domain.Strings(sites[application.Key.Name]), append(response.Applications, exported)
			for _, site := range sites[application.Key.Name] {
				inUse[cmp.Or(site.Host(), site)] = true
			}
		}
		for _, m := range machines {
			if id := m.Key.ID; inUse[id] || m.Life == domain.Alive && !id.IsContainer() && m.Controller == nil {
				response.Machines = append(response.Machines, &musterv1.ExportedMachine{
					Id: string(id), Base: constraints.FormatBase(m.Base), Constraints: m.Constraints.String(), Name: cmp.Or(m.Label, m.BundleName), InUse: inUse[id],
				})
			}
		}
		for _, relation := range relations {
			if relation.Life == domain.Alive && !relation.IsPeer() {
				response.Relations = append(response.Relations, &musterv1.BundleRelation{Endpoints: lists.Map(relation.Ends, domain.RelationEnd.String)})
			}
		}
		return response, nil
	})
}

// exportPlaces returns each unit's placement. Applications that share a container are placed beside the first of them by name.
func exportPlaces(sites declaration.Sites) map[domain.ApplicationName][]string {
	places, first := map[domain.ApplicationName][]string{}, map[domain.MachineID]declaration.Target{}
	for _, name := range slices.Sorted(maps.Keys(sites)) {
		for i, site := range sites[name] {
			target := declaration.Target{Container: site.IsContainer(), Machine: string(cmp.Or(site.Host(), site))}
			if beside, shared := first[site]; shared && beside.Application != name {
				target = beside
			} else if site.IsContainer() {
				first[site] = declaration.Target{Application: name, Unit: &i}
			}
			places[name] = append(places[name], target.String())
		}
	}
	return places
}

func exportApplication(a domain.Application, definition charm.Definition, to []string, seesSecrets bool) *musterv1.ExportedApplication {
	// During a refresh in batches, the application still has settings that only its old charm takes.
	a, _ = a.FittedTo(definition)
	wire := &musterv1.BundleApplication{
		Name: string(a.Key.Name), Charm: &musterv1.CharmSource{Sha256: string(a.Charm.SHA256)}, Base: constraints.FormatBase(a.Base),
		Constraints: a.Constraints.String(), Units: int32(len(to)), To: to, Bindings: a.Bindings, Trust: a.Trusted,
		Options: map[string]string{}, Annotations: map[string]string{}, Storage: map[string]int32{},
		Resources: map[string]*musterv1.ResourceSource{}, Exposed: map[string]*musterv1.BundleExposure{},
	}
	if a.Charm.Origin == domain.CharmhubCharm {
		wire.Charm = &musterv1.CharmSource{Name: a.Charm.Name, Channel: a.Charm.Channel, Revision: new(int32(a.Charm.Number))}
	}
	for name, resource := range a.Charm.Resources {
		wire.Resources[name] = &musterv1.ResourceSource{Source: &musterv1.ResourceSource_Sha256{Sha256: string(resource.SHA256)}}
		if resource.Revision != nil && a.Charm.Origin == domain.CharmhubCharm {
			wire.Resources[name].Source = &musterv1.ResourceSource_Revision{Revision: int32(*resource.Revision)}
		}
	}
	for name, count := range a.Storage {
		wire.Storage[name] = int32(count)
	}
	if a.Exposed != nil {
		for endpoint, to := range a.Exposed.Endpoints {
			wire.Exposed[endpoint] = &musterv1.BundleExposure{Spaces: to.Spaces, Cidrs: to.CIDRs}
		}
		if len(wire.Exposed) == 0 {
			wire.Exposed[""] = &musterv1.BundleExposure{}
		}
	}
	exported := &musterv1.ExportedApplication{
		Application: wire, CharmUrl: a.Charm.String(), Subordinate: definition.Subordinate, OptionTypes: map[string]string{}, OptionDefaults: map[string]string{},
	}
	// A value that the API server would redact is left out too, since a bundle would pass it off as real.
	visible := func(value string) bool { return seesSecrets || config.RedactURLs(value) == value }
	described := describeOptions(definition.Options, a.Config, seesSecrets)
	for _, name := range slices.Sorted(maps.Keys(described)) {
		option := described[name]
		if exported.OptionTypes[name] = option.GetType(); option.Default != nil && visible(option.GetDefault()) {
			exported.OptionDefaults[name] = option.GetDefault()
		}
		switch value, set := a.Config[name]; {
		case !set:
		case value == option.GetValue() && visible(value):
			wire.Options[name] = value
		default:
			exported.HiddenOptions = append(exported.HiddenOptions, name)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(a.Annotations)) {
		if visible(a.Annotations[key]) {
			wire.Annotations[key] = a.Annotations[key]
		} else {
			exported.HiddenAnnotations = append(exported.HiddenAnnotations, key)
		}
	}
	return exported
}
