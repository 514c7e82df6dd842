package local

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/muster-ha/muster/plugins"
)

const (
	// ownPrefix starts the names of the files that are the cloud's, not the agent's.
	ownPrefix  = "instance."
	recordFile = ownPrefix + "json"
	bootedFile = ownPrefix + "booted"
	pidFile    = "musterd.pid"
	logFile    = "musterd.log"

	recordVersion = 1
	pollInterval  = 2 * time.Millisecond
)

var (
	idPattern = regexp.MustCompile(`^local-[0-9a-f]{12}$`)
	errGone   = errors.New("no such instance")
)

// idFor derives the id from the claim, which makes Acquire safe to repeat.
func idFor(claim plugins.Claim) plugins.InstanceID {
	sum := sha256.Sum256([]byte(claim))
	return plugins.InstanceID(fmt.Sprintf("local-%x", sum[:6]))
}

// record is the content of instance.json.
type record struct {
	Version int        `json:"version"`
	Address netip.Addr `json:"address"`
	Zone    string     `json:"zone"`
	Mark    mark       `json:"mark"`
	// Started records a start that brought no files, and so launched nothing.
	Started   bool `json:"started,omitempty"`
	Releasing bool `json:"releasing,omitempty"`
}

type mark struct {
	Cluster    plugins.ClusterID `json:"cluster"`
	Generation uint64            `json:"generation"`
	Claim      plugins.Claim     `json:"claim"`
	Model      string            `json:"model"`
	Machine    string            `json:"machine"`
	Keep       bool              `json:"keep,omitempty"`
	Tenure     plugins.Tenure    `json:"tenure,omitempty"`
	Unused     bool              `json:"-"`
}

func (r record) interfaces() []plugins.Interface {
	return []plugins.Interface{{Name: "lo", Addresses: []netip.Addr{r.Address}}}
}

// root is the folder that holds the instances' folders.
type root string

func (r root) folder(id plugins.InstanceID) folder {
	return folder(filepath.Join(string(r), string(id)))
}

func (r root) folders() ([]folder, error) {
	entries, err := os.ReadDir(string(r))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var dirs []folder
	for _, entry := range entries {
		if idPattern.MatchString(entry.Name()) {
			dirs = append(dirs, r.folder(plugins.InstanceID(entry.Name())))
		}
	}
	return dirs, nil
}

// freeAddress picks an address in 127.128.0.0/9. It is random, so that clusters
// under other roots are unlikely to have it.
func (r root) freeAddress() (netip.Addr, error) {
	dirs, err := r.folders()
	if err != nil {
		return netip.Addr{}, err
	}
	taken := map[netip.Addr]bool{}
	for _, dir := range dirs {
		if other, err := dir.read(); err == nil {
			taken[other.Address] = true
		}
	}
	for {
		octets := [4]byte{127}
		_, _ = rand.Read(octets[1:])
		octets[1] |= 128
		if address := netip.AddrFrom4(octets); octets[3] != 0 && octets[3] != 255 && !taken[address] {
			return address, nil
		}
	}
}

// create makes an instance's folder appear complete. The root must be locked.
func (r root) create(dir folder, created record) error {
	staging := filepath.Join(string(r), ".acquiring")
	if err := os.MkdirAll(staging, 0o700); err != nil {
		return err
	}
	if err := folder(staging).write(created); err != nil {
		return err
	}
	dir.removeIfEmpty()
	return os.Rename(staging, string(dir))
}

// folder is one instance's folder.
type folder string

func (f folder) id() plugins.InstanceID  { return plugins.InstanceID(filepath.Base(string(f))) }
func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) booted() bool {
	_, err := os.Stat(f.path(bootedFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// read returns errGone only if the folder is missing or empty. One that has lost
// its record may still have an agent running in it.
func (f folder) read() (record, error) {
	path := f.path(recordFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if entries, err := os.ReadDir(string(f)); len(entries) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
			return record{}, errGone
		}
		// The instance may have been created in between.
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return record{}, err
	}
	var r record
	// People edit this file, and some editors add a byte order mark.
	switch err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &r); {
	case err != nil:
		return record{}, fmt.Errorf("reading %s: %w", path, err)
	case r.Version != recordVersion:
		return record{}, fmt.Errorf("%s has format version %d, not %d", path, r.Version, recordVersion)
	case r.Mark.Claim == "":
		return record{}, fmt.Errorf("%s has no claim", path)
	case !r.Address.IsValid():
		return record{}, fmt.Errorf("%s has no address", path)
	}
	return r, nil
}

func (f folder) write(r record) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	draft := f.path(recordFile + ".new")
	if err := os.WriteFile(draft, append(data, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, f.path(recordFile))
}

// remove deletes the record last, so that the claim can finish an interrupted release.
func (f folder) remove() error {
	entries, err := os.ReadDir(string(f))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == recordFile {
			continue
		}
		if err := os.RemoveAll(f.path(entry.Name())); err != nil {
			return err
		}
	}
	return os.RemoveAll(string(f))
}

// removeIfEmpty clears up after a release that was killed at its very last step.
func (f folder) removeIfEmpty() {
	_ = syscall.Rmdir(string(f))
}

// lock locks a folder until every copy of the returned descriptor is closed.
func lock(ctx context.Context, dir string) (*os.File, error) {
	for {
		file, err := os.Open(dir)
		if err != nil {
			return nil, err
		}
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil && isAt(file, dir) {
			return file, nil
		}
		_ = file.Close()
		if err == nil || errors.Is(err, syscall.EWOULDBLOCK) {
			err = pause(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("locking %s: %w", dir, err)
		}
	}
}

// isAt reports whether path still names the open file.
func isAt(file *os.File, path string) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(path)
	return err == nil && os.SameFile(opened, named)
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(pollInterval):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
