package backup

import (
	"os"
	"regexp"
	"slices"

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
