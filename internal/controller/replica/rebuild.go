package replica

import (
	"cmp"
	"context"
	"encoding/json"
	stderrors "errors"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/store"
)

// checksumFormat is the first format whose releases give every entry a checksum.
const checksumFormat = 2

// entriesAtOnce bounds one transaction of the store, or of the log.
const entriesAtOnce = 1024

// survey is what a reading of the whole log found, short of damage that matters.
type survey struct {
	// unchecked are the entries that have no checksum.
	unchecked []uint64
	// covered is damage to an entry that the snapshot includes, and that nothing
	// up to coveredThrough is needed for. It is nil if there is none.
	covered        *DamageError
	coveredThrough uint64
}

// rebuild checks the whole disk, and fills an empty store from the latest
// snapshot and the entries up to last. It changes nothing on the disk.
func (d *disk) rebuild(state *store.Store, last uint64) (survey, error) {
	found, err := d.survey()
	if err != nil {
		return found, err
	}
	if err := d.restore(state); err != nil {
		return found, err
	}
	if err := d.replay(state, last); err != nil {
		return found, err
	}
	// The format is raised only once every member has given its entries checksums.
	format, err := store.Read(context.Background(), state, store.Reader.Format)
	if err != nil || format < checksumFormat || len(found.unchecked) == 0 {
		return found, err
	}
	lost := found.unchecked[0]
	damage := &DamageError{Reason: fmt.Sprintf("entry %d of the raft log has lost its checksum", lost)}
	if lost > d.snapshots.newest().Index {
		return found, damage
	}
	return survey{covered: damage, coveredThrough: lost}, nil
}

// survey reads every entry, newest first.
func (d *disk) survey() (found survey, err error) {
	snapshot := d.snapshots.newest()
	first, firstErr := d.log.FirstIndex()
	last, lastErr := d.log.LastIndex()
	// A new replica has none.
	term, _ := d.bolt.GetUint64([]byte(currentTermKey))
	err = cmp.Or(firstErr, lastErr)
	switch committed, end := d.knownCommitted(), max(last, snapshot.Index); {
	case err != nil:
		return found, err
	case end < committed:
		return found, damagef("the raft log ends at entry %d, and entry %d was committed", end, committed)
	case first > snapshot.Index+1:
		return found, damagef("entries %d to %d are in neither the raft log nor a snapshot", snapshot.Index+1, first-1)
	case term < snapshot.Term:
		return found, damagef("raft's term is %d, and its snapshot is of term %d", term, snapshot.Term)
	}
	for index := last; index >= max(first, 1); index-- {
		var log raft.Log
		err := d.log.GetLog(index, &log)
		switch {
		case err != nil:
		case log.Term > term && index > snapshot.Index:
			// Entries that an installed snapshot overtook may be of any term.
			err = damagef("entry %d of the raft log is of term %d, and what follows it of term %d", index, log.Term, term)
		case !hasChecksum(&log):
			if err = checkWellFormed(&log); err == nil {
				found.unchecked = append(found.unchecked, index)
			}
		}
		if damage, damaged := stderrors.AsType[*DamageError](err); damaged && index <= snapshot.Index {
			found.covered, found.coveredThrough = damage, index
			break
		} else if err != nil {
			return found, err
		}
		term = log.Term
	}
	return found, nil
}

// checkWellFormed is all that can be asked of an entry with no checksum.
func checkWellFormed(log *raft.Log) error {
	err := catchFault(func() error {
		switch log.Type {
		case raft.LogNoop, raft.LogBarrier:
			return nil
		case raft.LogConfiguration:
			raft.DecodeConfiguration(log.Data)
			return nil
		case raft.LogCommand:
			var envelope store.Envelope
			if err := json.Unmarshal(log.Data, &envelope); err != nil {
				return err
			}
			return envelope.Check()
		default:
			return errors.New("it is of no known type")
		}
	})
	if err != nil {
		return damagef("entry %d of the raft log cannot be read", log.Index)
	}
	return nil
}

func (d *disk) restore(state *store.Store) error {
	snapshot := d.snapshots.newest()
	if snapshot.ID == "" {
		return nil
	}
	_, content, err := d.snapshots.Open(snapshot.ID)
	if err != nil {
		return err
	}
	if err := stderrors.Join(state.Restore(content), content.Close()); err != nil {
		return err
	}
	// Just after a start the store is ahead of raft, and a snapshot may show that.
	membership, err := store.Read(context.Background(), state, store.Reader.Membership)
	if err != nil || membership.Index > snapshot.Index {
		return err
	}
	if membership.Index != snapshot.ConfigurationIndex || !slices.Equal(configurationOf(membership.Members).Servers, snapshot.Configuration.Servers) {
		return damagef("snapshot %s does not match its meta.json", snapshot.ID)
	}
	return nil
}

func (d *disk) replay(state *store.Store, last uint64) error {
	for next := d.snapshots.newest().Index + 1; next <= last; {
		var batch []*raft.Log
		for ; next <= last && len(batch) < entriesAtOnce; next++ {
			log := new(raft.Log)
			if err := d.log.GetLog(next, log); err != nil {
				return errors.Annotatef(err, "reading committed entry %d", next)
			}
			if log.Type == raft.LogCommand || log.Type == raft.LogConfiguration {
				batch = append(batch, log)
			}
		}
		if _, err := state.Apply(entriesOf(batch)); err != nil {
			return err
		}
	}
	return nil
}

// repair drops the damaged entries that the snapshot makes needless, and gives a
// checksum to those that an older release wrote without one.
func (d *disk) repair(found survey) error {
	if found.covered != nil {
		if err := d.log.DeleteRange(0, found.coveredThrough); err != nil {
			return errors.Annotate(err, "writing raft's log")
		}
	}
	for indexes := range slices.Chunk(found.unchecked, entriesAtOnce) {
		logs := make([]*raft.Log, len(indexes))
		for i, index := range indexes {
			logs[i] = new(raft.Log)
			if err := d.log.GetLog(index, logs[i]); err != nil {
				return err
			}
		}
		if err := d.log.StoreLogs(logs); err != nil {
			return errors.Annotate(err, "writing raft's log")
		}
	}
	return nil
}

// rescue saves the store of a replica that met damage while it ran. The store was
// built while the files were whole, so the next start may not need the damaged part.
func (d *disk) rescue(state *store.Store, cached raft.LogStore) error {
	applied, _ := state.Applied()
	last := d.snapshots.newest()
	if applied > last.Index {
		var log raft.Log
		if err := cached.GetLog(applied, &log); err != nil {
			return err
		}
		last.Index, last.Term = applied, log.Term
	}
	if last.Index == 0 {
		return nil
	}
	return d.snapshots.save(state, last.Index, last.Term)
}
