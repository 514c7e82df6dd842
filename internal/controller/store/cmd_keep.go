package store

import (
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// NoteKept records that an attempt's instance bears the keep mark, which a backup
// may be too old to know. Any removal of its machine then says that the instance,
// and the containers on it, are left running.
type NoteKept struct {
	Claim plugins.Claim `json:"claim"`
}

func (c NoteKept) apply(tx *tx) (Done, error) {
	attempt, err := record[domain.Attempt](tx.Reader, nil, `SELECT record FROM attempt WHERE claim = ?`, c.Claim)
	if err != nil || !attempt.Phase.Open() {
		return Done{}, err
	}
	p, err := tx.Provisioning(attempt.Machine)
	if err != nil || p.Machine == nil || p.Machine.Claim != c.Claim || p.Machine.KeepInstance {
		return Done{}, err
	}
	p.Machine.KeepInstance = true
	return Done{}, tx.putMachine(*p.Machine)
}
