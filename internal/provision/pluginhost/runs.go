package pluginhost

import (
	"cmp"
	"debug/elf"
	"io"
	"os"

	"github.com/juju/errors"
)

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
