package jujupaths

import (
	stderrors "errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster-ha/muster/internal/machine/hooktool/wire"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
)

// programsDir is where charms expect juju-exec: /usr/bin beside /var/lib/juju, and so under the same root for any other Dir.
func (d Dir) programsDir() (dir string, known bool) {
	root, known := strings.CutSuffix(string(d), string(Standard))
	return root + "/usr/bin", known
}

// linkPrograms makes or removes the links to juju-exec. It leaves alone a file of that name that is not muster's.
func (d Dir) linkPrograms(files unitfiles.Root, wanted bool) (err error) {
	dir, known := d.programsDir()
	if !known {
		return nil
	}
	for _, name := range []string{wire.Exec, wire.OldExec} {
		link, target := filepath.Join(dir, name), filepath.Join(files.Runner(), wire.Program)
		switch present, _ := os.Readlink(link); {
		case wanted && present != target:
			err = stderrors.Join(err, makeLink(link, target))
		case !wanted && present == target:
			err = stderrors.Join(err, os.Remove(link))
		}
	}
	return err
}
