package lxd

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

func projectOf(spec plugins.Spec) string {
	return cmp.Or(spec.Settings[settingProject], defaultProject)
}

// project reads a project. It fails with Invalid if there is none that the
// credential may use.
func (s *site) project(ctx context.Context, name string) (rest.Project, error) {
	project, err := rest.Get[rest.Project](ctx, s.api, rest.Path("", "projects", name))
	if !rest.HasStatus(err, http.StatusNotFound) && !rest.HasStatus(err, http.StatusForbidden) {
		return project, err
	}
	usable, err := s.projectNames(ctx)
	if err != nil {
		return project, err
	}
	if len(usable) == 0 {
		return project, plugins.Errorf(plugins.Invalid, "%s lets this credential use no project", s.api.Product.Name)
	}
	return project, plugins.Errorf(plugins.Invalid, "%s has no project %q that this credential may use; set the model config key %s to %s",
		s.api.Product.Name, name, settingProject, strings.Join(usable, " or "))
}

// projectNames lists the projects that the credential may use.
func (s *site) projectNames(ctx context.Context) ([]string, error) {
	links, err := rest.Get[[]string](ctx, s.api, rest.Path("", "projects"))
	var names []string
	for _, link := range links {
		names = append(names, rest.ParseLink(link).Name)
	}
	return names, err
}

// projectDeleted reports whether a project is known not to exist. It fails with
// Unauthorised if the project may only be hidden: LXD answers 404 for whatever
// an identity may not see.
func (s *site) projectDeleted(ctx context.Context, name string) (bool, error) {
	_, err := rest.Get[rest.Project](ctx, s.api, rest.Path("", "projects", name))
	if !rest.HasStatus(err, http.StatusNotFound) {
		return false, err
	}
	if _, err = s.server(ctx); err == nil && s.restricted.Load() {
		err = plugins.Errorf(plugins.Unauthorised, "%s does not show project %q to this credential, and so cannot say what is in it", s.api.Product.Name, name)
	}
	return err == nil, err
}

// listInstances lists the instances of every project that the credential may
// use: as URLs at recursion 0, and with their state at 2.
func listInstances[T any](ctx context.Context, s *site, recursion string) ([]T, error) {
	in := func(project string) rest.Resource {
		return rest.Path(project, "instances").With("recursion", recursion)
	}
	if !s.restricted.Load() {
		all, err := rest.Get[[]T](ctx, s.api, in("").With("all-projects", "true"))
		if !rest.HasStatus(err, http.StatusForbidden) {
			return all, err
		}
		// The certificate may have been restricted since Configure. This call finds out.
		if _, err := s.server(ctx); err != nil {
			return nil, err
		}
	}
	// LXD refuses all-projects to a restricted certificate.
	return inEachProject(ctx, s, func(project string) ([]T, error) { return rest.Get[[]T](ctx, s.api, in(project)) })
}

// inEachProject joins a listing's results for the projects that the credential may use.
func inEachProject[T any](ctx context.Context, s *site, list func(project string) ([]T, error)) ([]T, error) {
	projects, err := s.projectNames(ctx)
	if err != nil {
		return nil, err
	}
	var all []T
	for _, project := range projects {
		some, err := list(project)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

// visibleNetworks lists the default project's networks or, for a restricted
// credential, those of its own projects.
func (s *site) visibleNetworks(ctx context.Context) ([]network, error) {
	if !s.restricted.Load() {
		return s.networks(ctx, defaultProject)
	}
	all, err := inEachProject(ctx, s, func(project string) ([]network, error) { return s.networks(ctx, project) })
	slices.SortStableFunc(all, func(a, b network) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(all, func(a, b network) bool { return a.name == b.name }), err
}
