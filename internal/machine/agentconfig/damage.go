package agentconfig

import (
	stderrors "errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Each time a replica is found damaged, the data folder gains a folder with a
// note, and with the replica if that was set aside. It stays until an operator
// deletes it or the machine is removed.
const (
	damagedPrefix = "damaged-"
	damageFile    = "damage.json"
)

type damageNote struct {
	Format int `json:"format"`
	domain.Damage
}

// stoppedReplica is a member that has found itself damaged.
type stoppedReplica struct {
	member domain.MemberID
	damage domain.Damage
}

// SetDamaged records, until the agent stops, that a member's files cannot be
// trusted. The caller must have closed them, and must not open them again.
func (l *Live) SetDamaged(member domain.MemberID, reason string, now time.Time) {
	l.damaged.Set(stoppedReplica{member, domain.Damage{Reason: reason, At: now.UTC(), Outcome: domain.DamageStopped}})
}

// Damaged returns what is wrong with a member's files, or nil, and a channel that
// closes when that may have changed.
func (l *Live) Damaged(member domain.MemberID) (*domain.Damage, <-chan struct{}) {
	stopped, changed := l.damaged.Get()
	if member == "" || stopped.member != member {
		return nil, changed
	}
	return &stopped.damage, changed
}

// NoteDamage makes the folder for some damage, and returns it.
func (d Dir) NoteDamage(damage domain.Damage) (Dir, error) {
	folder := Dir(d.Path(damagedPrefix + damage.At.UTC().Format("20060102-150405.000")))
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return "", errors.Trace(err)
	}
	return folder, writeFile(folder.Path(damageFile), damageNote{Format: Format, Damage: damage})
}

// SetAsideReplica moves a damaged replica to a folder of its own, and returns that.
func (d Dir) SetAsideReplica(damage domain.Damage) (Dir, error) {
	damage.Outcome = domain.DamageSetAside
	folder, err := d.NoteDamage(damage)
	if err != nil {
		return "", err
	}
	// The damage may be that the replica is missing.
	if err := os.Rename(d.Replica(), folder.Replica()); err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	return folder, stderrors.Join(atomicfile.SyncDir(string(folder)), atomicfile.SyncDir(string(d)))
}

// PastDamage returns the notes that no operator has deleted, oldest first.
func (d Dir) PastDamage() ([]domain.Damage, error) {
	entries, err := os.ReadDir(string(d))
	var past []domain.Damage
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), damagedPrefix) {
			continue
		}
		// A note that cannot be read must not keep the machine from rejoining.
		folder := Dir(d.Path(entry.Name()))
		if note, err := readFile[damageNote](folder.Path(damageFile)); err == nil {
			note.Folder = string(folder)
			past = append(past, note.Damage)
		}
	}
	slices.SortFunc(past, func(a, b domain.Damage) int { return a.At.Compare(b.At) })
	return past, err
}
