package clientstore

import (
	stderrors "errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/plugins"
)

// Controller says how to reach one cluster, and as whom.
type Controller struct {
	// Name is the name of the controller's folder.
	Name       string            `json:"-"`
	UUID       plugins.ClusterID `json:"uuid"`
	Cloud      string            `json:"cloud"`
	CloudType  string            `json:"cloud-type"`
	Region     string            `json:"region,omitempty"`
	Credential string            `json:"credential,omitempty"`
	// Addresses are the API's, as host:port. An unfinished bootstrap may have none.
	Addresses []string `json:"api-addresses,omitempty"`
	User      string   `json:"user,omitempty"`
	// Generation is the newest that a controller has shown this client.
	Generation uint64 `json:"generation,omitempty"`
	// Authority is the last api.HeaderAuthority that this client has acted on and confirmed.
	Authority string `json:"authority,omitempty"`
	// CACert, and the user's Cert and Key, are in PEM.
	CACert       string `json:"ca-cert,omitempty"`
	Cert         string `json:"cert,omitempty"`
	Key          string `json:"key,omitempty"`
	CurrentModel string `json:"current-model,omitempty"`
	Cached       Cached `json:"cached,omitzero"`
}

// Cached is what a controller last said of itself.
type Cached struct {
	Version  string `json:"version,omitempty"`
	Access   string `json:"access,omitempty"`
	Models   int    `json:"models"`
	Machines int    `json:"machines"`
	// Controllers counts the controller machines, and ActiveControllers those that are up.
	Controllers       int `json:"controllers"`
	ActiveControllers int `json:"active-controllers"`
}

type clientFile struct {
	Current string `json:"current-controller"`
}

func (s *Store) controllersDir() string    { return filepath.Join(s.dir, "controllers") }
func (s *Store) folder(name string) string { return filepath.Join(s.controllersDir(), name) }
func (s *Store) clientPath() string        { return filepath.Join(s.dir, "client.json") }

func (s *Store) controllerPath(name string) string {
	return filepath.Join(s.folder(name), "controller.json")
}

// Names returns the controllers' names in order.
func (s *Store) Names() ([]string, error) {
	entries, err := os.ReadDir(s.controllersDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); !entry.Type().IsRegular() && CheckName(name) == nil && s.has(name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// has counts a file that cannot be examined as present, so that its fault is
// reported by whoever reads it.
func (s *Store) has(name string) bool {
	_, err := os.Stat(s.controllerPath(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// Controller returns the named controller.
func (s *Store) Controller(name string) (Controller, error) {
	if err := CheckName(name); err != nil {
		return Controller{}, err
	}
	controller := Controller{Name: name}
	err := readFile(s.controllerPath(name), &controller)
	if errors.Is(err, fs.ErrNotExist) {
		// The names only serve a hint.
		names, _ := s.Names()
		err = fmt.Errorf("controller %q %w%s", name, errors.NotFound, suggest.Alternatives(name, names))
	}
	if err != nil {
		return Controller{}, err
	}
	return controller, nil
}

// Add records a new controller. Of several callers with one name, one succeeds.
func (s *Store) Add(controller Controller) error {
	name := controller.Name
	if err := CheckName(name); err != nil {
		return err
	}
	return s.Locked(func() error {
		if s.has(name) {
			return fmt.Errorf("controller %q %w", name, errors.AlreadyExists)
		}
		if err := os.MkdirAll(s.privateFolder(name), privateDir); err != nil {
			return err
		}
		if err := writeFile(s.controllerPath(name), controller); err != nil {
			return err
		}
		return stderrors.Join(atomicfile.SyncDir(s.controllersDir()), atomicfile.SyncDir(s.dir))
	})
}

// Update changes a controller's record under the lock. It cannot rename it.
func (s *Store) Update(name string, change func(*Controller)) error {
	return s.Locked(func() error {
		controller, err := s.Controller(name)
		if err != nil {
			return err
		}
		change(&controller)
		return writeFile(s.controllerPath(name), controller)
	})
}

// Remove forgets a controller and its private folder. If it was the current
// one, there is then none. Removing an unknown controller does nothing.
func (s *Store) Remove(name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	return s.Locked(func() error {
		current, err := s.Current()
		if err != nil {
			return err
		}
		if current == name {
			if err := writeFile(s.clientPath(), clientFile{}); err != nil {
				return err
			}
		}
		// Renaming first means that a crash cannot leave half a controller.
		trash := filepath.Join(s.controllersDir(), ".removed")
		if err := os.RemoveAll(trash); err != nil {
			return err
		}
		if err := os.Rename(s.folder(name), trash); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return os.RemoveAll(trash)
	})
}

// Current returns the current controller's name, or "" if there is none.
func (s *Store) Current() (string, error) {
	var file clientFile
	if err := readFile(s.clientPath(), &file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return file.Current, nil
}

// SetCurrent makes a known controller the current one.
func (s *Store) SetCurrent(name string) error {
	return s.Locked(func() error {
		if _, err := s.Controller(name); err != nil {
			return err
		}
		// A file of a newer format must not be overwritten.
		if _, err := s.Current(); err != nil {
			return err
		}
		return writeFile(s.clientPath(), clientFile{Current: name})
	})
}
