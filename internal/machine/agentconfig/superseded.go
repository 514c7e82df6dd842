package agentconfig

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/core/domain"
)

// supersededFile is in the replica's folder, so that it stays with the state that it is about.
const supersededFile = "superseded.json"

type supersededNote struct {
	Format int `json:"format"`
	domain.Supersession
}

// Superseded is what a controller knows of a newer generation than its own.
type Superseded struct {
	domain.Supersession
	// PassedOn means that the other controllers have been told, or could not be.
	PassedOn bool
}

func (d Dir) supersededPath() string { return filepath.Join(d.Replica(), supersededFile) }

// readSupersession takes a note that cannot be read for none. A controller that
// starts looks for a newer generation anyway.
func (d Dir) readSupersession() domain.Supersession {
	content, err := os.ReadFile(d.supersededPath())
	if err != nil {
		return domain.Supersession{}
	}
	note, err := decode[supersededNote](d.supersededPath(), content)
	if err != nil {
		return domain.Supersession{}
	}
	return note.Supersession
}

// Superseded returns what is known of a generation after own, which is zero if
// nothing is, and a channel that closes when that may have changed.
func (l *Live) Superseded(own uint64) (Superseded, <-chan struct{}) {
	known, changed := l.superseded.Get()
	if known.Generation <= own {
		return Superseded{}, changed
	}
	return known, changed
}

// NoteSuperseded records a sign of a newer generation than the certificate's, unless
// the machine has no replica or knows better. If it cannot be saved, it still holds
// until the agent stops.
func (l *Live) NoteSuperseded(sign domain.Supersession) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	self, err := l.Get().Identity()
	if err != nil {
		return err
	}
	if known, _ := l.Superseded(self.Generation); sign.Generation <= self.Generation || !sign.Outranks(known.Supersession) || !l.dir.HasReplica() {
		return nil
	}
	l.superseded.Set(Superseded{Supersession: sign})
	content, err := json.Marshal(supersededNote{Format: Format, Supersession: sign})
	if err != nil {
		return err
	}
	return atomicfile.Write(l.dir.supersededPath(), content, 0o600)
}

// SetPassedOn sets [Superseded.PassedOn], if sign is still what is known.
func (l *Live) SetPassedOn(sign domain.Supersession) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known, _ := l.superseded.Get(); known.Supersession == sign && !known.PassedOn {
		l.superseded.Set(Superseded{Supersession: sign, PassedOn: true})
	}
}

// WithdrawSuperseded forgets a sign that has proved false, if it is still what is known.
func (l *Live) WithdrawSuperseded(sign domain.Supersession) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known, _ := l.superseded.Get(); known.Supersession != sign {
		return nil
	}
	if err := os.Remove(l.dir.supersededPath()); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	l.superseded.Set(Superseded{})
	return nil
}
