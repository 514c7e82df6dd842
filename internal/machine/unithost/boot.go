package unithost

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
)

// ReadBoot returns the boot id of the machine whose agent has the given data folder.
func ReadBoot(files unitfiles.Root) (domain.BootID, error) {
	kernel, err := os.ReadFile(kernelBootID)
	if err != nil {
		return "", errors.Annotate(err, "reading the boot id")
	}
	restart, err := os.ReadFile(filepath.Join(string(files), restartFile))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", errors.Annotate(err, "reading the boot id")
	}
	return domain.BootID(strings.TrimSpace(string(kernel)) + strings.TrimSpace(string(restart))), nil
}
