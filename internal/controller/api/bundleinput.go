package api

import (
	"slices"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

// parseBundle returns the command without its charms. Its applications are in the request's order.
func parseBundle(setting store.ModelContext, request *musterv1.DeployBundleRequest) (command store.DeployBundle, err error) {
	command = store.DeployBundle{Labelled: request.GetDeclare(), Prune: request.GetPruneApplications(), Force: request.GetForce()}
	if command.Declare, err = parseDeclare(setting.Model.UUID, setting.Cloud.SpaceNames(), request.GetDeclaration()); err != nil {
		return command, err
	}
	groups := command.Declare.Declaration.Machines
	isGroup := func(g declaration.Group) bool { return g.Count != 1 || len(g.Containers) > 0 }
	switch {
	case command.Labelled:
	case command.Prune || command.Declare.Options.Prune:
		return command, domain.NotValidf("deploying a bundle removes nothing; only apply prunes")
	case command.Declare.Declaration.Controllers != 0 || slices.ContainsFunc(groups, isGroup):
		return command, domain.NotValidf(`"controllers", "count" and "containers" are not a bundle's keys; write "deploy: true" in the file, and give it to "muster apply"`)
	}
	if command.Consent, err = parseAll(request.GetConsentApplications(), domain.ParseApplicationName); err != nil {
		return command, err
	}
	for _, given := range request.GetApplications() {
		name, err := domain.ParseApplicationName(given.GetName())
		if err != nil {
			return command, err
		}
		application, err := parseBundleApplication(setting.Cloud, groups, given)
		if err != nil {
			return command, store.About("application "+string(name), err)
		}
		application.Name = name
		command.Workloads.Applications = append(command.Workloads.Applications, application)
	}
	for _, given := range request.GetRelations() {
		ends, err := parseAll(given.GetEndpoints(), domain.ParseEndpointRef)
		if err != nil {
			return command, err
		}
		if len(ends) != 2 {
			return command, domain.NotValidf("a relation has two endpoints, not %d", len(ends))
		}
		command.Workloads.Relations = append(command.Workloads.Relations, [2]domain.EndpointRef(ends))
	}
	return command, command.Workloads.Check(groups)
}

func parseBundleApplication(cloud domain.Cloud, groups []declaration.Group, given *musterv1.BundleApplication) (a declaration.Application, err error) {
	source, spaces := given.GetCharm(), cloud.SpaceNames()
	if (source.GetSha256() == "") == (source.GetName() == "") {
		return a, domain.NotValidf("give either the SHA-256 of a charm that has been uploaded, or a charm's name on Charmhub")
	}
	a = declaration.Application{
		Charm: declaration.CharmChoice{SHA256: domain.Digest(source.GetSha256()), Name: source.GetName(), Channel: source.GetChannel()},
		Units: int(given.GetUnits()), Options: given.GetOptions(), Reset: given.GetResetOptions(), Storage: parseStorage(given.GetStorage()),
		Annotations: given.GetAnnotations(), Trust: given.GetTrust(),
		Resources: map[string]declaration.ResourceChoice{}, Exposed: map[string]domain.ExposedTo{},
	}
	if source.Revision != nil {
		a.Charm.Revision = new(int(source.GetRevision()))
	}
	for name, resource := range given.GetResources() {
		a.Resources[name] = declaration.ResourceChoice{SHA256: domain.Digest(resource.GetSha256()), Revision: int(resource.GetRevision())}
	}
	for endpoint, to := range given.GetExposed() {
		names, err := parseAll(to.GetSpaces(), spaces.Resolve)
		if err != nil {
			return a, err
		}
		a.Exposed[endpoint] = domain.ExposedTo{Spaces: names, CIDRs: to.GetCidrs()}
	}
	if a.Base, err = constraints.ParseBase(given.GetBase()); err != nil {
		return a, invalid(err)
	}
	if a.Constraints, err = constraints.Parse(given.GetConstraints()); err != nil {
		return a, invalid(err)
	}
	if a.Constraints, err = spaces.ResolveConstraints(a.Constraints); err != nil {
		return a, err
	}
	if a.Bindings, err = parseBindings(cloud, given.GetBindings()); err != nil {
		return a, err
	}
	a.To, err = parseAll(given.GetTo(), func(text string) (declaration.Target, error) { return declaration.ParseTarget(text, groups) })
	return a, err
}
