package rest

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-ha/muster/plugins"
)

// Sockets returns the sockets of this host's LXD and Incus, LXD's first. It
// fails with Invalid if there is none.
func Sockets() ([]string, error) {
	dirs := slices.DeleteFunc([]string{os.Getenv("LXD_DIR"), os.Getenv("INCUS_DIR")}, func(dir string) bool { return dir == "" })
	if len(dirs) == 0 {
		dirs = []string{"/var/snap/lxd/common/lxd", "/var/lib/lxd", "/run/incus", "/var/lib/incus"}
	}
	var sockets []string
	var seen []fs.FileInfo
	for _, dir := range dirs {
		socket := filepath.Join(dir, "unix.socket")
		// One folder may be a link to another.
		if info, err := os.Stat(socket); !errors.Is(err, fs.ErrNotExist) && !slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			sockets, seen = append(sockets, socket), append(seen, info)
		}
	}
	if len(sockets) == 0 {
		return nil, plugins.Errorf(plugins.Invalid, "LXD is not installed or not running on this host, nor is Incus: no unix.socket in %s", strings.Join(dirs, " or "))
	}
	return sockets, nil
}

// NewLocal returns a client for a socket. It does not connect yet.
func NewLocal(socket string) *Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "unix", socket)
		if errors.Is(err, fs.ErrPermission) {
			return nil, plugins.Errorf(plugins.Unauthorised, "no permission to use %s: join the group lxd, or for Incus incus-admin", socket)
		}
		return conn, err
	}
	transport := &http.Transport{DialContext: dial, IdleConnTimeout: idleTimeout}
	return &Client{http: &http.Client{Transport: transport}, base: "http://lxd", Product: LXD}
}
