package api

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/binaries/charmhub"
	"github.com/muster-ha/muster/internal/core/domain"
)

// findResources gets the resources that were asked for, and then those that Charmhub releases with the charm.
func (j *charmJob) findResources(ctx context.Context) error {
	declared := slices.Sorted(maps.Keys(j.found.Charm.Definition.Resources))
	asked := slices.Sorted(maps.Keys(j.request.Resources))
	if name, found := lists.Find(asked, func(name string) bool { return !slices.Contains(declared, name) }); found {
		if len(declared) == 0 {
			return domain.NotValidf("charm %q has no resource %.100q, nor any other", j.found.Revision.Name, name)
		}
		return domain.NotValidf("charm %q has no resource %.100q; it has %s", j.found.Revision.Name, name, strings.Join(declared, ", "))
	}
	j.found.Revision.Resources = nil
	for _, name := range asked {
		if err := j.findResource(ctx, name, j.request.Resources[name]); err != nil {
			return err
		}
	}
	if j.release == nil {
		return nil
	}
	return j.fetchReleased(ctx, lists.Filter(declared, func(name string) bool { return !slices.Contains(asked, name) && !j.keepsUpload(name) }))
}

// keepsUpload says that the application has a user's own file for a resource, which a refresh leaves.
func (j *charmJob) keepsUpload(name string) bool {
	if j.request.Current == nil {
		return false
	}
	resource, has := j.request.Current.Resources[name]
	return has && resource.Revision == nil
}

func (j *charmJob) findResource(ctx context.Context, name string, source *musterv1.ResourceSource) error {
	if _, byRevision := source.GetSource().(*musterv1.ResourceSource_Revision); !byRevision {
		digest, size, err := j.findUpload(ctx, source.GetSha256())
		j.addResource(name, domain.Resource{SHA256: digest, Size: size})
		return errors.Annotatef(err, "resource %q", name)
	}
	if j.found.Revision.Origin != domain.CharmhubCharm {
		return domain.NotValidf("a local charm's resources have no revisions; give a file, as in --resource %s=./FILE", name)
	}
	resource, err := j.hub.ResourceRevision(ctx, j.found.Revision.Name, name, int(source.GetRevision()))
	if err != nil {
		return hubFailure(err)
	}
	return j.fetchResource(ctx, resource)
}

func (j *charmJob) fetchReleased(ctx context.Context, names []string) error {
	release := *j.release
	if len(names) > 0 && j.query.Revision != nil {
		// Resources are released to a channel, not with a revision.
		byChannel := j.query
		byChannel.Revision = nil
		var err error
		if release, err = j.hub.Resolve(ctx, byChannel); err != nil {
			return hubFailure(errors.Annotate(err, "finding the charm's resources"))
		}
	}
	for _, resource := range release.Resources {
		if slices.Contains(names, resource.Name) {
			if err := j.fetchResource(ctx, resource); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *charmJob) fetchResource(ctx context.Context, resource charmhub.Resource) error {
	if err := resource.Check(); err != nil {
		return invalid(err)
	}
	size, err := j.download(ctx, resource.File)
	if err != nil {
		return hubFailure(errors.Annotatef(err, "downloading resource %q", resource.Name))
	}
	j.addResource(resource.Name, domain.Resource{SHA256: resource.File.SHA256, Size: size, Revision: &resource.Revision})
	return nil
}

func (j *charmJob) addResource(name string, resource domain.Resource) {
	if j.found.Revision.Resources == nil {
		j.found.Revision.Resources = map[string]domain.Resource{}
	}
	j.found.Revision.Resources[name] = resource
}
