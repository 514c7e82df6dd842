package backup

import (
	"os"
	"regexp"
	"time"

	"github.com/muster-ha/muster/internal/core/config"
)

var storedCallTimeout = regexp.MustCompile(`"provider-call-timeout":"([^"]+)"`)

// ReadCallTimeout returns the longest time that any model allows for a call to its
// cloud. For a backup of 0.1.0 it searches the state's bytes, where a setting that
// has since been replaced can only make the answer longer.
func (u Unpacked) ReadCallTimeout() (time.Duration, error) {
	if u.CallTimeout > 0 {
		return u.CallTimeout, nil
	}
	state, err := os.ReadFile(u.Path(u.State.SHA256))
	if err != nil {
		return 0, err
	}
	longest := max(config.ModelOf(u.Cluster.ModelDefaults).ProviderCallTimeout, config.ModelOf(u.Model.Config).ProviderCallTimeout)
	for _, match := range storedCallTimeout.FindAllSubmatch(state, -1) {
		if timeout, err := time.ParseDuration(string(match[1])); err == nil {
			longest = max(longest, timeout)
		}
	}
	return longest, nil
}
