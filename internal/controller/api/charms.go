package api

import (
	"cmp"
	"context"
	stderrors "errors"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"github.com/juju/clock"
	"github.com/juju/errors"

	agentapi "github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/binaries/charmfile"
	"github.com/muster-ha/muster/internal/binaries/charmhub"
	"github.com/muster-ha/muster/internal/controller/blobshare"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// CharmService takes uploaded charms and resources, and fetches others from Charmhub.
type CharmService struct {
	Store    *store.Store
	Binaries *BinaryService
	Blobs    blobs.Dir
	Clock    clock.Clock
}

// ServeUpload takes a charm or a resource. It is deleted unless a deploy or a refresh names it.
func (s *CharmService) ServeUpload(w http.ResponseWriter, request *http.Request) error {
	digest, err := domain.ParseDigest(strings.TrimPrefix(request.URL.Path, agentapi.CharmPath))
	if err != nil {
		return err
	}
	tooLarge := domain.NotValidf("the file is too large: a charm may have %d GiB, and a resource %d GiB", charmfile.MaxSize>>30, charmfile.MaxResourceSize>>30)
	if request.ContentLength > charmfile.MaxResourceSize {
		return tooLarge
	}
	if err := receiveAtMost(s.Blobs, digest, http.MaxBytesReader(w, request.Body, charmfile.MaxResourceSize), tooLarge); err != nil {
		return err
	}
	if _, _, err = s.Binaries.spread(request.Context(), digest); err != nil {
		return err
	}
	return s.leaveReceipt(request.Context(), digest)
}

// charmRequest says which charm and resources a deploy or a refresh wants.
type charmRequest struct {
	// Source is nil to keep Current's charm.
	Source    *musterv1.CharmSource
	Resources map[string]*musterv1.ResourceSource
	// Current is the application's revision in a refresh, and nil in a deploy.
	Current *domain.CharmRevision
	// Base is zero to let Charmhub choose. Arch is always set.
	Base plugins.Base
	Arch string
}

// obtainedCharm is a charm that has been checked, and whose files a majority of the controllers hold.
type obtainedCharm struct {
	Charm domain.Charm
	// Revision has the resources that were asked for, and those that come with a charm from Charmhub.
	Revision domain.CharmRevision
}

// obtain finds or fetches a charm and its resources. It records nothing. The files
// are kept for long enough for a command to name them.
func (s *CharmService) obtain(ctx context.Context, model store.ModelContext, request charmRequest) (obtainedCharm, error) {
	hub, err := store.Read(ctx, s.Store, func(r store.Reader) (*charmhub.Client, error) { return s.hubFor(r, model) })
	if err != nil {
		return obtainedCharm{}, err
	}
	job := &charmJob{CharmService: s, model: model.Model.UUID, request: request, hub: hub}
	if err := job.findCharm(ctx); err != nil {
		return obtainedCharm{}, err
	}
	if err := job.findResources(ctx); err != nil {
		return obtainedCharm{}, err
	}
	// This starts each file's grace afresh on every controller, so it comes after all that is slow.
	files := job.found.Revision.Files()
	if request.Source == nil {
		// The application holds its own charm in place.
		files = files[1:]
	}
	for _, digest := range files {
		if _, _, err := s.Binaries.spread(ctx, digest); err != nil {
			return obtainedCharm{}, err
		}
	}
	return job.found, nil
}

// hubFor uses the controllers' own proxy for a model that has writers. They may set the model's,
// and so could have a controller connect wherever they like, or answer in Charmhub's place.
func (s *CharmService) hubFor(r store.Reader, model store.ModelContext) (*charmhub.Client, error) {
	writers, err := r.Writers(model.Model.UUID)
	proxied := model.Model
	if err == nil && len(writers) > 0 {
		proxied, err = r.Model(model.Cluster.ControllerModel)
	}
	return charmhub.New(model.Model.Settings(model.Cluster).CharmhubURL, proxied.Settings(model.Cluster).AgentProxy(), s.Clock), err
}

// charmJob is one call of obtain.
type charmJob struct {
	*CharmService
	model   domain.ModelUUID
	request charmRequest
	hub     *charmhub.Client
	// query and release are set for a charm that is fetched from Charmhub.
	query   charmhub.Query
	release *charmhub.Release
	found   obtainedCharm
}

func (j *charmJob) findCharm(ctx context.Context) (err error) {
	source, current := j.request.Source, j.request.Current
	switch {
	case source == nil && current != nil:
		j.found.Revision = *current
		j.found.Charm, err = store.Read(ctx, j.Store, func(r store.Reader) (domain.Charm, error) { return r.Charm(current.SHA256) })
		return err
	case source.GetSha256() == "":
		return j.fetchCharm(ctx)
	case source.GetName() != "" || source.GetChannel() != "" || source.Revision != nil:
		return domain.NotValidf("a channel or a revision is for a charm from Charmhub, not for a local one")
	}
	digest, _, err := j.findUpload(ctx, source.GetSha256())
	if err == nil {
		err = j.readCharm(digest)
	}
	definition := j.found.Charm.Definition
	j.found.Revision = domain.CharmRevision{SHA256: digest, Name: definition.Name, Origin: domain.LocalCharm, Number: definition.Revision}
	return err
}

func (j *charmJob) fetchCharm(ctx context.Context) error {
	source, current := j.request.Source, j.request.Current
	j.query = charmhub.Query{Name: source.GetName(), Channel: source.GetChannel(), Base: j.request.Base, Arch: j.request.Arch}
	if current != nil && current.Origin == domain.CharmhubCharm && cmp.Or(j.query.Name, current.Name) == current.Name {
		j.query.Name, j.query.Channel = current.Name, cmp.Or(j.query.Channel, current.Channel)
	}
	switch {
	case j.query.Name == "" && current != nil:
		return domain.NotValidf("the application's charm is a local one; give its file or folder with --path")
	case j.query.Name == "":
		return domain.NotValidf("no charm was given")
	case source.Revision != nil:
		j.query.Revision = new(int(source.GetRevision()))
	}
	release, err := j.hub.Resolve(ctx, j.query)
	if err != nil {
		return hubFailure(err)
	}
	j.release = &release
	j.found.Revision = domain.CharmRevision{
		SHA256: release.Archive.SHA256, Name: j.query.Name, Origin: domain.CharmhubCharm, Channel: release.Channel, Number: release.Revision,
	}
	if _, err := j.download(ctx, release.Archive); err != nil {
		return hubFailure(errors.Annotatef(err, "downloading %s", j.found.Revision))
	}
	return errors.Annotatef(j.readCharm(release.Archive.SHA256), "%s", j.found.Revision)
}

// hubFailure has the user told of a failure that is not the controller's own.
func hubFailure(err error) error {
	if _, fromDisk := stderrors.AsType[*fs.PathError](err); fromDisk || domain.IsRefusal(err) {
		return err
	}
	return domain.Conflictf("%v", err)
}

func (j *charmJob) readCharm(digest domain.Digest) error {
	archive, err := os.Open(j.Blobs.Path(digest))
	if err != nil {
		return errors.Trace(err)
	}
	defer func() { _ = archive.Close() }()
	info, err := archive.Stat()
	if err != nil {
		return errors.Trace(err)
	}
	definition, err := charmfile.Read(archive, info.Size())
	j.found.Charm = domain.Charm{SHA256: digest, Size: info.Size(), Definition: definition}
	return invalid(err)
}

// findUpload returns the digest and size of an uploaded file, once this controller has it.
func (j *charmJob) findUpload(ctx context.Context, sha256 string) (domain.Digest, int64, error) {
	digest, err := domain.ParseDigest(sha256)
	if err != nil {
		return "", 0, err
	}
	var size int64
	if err = j.checkMayUse(ctx, j.model, digest); err == nil {
		size, err = j.hold(ctx, digest)
	}
	if errors.Is(err, blobshare.ErrNoHolder) {
		err = domain.NotFoundf("no controller that answers has the file with SHA-256 %s; upload it again", digest)
	}
	return digest, size, err
}

// download gets a file from Charmhub, unless some controller has it, and returns its size.
func (j *charmJob) download(ctx context.Context, file charmhub.File) (int64, error) {
	if size, err := j.hold(ctx, file.SHA256); err == nil {
		return size, nil
	}
	return file.Size, j.hub.Download(ctx, file, j.Blobs)
}

// hold keeps a file on this controller, which takes it from another if need be, and returns its size.
func (s *CharmService) hold(ctx context.Context, digest domain.Digest) (int64, error) {
	if s.Blobs.Touch(digest) != nil {
		_, members, err := s.Binaries.answeringMembers(ctx)
		if err != nil {
			return 0, err
		}
		peers := s.Binaries.Replica.Peers()
		holders := blobshare.Survey(ctx, peers, members, []domain.Digest{digest})[digest]
		if err := blobshare.Fetch(ctx, peers, holders, digest, s.Blobs.Put); err != nil {
			return 0, err
		}
	}
	info, err := os.Stat(s.Blobs.Path(digest))
	if err != nil {
		return 0, errors.Trace(err)
	}
	return info.Size(), nil
}
