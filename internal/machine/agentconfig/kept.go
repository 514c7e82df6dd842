package agentconfig

import (
	stderrors "errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
)

const keptPrefix = "before-generation-"

// Kept returns where the replica, config and binaries from before a generation
// are kept. They stay until an operator deletes them or the machine is removed.
func (d Dir) Kept(generation uint64) Dir { return Dir(d.Path(fmt.Sprint(keptPrefix, generation))) }

// HasReplica reports whether the folder holds a copy of the state.
func (d Dir) HasReplica() bool {
	_, err := os.Stat(d.Replica())
	return err == nil
}

// KeepReplica moves the replica out of the way of a newer generation, and returns
// where to. It never replaces a replica that was kept before. The move comes last,
// so after a crash it has either happened in full or can be repeated.
func (l *Live) KeepReplica(generation uint64) (Dir, error) {
	kept := l.dir.Kept(generation)
	for n := 2; kept.HasReplica(); n++ {
		kept = Dir(fmt.Sprintf("%s.%d", l.dir.Kept(generation), n))
	}
	if err := l.dir.linkBinaries(kept); err != nil {
		return "", err
	}
	if err := Write(kept, l.Get()); err != nil {
		return "", err
	}
	if err := os.Rename(l.dir.Replica(), kept.Replica()); err != nil {
		return "", err
	}
	return kept, stderrors.Join(atomicfile.SyncDir(string(kept)), atomicfile.SyncDir(string(l.dir)))
}

// linkBinaries makes the folder kept, and gives it a hard link to each binary.
// A state cannot be restored without the agent and the plugins that it names.
func (d Dir) linkBinaries(kept Dir) error {
	from, to := string(d.Blobs()), string(kept.Blobs())
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			continue
		}
		// An unused binary may be pruned at any time.
		err := os.Link(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()))
		if err != nil && !errors.Is(err, os.ErrExist) && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return atomicfile.SyncDir(to)
}

// eraseKept deletes the states that were kept from earlier generations, or set aside as damaged.
func (d Dir) eraseKept() error {
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), keptPrefix) || strings.HasPrefix(entry.Name(), damagedPrefix) {
			err = stderrors.Join(err, os.RemoveAll(d.Path(entry.Name())))
		}
	}
	return err
}
