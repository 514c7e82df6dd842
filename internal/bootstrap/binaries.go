package bootstrap

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster-ha/muster/internal/blobs"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/pluginhost"
)

// LocalType is the type of the cloud whose instances are processes on this host.
const LocalType = "local"

// hostPlugins serve a cluster on any real cloud: one enlists running hosts, and
// the other makes containers.
var hostPlugins = []string{"manual", "lxd"}

// binaries are the programs that a new cluster starts with.
type binaries struct {
	arch  string
	list  []domain.Binary
	paths map[domain.Digest]string
	// plugin is the path of the cloud's own.
	plugin string
}

// findBinaries returns the agent beside the running program, and the plugins
// for a cluster on a type of cloud.
func findBinaries(cloudType string) (binaries, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return binaries{}, fmt.Errorf("looking for %s: %w", domain.AgentBinary, err)
	}
	agent := filepath.Join(filepath.Dir(self), string(domain.AgentBinary))
	arch, err := archOf(agent)
	if err != nil {
		return binaries{}, fmt.Errorf("%s must be a Linux program beside %s: %w", domain.AgentBinary, filepath.Base(self), err)
	}
	found := binaries{arch: arch, paths: map[domain.Digest]string{}}
	if err := found.add(domain.AgentBinary, agent); err != nil {
		return binaries{}, err
	}
	if found.plugin, err = pluginhost.Find(cloudType); err != nil {
		return binaries{}, err
	}
	if err := found.add(domain.PluginBinary(cloudType), found.plugin); err != nil {
		return binaries{}, err
	}
	installed := pluginhost.Installed()
	for _, extra := range hostPlugins {
		if path := installed[extra]; path != "" && extra != cloudType && cloudType != LocalType {
			if err := found.add(domain.PluginBinary(extra), path); err != nil {
				return binaries{}, err
			}
		}
	}
	return found, nil
}

func (b *binaries) add(name domain.BinaryName, path string) error {
	// A plugin may be a script, which has no architecture.
	if arch, err := archOf(path); err == nil && arch != b.arch {
		return fmt.Errorf("%s is for %s, but %s is for %s, and controllers run both", path, arch, domain.AgentBinary, b.arch)
	}
	digest, size, err := blobs.Sum(path)
	if err != nil {
		return err
	}
	b.list = append(b.list, domain.Binary{Name: name, Arch: b.arch, SHA256: digest, Size: size})
	b.paths[digest] = path
	return nil
}

// archOf reads the architecture of a Linux program, as Debian spells it.
func archOf(path string) (string, error) {
	file, err := elf.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	arch, known := map[elf.Machine]string{
		elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_PPC64: "ppc64el", elf.EM_S390: "s390x", elf.EM_RISCV: "riscv64",
	}[file.Machine]
	if !known {
		return "", fmt.Errorf("%s is for an unsupported architecture, %s", path, file.Machine)
	}
	return arch, nil
}
