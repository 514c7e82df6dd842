package quarantine

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// irrelevantKeys are model config that cannot make a deployment fail. Any other key may,
// a provider's own included. default-base is in the machine's base.
var irrelevantKeys = []string{
	"authorized-keys", "charmhub-url", "default-base", "logging-config", "num-container-provision-workers", "num-provision-workers",
	"provisioning-retries", "ssh-port", "automatically-retry-hooks", "update-status-hook-interval",
}

// RecipeOf digests whatever, apart from the node, decides whether a machine's deployment
// works. settings are those that an operator has set for the machine.
func RecipeOf(machine domain.Machine, arch string, settings config.Values) domain.Recipe {
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %q %q %q\n", machine.Base.OS, machine.Base.Channel, arch, machine.Constraints.Only("image-id", "spaces").String())
	if own := machine.Group.UserData; own != "" {
		fmt.Fprintf(digest, "user data %s\n", own)
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if !slices.Contains(irrelevantKeys, key) {
			fmt.Fprintf(digest, "%q %q\n", key, settings[key])
		}
	}
	return domain.Recipe(fmt.Sprintf("%.8x", digest.Sum(nil)))
}
