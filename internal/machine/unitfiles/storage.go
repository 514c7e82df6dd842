package unitfiles

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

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
		path = u.root.path(storageDir, u.name.Tag(), strings.ReplaceAll(string(id), "/", "-"))
	case spec.Max == 1:
		path = filepath.Clean(spec.Location)
	default:
		path = filepath.Join(spec.Location, string(id))
	}
	return unitstate.StorageFolder{Path: path, Made: !exists(path)}
}

// DestroyStorage deletes the folders that muster made for the unit. It returns those that
// it leaves, which were there before the unit or hold another unit's storage too.
func (u Unit) DestroyStorage(record unitstate.Record) (left []string, err error) {
	if len(record.Storage) == 0 {
		return nil, nil
	}
	own := u.root.path(storageDir, u.name.Tag())
	for _, folder := range record.Storage {
		shared := false
		if !within(folder.Path, own) {
			if shared, err = u.sharesStorage(folder.Path); err != nil {
				return nil, err
			}
		}
		if shared || !folder.Made {
			left = append(left, folder.Path)
		} else if err := os.RemoveAll(folder.Path); err != nil {
			return nil, err
		}
	}
	// This fails, as it should, unless the folder is empty.
	_ = os.Remove(own)
	slices.Sort(left)
	return left, nil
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
