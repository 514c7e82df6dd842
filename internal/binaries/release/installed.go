package release

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
)

// OpenWithInstalled is Open, and adds the release that is installed beside the
// running program unless the archives are of another release or have its
// architecture. The result is empty on a client with neither.
func OpenWithInstalled(archives ...string) (*Release, error) {
	folder, err := Installed()
	if err != nil {
		return nil, fmt.Errorf("looking for %s: %w", domain.AgentBinary, err)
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
		return nil, fmt.Errorf("%s: %w", folder, err)
	}
	return r, nil
}
