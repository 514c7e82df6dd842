package unitfiles

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/juju/errors"
)

// ErrMounted means that a folder was not deleted, since that would empty another filesystem.
const ErrMounted = errors.ConstError("a filesystem is mounted there")

var unescapeMount = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// refuseMounts returns ErrMounted if a filesystem is mounted at or below a path. A symlink has none below it.
func refuseMounts(path string) error {
	parent, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return unlessMissing(err)
	}
	table, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(table)) {
		_, rest, _ := strings.Cut(line, " ")
		point, _, _ := strings.Cut(rest, " ")
		if point = unescapeMount.Replace(point); within(point, filepath.Join(parent, filepath.Base(path))) {
			return errors.Annotate(ErrMounted, point)
		}
	}
	return nil
}

// removeAll is os.RemoveAll, unless that would reach into another filesystem.
func removeAll(path string) error {
	if err := refuseMounts(path); err != nil {
		return err
	}
	return os.RemoveAll(path)
}
