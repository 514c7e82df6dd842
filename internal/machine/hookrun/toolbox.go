package hookrun

import (
	"bytes"
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/machine/hooktool"
	"github.com/muster-ha/muster/internal/machine/hooktool/wire"
)

// The tools' program travels inside musterd, so that it reaches a machine by
// every route that the agent does, and is always of the same build.
//
//go:embed built
var built embed.FS

func embeddedProgram() ([]byte, error) {
	program, err := built.ReadFile("built/" + wire.Program + "-" + runtime.GOARCH)
	if err != nil {
		return nil, errors.New(`this musterd was built without the hook tools, so it cannot run charms; build it with "make build", and upgrade to that`)
	}
	return program, nil
}

// toolbox is the folder that holds the program, and a folder of links to it.
type toolbox struct{ dir string }

func (t toolbox) program() string  { return filepath.Join(t.dir, wire.Program) }
func (t toolbox) linksDir() string { return filepath.Join(t.dir, "tools") }

// install writes only what is missing or different.
func (t toolbox) install(program []byte) error {
	if strings.ContainsRune(t.dir, os.PathListSeparator) {
		return errors.Errorf("%s cannot be put in a hook's PATH, because it has a colon; use another data folder", t.dir)
	}
	if err := os.MkdirAll(t.linksDir(), 0o755); err != nil {
		return err
	}
	// Another user cannot use the tools, but should be told so by them, and not that there are none.
	for _, dir := range []string{t.dir, t.linksDir()} {
		if err := os.Chmod(dir, 0o755); err != nil {
			return err
		}
	}
	if present, err := os.ReadFile(t.program()); err != nil || !bytes.Equal(present, program) {
		// A process forked now would hold the file open for writing, and Linux runs no such file.
		syscall.ForkLock.RLock()
		err := atomicfile.Write(t.program(), program, 0o755)
		syscall.ForkLock.RUnlock()
		if err != nil {
			return err
		}
	}
	links, err := os.ReadDir(t.linksDir())
	if err != nil {
		return err
	}
	names := append(hooktool.Names(), wire.Exec, wire.OldExec)
	// Charms look for a tool to learn what the agent can do, so another release's must go.
	for _, link := range links {
		if !slices.Contains(names, link.Name()) {
			if err := os.Remove(filepath.Join(t.linksDir(), link.Name())); err != nil {
				return err
			}
		}
	}
	for _, name := range names {
		if err := os.Symlink("../"+wire.Program, filepath.Join(t.linksDir(), name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
