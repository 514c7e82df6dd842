package providerutil

import (
	"crypto/rand"
	"os"
	"path/filepath"
)

// NewBootID is for the PowerOn of a provider whose instances are processes, and so share their
// kernel's boot id. Call it before the agent is launched, which then reports a new boot.
func NewBootID(dataDir string) error {
	return os.WriteFile(filepath.Join(dataDir, "boot"), []byte("+"+rand.Text()), 0o600)
}
