package api

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"

	"github.com/juju/clock"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/recovery/backup"
	"github.com/muster-ha/muster/internal/recovery/redirect"
)

// BackupService serves backups, and what an agent needs so that a restored cluster can find it.
type BackupService struct {
	Store  *store.Store
	Writer *Writer
	Blobs  blobs.Dir
	Clock  clock.Clock
	Logger *slog.Logger
}

// ServeBackup streams one snapshot, which has every write acknowledged before the call.
func (s *BackupService) ServeBackup(w http.ResponseWriter, request *http.Request) error {
	ctx := request.Context()
	if err := s.Writer.audit(ctx, store.AuditAction{Action: "create-backup"}); err != nil {
		return err
	}
	files := openFiles{}
	defer files.close()
	manifest, err := s.export(ctx, files)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-tar")
	err = backup.Write(w, manifest, func(digest domain.Digest) (io.ReadCloser, error) {
		if file, isOpen := files[digest]; isOpen {
			return io.NopCloser(file), nil
		}
		return os.Open(s.Blobs.Path(digest))
	})
	if err != nil {
		// The reader finds the archive cut short.
		s.Logger.WarnContext(ctx, "a backup was cut short", "error", err)
		return nil
	}
	s.Logger.InfoContext(ctx, "served a backup", "user", CallerOf(ctx).User)
	return nil
}

// openFiles stay readable if they are deleted while a backup is being sent.
type openFiles map[domain.Digest]*os.File

func (f openFiles) add(digest domain.Digest, path string) (backup.Content, error) {
	file, err := os.Open(path)
	if err != nil {
		return backup.Content{}, err
	}
	f[digest] = file
	info, err := file.Stat()
	if err != nil {
		return backup.Content{}, err
	}
	return backup.Content{SHA256: digest, Size: info.Size()}, nil
}

func (f openFiles) close() {
	for _, file := range f {
		_ = file.Close()
	}
}

// export adds the state to the open files, so that a slow download holds none of the store's few readers.
func (s *BackupService) export(ctx context.Context, files openFiles) (manifest backup.Manifest, err error) {
	err = s.Store.Export(ctx, func(r store.Reader, statePath string) (err error) {
		if manifest, err = manifestOf(r); err != nil {
			return err
		}
		if slices.ContainsFunc(manifest.Binaries, func(b domain.Binary) bool { return !s.Blobs.Has(b.SHA256) }) {
			return replica.ErrNotReady
		}
		if manifest.CharmFiles, err = s.openCharmFiles(r, files); err != nil {
			return err
		}
		manifest.Taken = s.Clock.Now().UTC()
		digest, _, err := blobs.Sum(statePath)
		if err == nil {
			manifest.State, err = files.add(digest, statePath)
		}
		return err
	})
	return manifest, err
}

func (s *BackupService) openCharmFiles(r store.Reader, files openFiles) (contents []backup.Content, _ error) {
	digests, err := r.CharmFiles()
	for _, digest := range digests {
		content, err := files.add(digest, s.Blobs.Path(digest))
		if errors.Is(err, os.ErrNotExist) {
			// The client asks the other controllers.
			return nil, apierror.New(apierror.Unavailable, "the controller has yet to get the charm or resource with SHA-256 %s; "+
				`if no controller has it any more, supply it again with "muster refresh"`, digest)
		} else if err != nil {
			return nil, err
		}
		contents = append(contents, content)
	}
	return contents, err
}

func manifestOf(r store.Reader) (manifest backup.Manifest, err error) {
	controllers, err := r.Controllers()
	if err != nil {
		return manifest, err
	}
	manifest.Cluster, manifest.APIAddresses = controllers.Cluster, controllers.APIAddresses("")
	if wanted := controllers.Wanted(); len(wanted) > 0 {
		manifest.Controller = wanted[0].Machine
	}
	if manifest.Secrets, err = r.Secrets(); err != nil {
		return manifest, err
	}
	if manifest.Binaries, err = r.Binaries(); err != nil {
		return manifest, err
	}
	home, err := r.Model(controllers.Cluster.ControllerModel)
	if err != nil {
		return manifest, err
	}
	if manifest.Quarantined, err = r.Quarantined(home.Cloud); err != nil {
		return manifest, err
	}
	if manifest.NextNumbers, err = r.NextNumbers(); err != nil {
		return manifest, err
	}
	models, err := r.Models()
	if err != nil {
		return manifest, err
	}
	manifest.ModelNames = map[domain.ModelUUID]string{}
	for _, model := range models {
		manifest.ModelNames[model.UUID] = model.Name
		manifest.CallTimeout = max(manifest.CallTimeout, model.Settings(manifest.Cluster).ProviderCallTimeout)
		if err := addToManifest(r, &manifest, model); err != nil {
			return manifest, err
		}
	}
	return manifest, nil
}

func addToManifest(r store.Reader, manifest *backup.Manifest, model domain.Model) error {
	if model.UUID == manifest.Cluster.ControllerModel {
		manifest.Model = model
	}
	if !slices.ContainsFunc(manifest.Clouds, func(c domain.Cloud) bool { return c.Name == model.Cloud }) {
		cloud, err := r.Cloud(model.Cloud)
		if err != nil {
			return err
		}
		manifest.Clouds = append(manifest.Clouds, cloud)
	}
	provisionings, err := r.Provisionings(model.UUID)
	for _, p := range provisionings {
		attempt, _ := p.Current()
		manifest.Machines = append(manifest.Machines, backup.Machine{
			Key: p.Key, Claim: attempt.Claim, Addresses: domain.Addresses(attempt.Instance, ""),
			Unfinished: p.Machine.Life != domain.Alive || !p.Machine.Started(),
		})
	}
	return err
}

// ServeRedirectAddresses tells an agent where the cluster would look for it.
func (s *BackupService) ServeRedirectAddresses(w http.ResponseWriter, request *http.Request) error {
	body, err := store.Read(request.Context(), s.Store, func(r store.Reader) ([]byte, error) {
		cluster, err := r.Cluster()
		if err != nil {
			return nil, err
		}
		attempt, err := r.Attempt(CallerOf(request.Context()).Claim)
		if err != nil {
			return nil, err
		}
		return json.Marshal(redirect.Endpoints(cluster, domain.Addresses(attempt.Instance, "")))
	})
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body)
	return nil
}
