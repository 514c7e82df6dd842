// Package jujupaths provides the paths under /var/lib/juju that charms and their libraries hard-code.
//
// Each is a symlink into the agent's data folder. That tells muster's from Juju's,
// here and in the script that uninstalls the agent.
package jujupaths

import (
	stderrors "errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
)

// Dir is the data folder of a Juju agent.
type Dir string

// Standard is the one that charms name.
const Standard Dir = "/var/lib/juju"

const toolsDir, agentsDir = "tools", "agents"

// jujud answers charm-helpers, which runs tools/machine-*/jujud to learn Juju's version.
var jujud = fmt.Sprintf(`#!/bin/sh
[ "$*" = version ] && exec echo %s-ubuntu-%s
echo 'ERROR this machine is run by muster; its jujud answers only "jujud version"' >&2
exit 2
`, charm.JujuVersion, runtime.GOARCH)

// Update makes the links for the units that have a folder, and removes muster's others.
// It leaves none on a machine that has no units, or that has a Juju agent.
func (d Dir) Update(files unitfiles.Root) error {
	units, err := files.Units()
	if err != nil {
		return err
	}
	return d.linkTo(files, units)
}

// Remove removes the links into a data folder.
func (d Dir) Remove(files unitfiles.Root) error { return d.linkTo(files, nil) }

func (d Dir) linkTo(files unitfiles.Root, units []domain.UnitName) (err error) {
	present, hasJujuAgent := d.survey(files)
	wanted := map[string]string{}
	if len(units) > 0 && !hasJujuAgent {
		if err := writeJujud(files.JujuTools()); err != nil {
			return err
		}
		wanted[d.path(toolsDir, "machine-muster")] = files.JujuTools()
		for _, name := range units {
			wanted[d.path(agentsDir, name.Tag())] = files.Unit(name).Dir()
		}
	}
	err = d.linkPrograms(files, len(wanted) > 0)
	for _, link := range present {
		if wanted[link] == "" {
			err = stderrors.Join(err, os.Remove(link))
		}
	}
	for link, target := range wanted {
		err = stderrors.Join(err, makeLink(link, target))
	}
	if len(present) > 0 && len(wanted) == 0 && !hasJujuAgent {
		for _, folder := range []string{d.path(toolsDir), d.path(agentsDir), d.path()} {
			// This fails, as it should, for anything but an empty folder.
			_ = syscall.Rmdir(folder)
		}
	}
	return err
}

func (d Dir) path(names ...string) string { return filepath.Join(string(d), filepath.Join(names...)) }

// survey lists muster's links, and reports whether a Juju machine agent has its files here.
func (d Dir) survey(files unitfiles.Root) (links []string, hasJujuAgent bool) {
	for _, folder := range []string{toolsDir, agentsDir} {
		// A folder that cannot be read cannot be written either, which is then the error.
		entries, _ := os.ReadDir(d.path(folder))
		for _, entry := range entries {
			path := d.path(folder, entry.Name())
			if target, _ := os.Readlink(path); strings.HasPrefix(target, string(files)+"/") {
				links = append(links, path)
			} else if strings.HasPrefix(entry.Name(), "machine-") {
				hasJujuAgent = true
			}
		}
	}
	return links, hasJujuAgent
}

// makeLink leaves alone whatever has the link's name already.
func makeLink(link, target string) error {
	if err := unitfiles.MakeOpenDir(filepath.Dir(link)); err != nil {
		return err
	}
	if err := os.Symlink(target, link); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func writeJujud(folder string) error {
	path := filepath.Join(folder, "jujud")
	if present, _ := os.ReadFile(path); string(present) == jujud {
		return nil
	}
	if err := unitfiles.MakeOpenDir(folder); err != nil {
		return err
	}
	// A process forked now would hold the file open for writing, and Linux runs no such file.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return atomicfile.Write(path, []byte(jujud), 0o755)
}
