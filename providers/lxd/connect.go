package lxd

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

// socketScheme begins an endpoint that is the path of a socket.
const socketScheme = "unix://"

// isLocal reports whether a cloud is reached through a socket of this host.
func isLocal(cloud plugins.Cloud) bool {
	return cloud.Endpoint == "" || strings.HasPrefix(cloud.Endpoint, socketScheme)
}

// newClient returns a client for the cloud's endpoint.
func newClient(cloud plugins.Cloud) (*rest.Client, error) {
	if socket, named := strings.CutPrefix(cloud.Endpoint, socketScheme); named {
		return rest.NewLocal(socket), nil
	}
	return rest.NewRemote(cloud)
}

// localEndpoint returns the endpoint of this host's LXD or Incus.
func localEndpoint(ctx context.Context) (string, error) {
	sockets, err := rest.Sockets()
	if err != nil {
		return "", err
	}
	socket := sockets[0]
	if len(sockets) > 1 {
		if socket, err = socketInUse(ctx, sockets); err != nil {
			return "", err
		}
	}
	socket, err = filepath.Abs(socket)
	return socketScheme + socket, err
}

// socketInUse chooses the daemon that has instances of muster's, or else the
// first of all. Installing LXD beside Incus must not make those seem gone. If
// several have some, any guess would take the others' for gone.
func socketInUse(ctx context.Context, sockets []string) (string, error) {
	const advice = "choose one with LXD_DIR or INCUS_DIR"
	var inUse []string
	var unanswered error
	for _, socket := range sockets {
		links, err := rest.Get[[]string](ctx, rest.NewLocal(socket), rest.Path("", "instances").With("all-projects", "true"))
		if slices.ContainsFunc(links, func(link string) bool { return strings.HasPrefix(rest.ParseLink(link).Name, namePrefix) }) {
			inUse = append(inUse, socket)
		}
		if plugins.KindOf(err) == plugins.Transient {
			unanswered = fmt.Errorf("this host has several LXD or Incus sockets, and %s does not answer; %s: %w", socket, advice, err)
		}
	}
	switch {
	case len(inUse) > 1:
		return "", plugins.Errorf(plugins.Invalid, "muster has instances behind both %s; %s", strings.Join(inUse, " and "), advice)
	case len(inUse) == 1:
		return inUse[0], nil
	case unanswered != nil:
		return "", unanswered
	}
	return sockets[0], nil
}
