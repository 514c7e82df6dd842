package minihost

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

const agentDir = "/var/lib/muster"

var (
	// absolutePath finds whole paths; the first group is what precedes one.
	absolutePath = regexp.MustCompile(`(^|[^\w./])(/[\w./-]+)`)
	plainPath    = regexp.MustCompile(`^[\w./-]+$`)
	// privatePaths move under the node's root. The shells are among them so that
	// a script gets the stand-in even when it names its interpreter in full.
	privatePaths = []string{
		"/etc", "/home/ubuntu", "/opt", "/run", "/usr/local", "/var/lib", "/var/log", "/var/run", "/bin/sh", "/bin/bash",
	}
)

// layout says where a node's files really are.
type layout struct{ data, root string }

func within(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

func private(path string) bool {
	return slices.ContainsFunc(privatePaths, func(dir string) bool { return within(path, dir) })
}

// pasteable reports whether dir needs no quoting, and survives a second rewrite.
func pasteable(dir string) bool { return plainPath.MatchString(dir) && !private(dir) }

// file maps any path on the node to a real one inside the node's folders.
func (l layout) file(path string) string { return l.move(filepath.Clean("/" + path)) }

func (l layout) move(path string) string {
	if within(path, agentDir) {
		return l.data + strings.TrimPrefix(path, agentDir)
	}
	return l.root + path
}

// rewrite maps the private paths in a command, script or unit. It is idempotent.
func (l layout) rewrite(text string) string {
	return absolutePath.ReplaceAllStringFunc(text, func(match string) string {
		if slash := strings.IndexByte(match, '/'); private(match[slash:]) {
			return match[:slash] + l.move(match[slash:])
		}
		return match
	})
}

// writeFile creates a file and its folders.
func writeFile(path string, data []byte, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// A child forked meanwhile would inherit the open file, and running it
	// would then fail with "text file busy".
	if mode&0o111 != 0 {
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	if err := os.WriteFile(path, data, mode); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}
