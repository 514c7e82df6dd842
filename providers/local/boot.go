package local

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
)

// bootScript is an instance's boot. It holds the instance's lock as descriptor 3
// until it has recorded itself, so that a start happens exactly once whenever the
// plugin is killed, and closes 4 to say so. Its arguments are the delay and then
// the agent's command.
const bootScript = `echo $$ >` + pidFile + ` && : >` + bootedFile + ` || exit
exec 3>&- 4>&-
[ "$1" = 0 ] || sleep "$1"
shift
exec "$@"`

// forking keeps a fork from inheriting a file that is being written: until that
// child had called exec, running the file would fail with ETXTBSY.
var forking sync.RWMutex

// boot puts the files in the instance's folder and launches its agent.
func (i *locked) boot(spec plugins.Spec, files []plugins.File) error {
	if i.record.Releasing {
		return plugins.Errorf(plugins.NotFound, "instance %s is being released", i.dir.id())
	}
	delay, err := bootDelay(spec)
	if err != nil {
		return err
	}
	if err := checkFiles(files); err != nil {
		return err
	}
	for _, file := range files {
		if err := i.dir.put(file); err != nil {
			return err
		}
	}
	return i.launch(delay)
}

// launch runs the agent that is in the instance's folder, after a delay.
func (i *locked) launch(delay time.Duration) error {
	log, err := os.OpenFile(i.dir.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	recorded, recording, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = recorded.Close() }()

	cmd := exec.Command("/bin/sh", "-c", bootScript, "boot", strconv.FormatFloat(delay.Seconds(), 'f', -1, 64),
		i.dir.path(plugins.AgentBinary), "--data-dir", string(i.dir))
	cmd.Dir = string(i.dir)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{i.lock, recording}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	forking.Lock()
	err = cmd.Start()
	_ = recording.Close()
	forking.Unlock()
	if err != nil {
		return fmt.Errorf("booting %s: %w", i.dir.id(), err)
	}
	// Reap the agent if it ends before the plugin does.
	go func() { _ = cmd.Wait() }()

	_, _ = io.Copy(io.Discard, recorded)
	if !i.dir.booted() {
		return fmt.Errorf("instance %s did not boot; see %s", i.dir.id(), log.Name())
	}
	return nil
}

func checkFiles(files []plugins.File) error {
	for _, file := range files {
		if !filepath.IsLocal(file.Name) {
			return plugins.Errorf(plugins.Invalid, "file %q is outside the instance's folder", file.Name)
		}
		if strings.HasPrefix(filepath.Clean(file.Name), ownPrefix) {
			return plugins.Errorf(plugins.Invalid, "file %q has a name that the local cloud keeps for itself", file.Name)
		}
	}
	if !slices.ContainsFunc(files, func(file plugins.File) bool { return file.Name == plugins.AgentBinary }) {
		return plugins.Errorf(plugins.Invalid, "the files do not include %s", plugins.AgentBinary)
	}
	return nil
}

func (f folder) put(file plugins.File) error {
	content, err := providerutil.OpenFile(file)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	path := f.path(file.Name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// An interrupted start may have left a copy, perhaps a read-only one.
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	forking.RLock()
	defer forking.RUnlock()
	target, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = io.Copy(target, content); err == nil {
		err = target.Chmod(cmp.Or(file.Mode.Perm(), 0o600))
	}
	return cmp.Or(err, target.Close())
}
