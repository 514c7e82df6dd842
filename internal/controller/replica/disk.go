package replica

import (
	"encoding/binary"
	"encoding/json"
	stderrors "errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"github.com/juju/errors"
	"go.etcd.io/bbolt"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// A replica's folder holds its log, named for its member id so that neither
// can outlast the other; raft's snapshots; and these.
const (
	logSuffix     = ".raft"
	stateDir      = "state"
	committedFile = "committed"
)

func logPath(dir string, member domain.MemberID) string {
	return filepath.Join(dir, string(member)+logSuffix)
}

// MemberIn returns the member whose log is in dir, and "" if there is none.
func MemberIn(dir string) (domain.MemberID, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	for _, entry := range entries {
		if name, isLog := strings.CutSuffix(entry.Name(), logSuffix); isLog {
			return domain.ParseMemberID(name)
		}
	}
	return "", nil
}

// Prepare returns the member id of the replica in dir. Where there is none, it
// makes an empty one with a fresh id: a member that has lost its log has
// forgotten its votes, and must not come back under its old name.
func Prepare(dir string) (domain.MemberID, error) {
	if member, err := MemberIn(dir); member != "" || err != nil {
		return member, err
	}
	member := domain.NewMemberID()
	return member, create(dir, member, func(*raftboltdb.BoltStore) error { return nil })
}

// Found replaces whatever is in dir with the one-member replica of a new
// cluster, whose log starts with the given command.
func Found(dir string, first store.Initialise, now time.Time) error {
	member := first.Role.Member
	command, err := encodeAt(now, first)
	if err != nil {
		return err
	}
	return create(dir, member, func(bolt *raftboltdb.BoltStore) error {
		_, unused := raft.NewInmemTransport("")
		log, alone := checkedLog{bolt}, configurationOf([]domain.Member{{ID: member, Voter: true}})
		err := raft.BootstrapCluster(newRaftConfig(member, time.Second), log, bolt, raft.NewDiscardSnapshotStore(), unused, alone)
		if err != nil {
			return err
		}
		return log.StoreLog(&raft.Log{Index: 2, Term: 1, Type: raft.LogCommand, Data: command})
	})
}

// encodeAt returns the log entry of a command that no leader stamps.
func encodeAt[R any](now time.Time, command store.Command[R]) ([]byte, error) {
	envelope, err := store.Seal(store.Origin{}, command)
	if err != nil {
		return nil, err
	}
	envelope.At = now
	return json.Marshal(envelope)
}

func create(dir string, member domain.MemberID, fill func(*raftboltdb.BoltStore) error) error {
	if err := stderrors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	unfinished := filepath.Join(dir, "new")
	log, err := openBolt(unfinished)
	if err != nil {
		return err
	}
	if err := stderrors.Join(fill(log), log.Close()); err != nil {
		return err
	}
	if err := os.Rename(unfinished, logPath(dir, member)); err != nil {
		return err
	}
	return stderrors.Join(atomicfile.SyncDir(dir), atomicfile.SyncDir(filepath.Dir(dir)))
}

func openBolt(path string) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{
		Timeout: 5 * time.Second,
		// The free list is rebuilt at each start, so that appends need not write it.
		NoFreelistSync: true,
		FreelistType:   bbolt.FreelistMapType,
	}})
}

// disk is a replica's durable state.
type disk struct {
	bolt      *logFile
	log       checkedLog
	snapshots *checkedSnapshots
	// committed holds an index that is known to be committed. It may lag, but the log
	// or a snapshot must reach it. Only the state machine writes it.
	committed *os.File
}

func openDisk(dir string, member domain.MemberID, logger hclog.Logger) (_ *disk, err error) {
	if err := checkNotOutvoted(dir); err != nil {
		return nil, err
	}
	if err := checkBoltFile(logPath(dir, member)); err != nil {
		return nil, err
	}
	d := &disk{}
	if d.snapshots, err = openSnapshots(dir, logger); err != nil {
		return nil, err
	}
	if d.bolt, err = openLogFile(logPath(dir, member)); err != nil {
		return nil, errors.Annotate(err, "opening raft's log")
	}
	d.log = checkedLog{d.bolt}
	if d.committed, err = os.OpenFile(filepath.Join(dir, committedFile), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, stderrors.Join(err, d.bolt.Close())
	}
	return d, nil
}

func (d *disk) close() error { return stderrors.Join(d.bolt.Close(), d.committed.Close()) }

// noteCommitted records how much of the log is known to be committed, which
// raft itself forgets. Losing the note only makes a restart begin further back.
func (d *disk) noteCommitted(index uint64, durably bool) error {
	note := binary.BigEndian.AppendUint64(nil, index)
	_, err := d.committed.WriteAt(binary.BigEndian.AppendUint32(note, crc32.ChecksumIEEE(note)), 0)
	if err == nil && durably {
		err = d.committed.Sync()
	}
	return err
}

func (d *disk) knownCommitted() uint64 {
	note := make([]byte, 12)
	if _, err := d.committed.ReadAt(note, 0); err != nil || crc32.ChecksumIEEE(note[:8]) != binary.BigEndian.Uint32(note[8:]) {
		return 0
	}
	return binary.BigEndian.Uint64(note)
}
