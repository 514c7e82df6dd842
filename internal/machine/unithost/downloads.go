package unithost

import (
	"context"
	stderrors "errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/base/loop"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/core/domain"
)

// downloadTimeout allows the largest resource about 1 MiB a second.
const downloadTimeout = time.Hour

var busyBackoff = backoff.Policy{First: 250 * time.Millisecond, Limit: 10 * time.Second}

// Fetch downloads a file into a folder, waiting its turn while the controllers are busy with others.
func (h *Host) Fetch(ctx context.Context, into blobs.Dir, digest domain.Digest) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	pauses := busyBackoff.Start(h.Clock)
	for {
		err := h.Download(ctx, into, digest)
		// A whole application's machines ask at the same instant.
		if !errors.Is(err, blobs.ErrBusy) || loop.Pause(ctx, h.Clock, backoff.Jitter(pauses.Next()), nil) != nil {
			return err
		}
	}
}

// Archive returns the path of a charm's archive, downloading it unless the machine has it.
func (h *Host) Archive(ctx context.Context, digest domain.Digest) (string, error) {
	h.mu.Lock()
	if h.downloads[digest] == nil {
		h.downloads[digest] = newLock()
	}
	lock := h.downloads[digest]
	h.mu.Unlock()
	select {
	case lock <- struct{}{}:
		defer lock.Release()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	archives := h.Files.Archives()
	if archives.Has(digest) {
		return archives.Path(digest), nil
	}
	return archives.Path(digest), h.Fetch(ctx, archives, digest)
}

// DropDamagedArchive deletes an archive that no longer has its digest, so that it is downloaded again.
func (h *Host) DropDamagedArchive(digest domain.Digest) {
	path := h.Files.Archives().Path(digest)
	if sum, _, err := blobs.Sum(path); err == nil && sum != digest {
		_ = os.Remove(path)
	}
}

// PruneArchives deletes the archives that are not wanted, and what their interrupted downloads left.
func (h *Host) PruneArchives(wanted map[domain.Digest]bool) error {
	folder := string(h.Files.Archives())
	entries, err := os.ReadDir(folder)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		// A download is named ".DIGEST.RANDOM" until it is complete.
		digest, _, _ := strings.Cut(strings.TrimPrefix(entry.Name(), "."), ".")
		if !wanted[domain.Digest(digest)] {
			err = stderrors.Join(err, os.RemoveAll(filepath.Join(folder, entry.Name())))
		}
	}
	return err
}
