package agentconfig

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/storedjson"
	"github.com/muster-ha/muster/plugins"
)

// Names within an agent's data folder.
const (
	ConfigFile = "agent.json"
	// SeedFile exists only on a cluster's first machine, until its first start.
	SeedFile = "seed.json"
	PidFile  = "musterd.pid"
	// RemovedFile is left in place of the config when the machine is removed.
	RemovedFile = "removed"
	blobsDir    = "binaries"
	replicaDir  = "replica"
)

// Dir is an agent's data folder.
type Dir string

// Path returns the path of a file in the folder.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Binary returns where the agent itself is.
func (d Dir) Binary() string { return d.Path(plugins.AgentBinary) }

// Blobs returns where a controller keeps the agent and the plugins.
func (d Dir) Blobs() blobs.Dir { return blobs.Dir(d.Path(blobsDir)) }

// Replica returns where a controller keeps raft's log and snapshots.
func (d Dir) Replica() string { return d.Path(replicaDir) }

const lockFile = "musterd.lock"

// ErrLocked is wrapped by the error for a folder that is in use.
var ErrLocked = errors.New("another musterd is running")

// Lock keeps any other musterd out of the folder until unlock is called, or
// this process ends.
func (d Dir) Lock() (unlock func(), err error) {
	file, err := os.OpenFile(d.Path(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, errors.Annotate(err, "opening the data folder")
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("%w in %s", ErrLocked, d)
		}
		return nil, errors.Annotatef(err, "locking %s", d)
	}
	return func() { _ = file.Close() }, nil
}

// WritePid records this process as the folder's agent.
func (d Dir) WritePid() error {
	return atomicfile.Write(d.Path(PidFile), []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644)
}

type seedFile struct {
	Format  int         `json:"format"`
	Seed    domain.Seed `json:"seed"`
	Restore *Restore    `json:"restore,omitempty"`
}

// Restore makes a seed restore the state in BackupFile. The seed then has the new
// generation and the new machine, and repeats the rest from the backup.
type Restore struct {
	// Skip is how far machine numbers move ahead.
	Skip int `json:"skip"`
	// Admin is the restoring client's certificate.
	Admin domain.CredentialID `json:"admin"`
	// Release is set if the agent is newer than the one in the backup.
	Release *domain.Release `json:"release,omitempty"`
	// Locked are the claims whose instances bear a lock, which the backup may be too old to know.
	Locked []plugins.Claim `json:"locked,omitempty"`
}

// SeedFiles returns the files that make a machine the first controller of a
// new cluster. paths says where each of the seed's binaries is; arch is the
// machine's own.
func SeedFiles(seed domain.Seed, arch string, paths map[domain.Digest]string) ([]plugins.File, error) {
	return seedFile{Format: Format, Seed: seed}.files(arch, paths)
}

// RestoreFiles is SeedFiles for a cluster whose state is in the file at statePath.
func RestoreFiles(seed domain.Seed, restore Restore, statePath, arch string, paths map[domain.Digest]string) ([]plugins.File, error) {
	files, err := seedFile{Format: Format, Seed: seed, Restore: &restore}.files(arch, paths)
	return append(files, plugins.File{Name: BackupFile, Mode: 0o600, Source: statePath}), err
}

func (s seedFile) files(arch string, paths map[domain.Digest]string) ([]plugins.File, error) {
	content, err := storedjson.Marshal(s)
	if err != nil {
		return nil, err
	}
	files := []plugins.File{{Name: SeedFile, Mode: 0o600, Content: content}}
	for _, binary := range s.Seed.Binaries {
		name := path.Join(blobsDir, string(binary.SHA256))
		if binary.Name == domain.AgentBinary && binary.Arch == arch {
			// The agent adds itself to the binaries, so it is sent only once.
			name = plugins.AgentBinary
		}
		// A script may be the plugin for several architectures.
		if !slices.ContainsFunc(files, func(file plugins.File) bool { return file.Name == name }) {
			files = append(files, plugins.File{Name: name, Mode: 0o700, Source: paths[binary.SHA256]})
		}
	}
	return files, nil
}

// ReadSeed reads the seed file. The Restore is nil for a new cluster.
func (d Dir) ReadSeed() (domain.Seed, *Restore, error) {
	file, err := readFile[seedFile](d.Path(SeedFile))
	return file.Seed, file.Restore, err
}
