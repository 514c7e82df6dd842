// Package release reads the agents and plugins of one release of muster from
// archives and folders. It runs none of them, so any architecture will do.
package release

import (
	"debug/elf"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
)

var cloudTypePattern = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{0,63}$`)

// Release is the programs of one version, for one or more architectures.
type Release struct {
	version.Build
	Binaries []domain.Binary
	// Paths says where each is, until the release is closed.
	Paths map[domain.Digest]string

	unpacked []string
}

// Installed returns the folder of the running program, which holds the agent too.
func Installed() (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	return filepath.Dir(self), err
}

// Open reads one archive or folder for each architecture. The caller must close it.
func Open(sources ...string) (*Release, error) {
	r := &Release{Paths: map[domain.Digest]string{}}
	for _, source := range sources {
		if err := r.read(source); err != nil {
			r.Close()
			return nil, errors.Annotatef(err, "%s", source)
		}
	}
	return r, nil
}

// Close deletes what was unpacked.
func (r *Release) Close() {
	for _, folder := range r.unpacked {
		_ = os.RemoveAll(folder)
	}
}

// Arches returns the architectures that the release has an agent for, sorted.
func (r *Release) Arches() []string {
	var arches []string
	for _, binary := range r.Binaries {
		if binary.Name == domain.AgentBinary {
			arches = append(arches, binary.Arch)
		}
	}
	slices.Sort(arches)
	return arches
}

func (r *Release) read(source string) error {
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return errors.Unwrap(err)
	case info.IsDir():
		if _, err := os.Stat(filepath.Join(source, binFolder, string(domain.AgentBinary))); err == nil {
			source = filepath.Join(source, binFolder)
		}
		return r.readFolder(source)
	}
	folder, err := os.MkdirTemp("", "muster-release-")
	if err != nil {
		return err
	}
	r.unpacked = append(r.unpacked, folder)
	if err := unpack(source, folder); err != nil {
		return err
	}
	return r.readFolder(folder)
}

func (r *Release) readFolder(folder string) error {
	build, arch, err := ReadAgent(filepath.Join(folder, string(domain.AgentBinary)))
	switch {
	case err != nil:
		return err
	case r.Number != "" && build != r.Build:
		return errors.Errorf("it is release %s, and the one before it is %s", build.Number, r.Number)
	case slices.Contains(r.Arches(), arch):
		return errors.Errorf("it is for %s, like one before it; give one for each architecture", arch)
	}
	r.Build = build
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if name := domain.BinaryName(entry.Name()); IsProgram(name) {
			if err := r.Add(name, arch, filepath.Join(folder, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// Add makes a file the release's program of that name for an architecture.
func (r *Release) Add(name domain.BinaryName, arch, path string) error {
	// A plugin may be a script, which has no architecture.
	if builtFor, err := ArchOf(path); err == nil && builtFor != arch {
		return errors.Errorf("%s is for %s, but %s is for %s, and controllers run both", name, builtFor, domain.AgentBinary, arch)
	}
	digest, size, err := blobs.Sum(path)
	if err != nil {
		return err
	}
	r.Binaries = slices.DeleteFunc(r.Binaries, func(b domain.Binary) bool { return b.Name == name && b.Arch == arch })
	r.Binaries = append(r.Binaries, domain.Binary{Name: name, Arch: arch, SHA256: digest, Size: size})
	r.Paths[digest] = path
	return nil
}

// IsProgram reports whether a file's name is that of the agent or of a plugin.
func IsProgram(name domain.BinaryName) bool {
	cloudType, isPlugin := strings.CutPrefix(string(name), string(domain.PluginBinary("")))
	return name == domain.AgentBinary || isPlugin && IsCloudType(cloudType)
}

// IsCloudType reports whether text can be the type of a plugin's cloud.
func IsCloudType(text string) bool { return cloudTypePattern.MatchString(text) }

// ReadAgent returns the release and architecture of a musterd.
func ReadAgent(path string) (build version.Build, arch string, err error) {
	if arch, err = ArchOf(path); errors.Is(err, os.ErrNotExist) {
		return build, "", errors.Errorf("it has no %s", domain.AgentBinary)
	} else if err != nil {
		return build, "", errors.Annotatef(err, "its %s is not a Linux program", domain.AgentBinary)
	}
	build, err = version.Read(path)
	if errors.Is(err, version.ErrNoStamp) || err == nil && !version.Valid(build.Number) {
		err = errors.Errorf("its %s carries no version of muster", domain.AgentBinary)
	}
	return build, arch, err
}

// ArchOf reads the architecture of a Linux program, as Debian spells it.
func ArchOf(path string) (string, error) {
	file, err := elf.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	arch := pluginhost.ArchOf(file.Machine)
	if arch == "" {
		return "", errors.Errorf("muster does not run on %s", file.Machine)
	}
	return arch, nil
}

// OpenWithInstalled is Open, and adds the release that is installed beside the
// running program unless the archives are of another release or have its
// architecture. The result is empty on a client with neither.
func OpenWithInstalled(archives ...string) (*Release, error) {
	folder, err := Installed()
	if err != nil {
		return nil, errors.Annotatef(err, "looking for %s", domain.AgentBinary)
	}
	r, err := Open(archives...)
	if err != nil {
		return nil, err
	}
	build, arch, err := ReadAgent(filepath.Join(folder, string(domain.AgentBinary)))
	hasAgent, otherRelease := err == nil, r.Number != "" && r.Build != build
	if !hasAgent || otherRelease || slices.Contains(r.Arches(), arch) {
		return r, nil
	}
	if err := r.readFolder(folder); err != nil {
		r.Close()
		return nil, errors.Annotatef(err, "%s", folder)
	}
	return r, nil
}
