package pluginhost

import (
	"cmp"
	"debug/elf"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/suggest"
)

const (
	prefix       = "muster-provider-"
	pathVariable = "MUSTER_PLUGIN_PATH"
)

// Find returns the plugin for a cloud type, as Installed would.
func Find(cloudType string) (string, error) {
	installed := Installed()
	if path, ok := installed[cloudType]; ok {
		return path, nil
	}
	return "", errors.Errorf("no plugin for cloud type %q: put an executable %q in %s, or in a folder on %s%s",
		cloudType, prefix+cloudType, strings.Join(searchPath(), " or "), pathVariable, suggest.Hint(cloudType, slices.Sorted(maps.Keys(installed))))
}

// Installed returns each cloud type's plugin: the first muster-provider-<type>
// on MUSTER_PLUGIN_PATH, or else the one beside the running binary. The paths
// are absolute, with symbolic links resolved.
func Installed() map[string]string {
	installed := map[string]string{}
	for _, dir := range searchPath() {
		// As with PATH, a folder that cannot be read holds nothing.
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			cloudType, ok := strings.CutPrefix(entry.Name(), prefix)
			if !ok || cloudType == "" || installed[cloudType] != "" {
				continue
			}
			if path, ok := executable(filepath.Join(dir, entry.Name())); ok {
				installed[cloudType] = path
			}
		}
	}
	return installed
}

func searchPath() []string {
	var dirs []string
	for _, dir := range filepath.SplitList(os.Getenv(pathVariable)) {
		// An empty entry must not mean the current folder.
		if abs, err := filepath.Abs(dir); dir != "" && err == nil {
			dirs = append(dirs, abs)
		}
	}
	if self, err := os.Executable(); err == nil {
		if resolved, err := filepath.EvalSymlinks(self); err == nil {
			self = resolved
		}
		dirs = append(dirs, filepath.Dir(self))
	}
	return dirs
}

func executable(path string) (resolved string, ok bool) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", false
	}
	info, err := os.Stat(resolved)
	return resolved, err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// CheckRuns refuses a file that is neither a script nor a Linux program for
// the architecture.
func CheckRuns(path, arch string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	var magic [2]byte
	if _, err := io.ReadFull(file, magic[:]); err == nil && string(magic[:]) == "#!" {
		return nil
	}
	program, err := elf.NewFile(file)
	if err != nil {
		return errors.New("the file is not a muster plugin: it is neither a Linux program nor a script")
	}
	if builtFor := ArchOf(program.Machine); builtFor != arch {
		return errors.Errorf("wrong architecture: the file is for %s, and the controller is %s", cmp.Or(builtFor, program.Machine.String()), arch)
	}
	return nil
}

// ArchOf spells an architecture as Debian does, or returns "" for one that
// muster does not run on.
func ArchOf(machine elf.Machine) string {
	return map[elf.Machine]string{
		elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_PPC64: "ppc64el", elf.EM_S390: "s390x", elf.EM_RISCV: "riscv64",
	}[machine]
}
