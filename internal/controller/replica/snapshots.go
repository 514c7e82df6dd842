package replica

import (
	"cmp"
	"context"
	stderrors "errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/controller/store"
)

// snapshotsDir is where raft keeps them, in a replica's folder.
const snapshotsDir = "snapshots"

// checkedSnapshots is raft's store of snapshots, showing only the latest. Raft
// sums a snapshot's content as it is written, and checks the sum at each opening.
// It does not check the meta.json beside it, and would pass over a snapshot whose
// meta.json is unreadable. So that is checked once, and then kept in memory.
type checkedSnapshots struct {
	files *raft.FileSnapshotStore

	mu sync.Mutex
	// latest has no ID if there is no snapshot. It is always a whole snapshot, and is
	// only ever replaced by a later one.
	latest raft.SnapshotMeta
}

func openSnapshots(dir string, logger hclog.Logger) (*checkedSnapshots, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(dir, 2, logger)
	if err != nil {
		return nil, err
	}
	s := &checkedSnapshots{files: files}
	named, err := latestByName(dir)
	if err != nil || named.ID == "" {
		return s, err
	}
	meta, content, err := s.open(named.ID)
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(io.Discard, content)
	if err = stderrors.Join(err, content.Close()); err != nil {
		return nil, err
	}
	if meta.Version != raft.SnapshotVersionMax || meta.ID != named.ID || meta.Term != named.Term || meta.Index != named.Index || meta.Size != size {
		return nil, damagef("snapshot %s does not match its meta.json", named.ID)
	}
	s.latest = *meta
	return s, nil
}

// latestByName reads the term and the index from each snapshot's name.
func latestByName(dir string) (latest raft.SnapshotMeta, err error) {
	entries, err := os.ReadDir(filepath.Join(dir, snapshotsDir))
	for _, entry := range entries {
		named := raft.SnapshotMeta{ID: entry.Name()}
		if _, err := fmt.Sscanf(named.ID, "%d-%d-", &named.Term, &named.Index); err == nil && !isUnfinished(named.ID) && isLater(named, latest) {
			latest = named
		}
	}
	return latest, err
}

func isLater(a, b raft.SnapshotMeta) bool {
	return cmp.Or(cmp.Compare(a.Term, b.Term), cmp.Compare(a.Index, b.Index), cmp.Compare(a.ID, b.ID)) > 0
}

func isUnfinished(name string) bool { return filepath.Ext(name) == ".tmp" }

// dropUnfinishedSnapshots frees the room that a crash or a full disk left taken.
func dropUnfinishedSnapshots(dir string) error {
	entries, err := os.ReadDir(filepath.Join(dir, snapshotsDir))
	for _, entry := range entries {
		if isUnfinished(entry.Name()) {
			err = stderrors.Join(err, os.RemoveAll(filepath.Join(dir, snapshotsDir, entry.Name())))
		}
	}
	return err
}

func (s *checkedSnapshots) newest() raft.SnapshotMeta {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

func (s *checkedSnapshots) List() ([]*raft.SnapshotMeta, error) {
	if latest := s.newest(); latest.ID != "" {
		return []*raft.SnapshotMeta{&latest}, nil
	}
	return nil, nil
}

func (s *checkedSnapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	latest := s.newest()
	if id != latest.ID {
		return nil, nil, errors.Errorf("snapshot %s has been replaced", id)
	}
	_, content, err := s.open(id)
	return &latest, content, err
}

// open tells damage from temporary trouble, such as a lack of descriptors.
func (s *checkedSnapshots) open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, content, err := s.files.Open(id)
	if _, ofFile := stderrors.AsType[*fs.PathError](err); err == nil || ofFile && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EIO) {
		return meta, content, err
	}
	return nil, nil, &DamageError{Reason: fmt.Sprintf("snapshot %s fails its check: %v", id, err), inSnapshot: true}
}

func (s *checkedSnapshots) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration,
	membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.files.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, err
	}
	return &checkedSink{SnapshotSink: sink, snapshots: s, meta: raft.SnapshotMeta{
		Version: version, ID: sink.ID(), Index: index, Term: term, Configuration: members.Clone(), ConfigurationIndex: membersIndex,
	}}, nil
}

// save writes a store's present state as a snapshot, while raft is not running.
func (s *checkedSnapshots) save(state *store.Store, index, term uint64) error {
	ctx := context.Background()
	membership, err := store.Read(ctx, state, store.Reader.Membership)
	if err != nil {
		return err
	}
	pinned, err := state.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = pinned.Close() }()
	_, unused := raft.NewInmemTransport("")
	sink, err := s.Create(raft.SnapshotVersionMax, index, term, configurationOf(membership.Members), membership.Index, unused)
	if err != nil {
		return err
	}
	if _, err := pinned.WriteTo(sink); err != nil {
		return stderrors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

// checkedSink makes its snapshot the latest once it is whole.
type checkedSink struct {
	raft.SnapshotSink
	snapshots *checkedSnapshots
	meta      raft.SnapshotMeta
	ended     bool
}

func (s *checkedSink) Write(p []byte) (int, error) {
	n, err := s.SnapshotSink.Write(p)
	s.meta.Size += int64(n)
	return n, err
}

func (s *checkedSink) Cancel() error {
	s.ended = true
	return s.SnapshotSink.Cancel()
}

func (s *checkedSink) Close() error {
	if s.ended {
		return nil
	}
	s.ended = true
	s.snapshots.mu.Lock()
	defer s.snapshots.mu.Unlock()
	err := s.SnapshotSink.Close()
	if err == nil && isLater(s.meta, s.snapshots.latest) {
		s.snapshots.latest = s.meta
	}
	return err
}
