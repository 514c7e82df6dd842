package unitfiles

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

// PlanStorage says where an instance of storage is to be, and whether muster will be the
// one to make that folder. The charm's own location counts only on a host that muster owns.
func (u Unit) PlanStorage(id domain.StorageID, spec charm.StorageSpec, ownsHost bool) unitstate.StorageFolder {
	var path string
	switch {
	case !ownsHost || !filepath.IsAbs(spec.Location):
		path = filepath.Join(u.ownStorage(), strings.ReplaceAll(string(id), "/", "-"))
	case spec.Max == 1:
		path = filepath.Clean(spec.Location)
	default:
		path = filepath.Join(spec.Location, string(id))
	}
	return unitstate.StorageFolder{Path: path, Made: !exists(path)}
}

// DestroyStorage deletes the folders that muster made for the unit, and logs why it keeps any other.
func (u Unit) DestroyStorage(ctx context.Context, record unitstate.Record, logger *slog.Logger) error {
	for _, folder := range record.Storage {
		switch err := u.destroyFolder(folder); {
		case errors.Is(err, errNotMade), errors.Is(err, errShared), errors.Is(err, ErrMounted):
			logger.WarnContext(ctx, "kept a storage folder", "folder", folder.Path, "reason", err)
		case err != nil:
			return err
		}
	}
	// This fails, as it should, unless the folder is empty.
	_ = os.Remove(u.ownStorage())
	return nil
}

const (
	errNotMade = errors.ConstError("muster did not make it")
	errShared  = errors.ConstError("it holds another unit's storage too")
)

func (u Unit) ownStorage() string { return u.root.path(storageDir, u.name.Tag()) }

func (u Unit) destroyFolder(folder unitstate.StorageFolder) error {
	if !folder.Made {
		return errNotMade
	}
	if !within(folder.Path, u.ownStorage()) {
		if shared, err := u.sharesStorage(folder.Path); err != nil || shared {
			return cmp.Or[error](err, errShared)
		}
	}
	return removeAll(folder.Path)
}

// sharesStorage reports whether another unit has storage at, above or below a path.
func (u Unit) sharesStorage(path string) (bool, error) {
	names, err := u.root.Units()
	if err != nil {
		return false, err
	}
	for _, name := range names {
		if name == u.name {
			continue
		}
		other, err := u.root.Unit(name).Load()
		if err != nil {
			return false, err
		}
		for _, folder := range other.Storage {
			if within(folder.Path, path) || within(path, folder.Path) {
				return true, nil
			}
		}
	}
	return false, nil
}

func within(path, folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }
