package login

import (
	stderrors "errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/core/sshkeys"
)

// readHostKeys skips a file that is unreadable or half written. The
// next check will find it, and meanwhile the others are of use.
func readHostKeys(etcDir string) []string {
	etc := os.DirFS(etcDir)
	names, _ := fs.Glob(etc, "ssh/ssh_host_*key.pub")
	var keys []string
	for _, name := range names {
		content, _ := fs.ReadFile(etc, name)
		if key, err := sshkeys.Bare(string(content)); err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// account is a user of the machine.
type account struct {
	uid, gid int
	home     string
}

func findAccount(etcDir, name string) (account, error) {
	path := filepath.Join(etcDir, "passwd")
	content, err := os.ReadFile(path)
	if err != nil {
		return account{}, err
	}
	for line := range strings.Lines(string(content)) {
		// name:password:uid:gid:comment:home:shell
		fields := strings.Split(line, ":")
		if len(fields) != 7 || fields[0] != name {
			continue
		}
		uid, uidErr := strconv.Atoi(fields[2])
		gid, gidErr := strconv.Atoi(fields[3])
		if stderrors.Join(uidErr, gidErr) != nil || !filepath.IsAbs(fields[5]) {
			return account{}, errors.Errorf("%s: the line of user %q is malformed", path, name)
		}
		return account{uid: uid, gid: gid, home: fields[5]}, nil
	}
	return account{}, errors.Errorf("%s has no user %q", path, name)
}
