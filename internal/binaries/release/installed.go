package release

import (
	"path/filepath"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
)

// OpenWithInstalled is Open, and adds the release that is installed beside the
// running program unless the archives are of another release or have its
// architecture. The result is empty on a client with neither.
func OpenWithInstalled(archives ...string) (*Release, error) {
	folder, err := Installed()
	if err != nil {
		return nil, errors.Annotatef(err, "looking for %s", domain.AgentBinary)
	}
	r, err := Open(archives...)
	if err != nil {
		return nil, err
	}
	build, arch, err := ReadAgent(filepath.Join(folder, string(domain.AgentBinary)))
	if hasAgent := err == nil; !hasAgent || r.Number != "" && r.Build != build || slices.Contains(r.Arches(), arch) {
		return r, nil
	}
	if err := r.readFolder(folder); err != nil {
		r.Close()
		return nil, errors.Annotatef(err, "%s", folder)
	}
	return r, nil
}
