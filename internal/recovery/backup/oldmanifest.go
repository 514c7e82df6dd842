package backup

import (
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// storedModel matches the start of a model's record in format 1, which SQLite
// keeps in one piece.
var storedModel = regexp.MustCompile(`\{"uuid":"([0-9a-f-]{36})","name":"([a-z0-9-]+)","life":`)

// ReadModelNames returns the models' names, to show to people. A manifest of 0.1.0
// has none and a client cannot open the state, so for such a backup it searches
// the state's bytes for the models that have machines.
func (u Unpacked) ReadModelNames() (map[domain.ModelUUID]string, error) {
	if len(u.ModelNames) > 0 {
		return u.ModelNames, nil
	}
	state, err := os.ReadFile(u.Path(u.State.SHA256))
	if err != nil {
		return nil, err
	}
	names := map[domain.ModelUUID]string{u.Model.UUID: u.Model.Name}
	for _, match := range storedModel.FindAllSubmatch(state, -1) {
		// The record of a destroyed model may linger on a free page.
		uuid := domain.ModelUUID(match[1])
		if slices.ContainsFunc(u.Machines, func(m Machine) bool { return m.Key.Model == uuid }) {
			names[uuid] = string(match[2])
		}
	}
	return names, nil
}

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
