// Package unitfiles is the layout of units' files in an agent's data folder.
package unitfiles

import (
	"encoding/json"
	stderrors "errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
	"github.com/muster-ha/muster/internal/core/unitstate"
)

const (
	unitsDir    = "units"
	setAsideDir = "units-set-aside"
	storageDir  = "storage"
	ordersDir   = "storage-to-destroy"
	archivesDir = "charms"
	runnerDir   = "hooks"
	recordFile  = "state.json"

	// openMode lets in a workload that does not run as root.
	openMode fs.FileMode = 0o755
)

// Root is an agent's data folder.
type Root string

func (r Root) path(names ...string) string { return filepath.Join(string(r), filepath.Join(names...)) }

// Archives returns where the machine keeps its units' charms, as they were downloaded.
func (r Root) Archives() blobs.Dir { return blobs.Dir(r.path(archivesDir)) }

// Runner returns the folder of the hook runner.
func (r Root) Runner() string { return r.path(runnerDir) }

// JujuTools returns the folder of what stands in for Juju's own programs.
func (r Root) JujuTools() string { return r.path(runnerDir, "juju") }

// Unit returns a unit's files.
func (r Root) Unit(name domain.UnitName) Unit { return Unit{root: r, name: name} }

// Units lists the units that have a folder.
func (r Root) Units() ([]domain.UnitName, error) { return r.unitsIn(unitsDir) }

func (r Root) unitsIn(folder string) ([]domain.UnitName, error) {
	entries, err := os.ReadDir(r.path(folder))
	var names []domain.UnitName
	for _, entry := range entries {
		text := strings.TrimPrefix(entry.Name(), "unit-")
		if last := strings.LastIndexByte(text, '-'); last > 0 {
			if name, err := domain.ParseUnitName(text[:last] + "/" + text[last+1:]); err == nil && name.Tag() == entry.Name() {
				names = append(names, name)
			}
		}
	}
	return names, unlessMissing(err)
}

// Erase deletes all but the units' storage. A charm's folder may hold its config, and so passwords.
func (r Root) Erase() error {
	var err error
	for _, name := range []string{unitsDir, setAsideDir, ordersDir, archivesDir, runnerDir} {
		// A mount keeps its unit's folder, but must not keep the agent from ending.
		if failure := removeAll(r.path(name)); !errors.Is(failure, ErrMounted) {
			err = stderrors.Join(err, failure)
		}
	}
	return err
}

// Unit is one unit's files.
type Unit struct {
	root Root
	name domain.UnitName
}

func (u Unit) path(names ...string) string {
	return u.root.path(unitsDir, u.name.Tag(), filepath.Join(names...))
}

// Dir returns the unit's folder.
func (u Unit) Dir() string { return u.path() }

// Charm returns the folder of the unit's own copy of its charm.
func (u Unit) Charm() string { return u.path("charm") }

// Manifest returns the file that lists what was unpacked there.
func (u Unit) Manifest() string { return u.path("charm.manifest") }

// Resource returns the folder for one of the unit's resources.
func (u Unit) Resource(name string) string { return u.path("resources", name) }

// Load reads the unit's record, which is zero if there is none.
func (u Unit) Load() (unitstate.Record, error) {
	path := u.path(recordFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return unitstate.Record{}, unlessMissing(err)
	}
	// The format comes first, since a later one may not parse as this one.
	var header struct {
		Format int `json:"format"`
	}
	var record unitstate.Record
	if err = json.Unmarshal(content, &header); err == nil && header.Format != unitstate.Format {
		err = errors.Errorf("it has format %d, and this musterd reads format %d", header.Format, unitstate.Format)
	}
	if err == nil {
		err = storedjson.Unmarshal(content, &record)
	}
	if err != nil {
		return unitstate.Record{}, errors.Errorf("cannot read %s: %v; to have the unit installed afresh, delete that file", path, err)
	}
	return record, nil
}

// Save replaces the unit's record, durably.
func (u Unit) Save(record unitstate.Record) error {
	content, err := storedjson.Marshal(record)
	if err == nil {
		err = MakeOpenDir(u.path())
	}
	if err == nil {
		err = atomicfile.Write(u.path(recordFile), content, 0o600)
	}
	return errors.Annotate(err, "saving the unit's record")
}

// SetAside moves the unit's folder out of the way, and returns where to, or "" if it has none. Its storage stays.
func (u Unit) SetAside() (string, error) {
	if entries, err := os.ReadDir(u.path()); err != nil || len(entries) == 0 {
		return "", unlessMissing(os.Remove(u.path()))
	}
	if err := os.MkdirAll(u.root.path(setAsideDir), 0o700); err != nil {
		return "", err
	}
	kept := u.root.path(setAsideDir, u.name.Tag())
	for n := 2; exists(kept); n++ {
		kept = u.root.path(setAsideDir, fmt.Sprintf("%s.%d", u.name.Tag(), n))
	}
	if err := os.Rename(u.path(), kept); err != nil {
		return "", err
	}
	return kept, stderrors.Join(atomicfile.SyncDir(filepath.Dir(kept)), atomicfile.SyncDir(u.root.path(unitsDir)))
}

// Delete deletes the unit's folder. The record goes last, so that a crash leaves a unit that knows it has been torn down.
// It deletes nothing, and returns ErrMounted, if a filesystem is mounted inside.
func (u Unit) Delete() error {
	if err := refuseMounts(u.path()); err != nil {
		return err
	}
	entries, err := os.ReadDir(u.path())
	if err != nil {
		return unlessMissing(err)
	}
	for _, entry := range entries {
		if entry.Name() != recordFile {
			if err := os.RemoveAll(u.path(entry.Name())); err != nil {
				return err
			}
		}
	}
	if err := os.RemoveAll(u.path()); err != nil {
		return err
	}
	return atomicfile.SyncDir(u.root.path(unitsDir))
}

// MakeOpenDir makes a folder and its missing parents, durably, and open to other
// users whatever the agent's umask. It leaves alone those that exist.
func MakeOpenDir(path string) error {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return errors.Errorf("%s is not a folder", path)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MakeOpenDir(filepath.Dir(path)); err != nil {
		return err
	}
	// Another unit may be making the same parent.
	if err := os.Mkdir(path, openMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return stderrors.Join(os.Chmod(path, openMode), atomicfile.SyncDir(filepath.Dir(path)))
}

// exists is true unless the path is known to be free.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
