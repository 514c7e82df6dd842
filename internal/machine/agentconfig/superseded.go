package agentconfig

import (
	"os"
	"path/filepath"

	"github.com/juju/errors"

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

// readSupersession ignores a note that cannot be read. A controller that
// starts looks for a newer generation anyway.
func (d Dir) readSupersession() domain.Supersession {
	note, err := readFile[supersededNote](d.supersededPath())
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

// NoteSuperseded records evidence of a newer generation than the certificate's, unless
// the machine has no replica or has stronger evidence. If it cannot be saved, it is still
// remembered until the agent stops.
func (l *Live) NoteSuperseded(evidence domain.Supersession) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	self, err := l.Get().Identity()
	if err != nil {
		return err
	}
	known, _ := l.Superseded(self.Generation)
	if isNew := evidence.Generation > self.Generation && evidence.Outranks(known.Supersession); !isNew || !l.dir.HasReplica() {
		return nil
	}
	l.superseded.Set(Superseded{Supersession: evidence})
	return writeFile(l.dir.supersededPath(), supersededNote{Format: Format, Supersession: evidence})
}

// SetPassedOn sets [Superseded.PassedOn], if evidence is still what is known.
func (l *Live) SetPassedOn(evidence domain.Supersession) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known, _ := l.superseded.Get(); known.Supersession == evidence && !known.PassedOn {
		l.superseded.Set(Superseded{Supersession: evidence, PassedOn: true})
	}
}

// WithdrawSuperseded forgets evidence that has proved false, if it is still what is known.
func (l *Live) WithdrawSuperseded(evidence domain.Supersession) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known, _ := l.superseded.Get(); known.Supersession != evidence {
		return nil
	}
	if err := os.Remove(l.dir.supersededPath()); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	l.superseded.Set(Superseded{})
	return nil
}
