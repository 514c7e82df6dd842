package lxd

import (
	"context"
	"fmt"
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

// newClient returns a client for the cloud's endpoint, or for this host's LXD
// or Incus if it has none.
func newClient(ctx context.Context, cloud plugins.Cloud) (*rest.Client, error) {
	if !isLocal(cloud) {
		return rest.NewRemote(cloud)
	}
	if socket, named := strings.CutPrefix(cloud.Endpoint, socketScheme); named {
		return rest.NewLocal(socket), nil
	}
	sockets, err := rest.Sockets()
	if err != nil {
		return nil, err
	}
	if len(sockets) == 1 {
		return rest.NewLocal(sockets[0]), nil
	}
	return socketInUse(ctx, sockets)
}

// socketInUse chooses the daemon that has instances of muster's, or else the
// first of all. Installing LXD beside Incus must not make those seem gone. If
// several have some, any guess would take the others' for gone.
func socketInUse(ctx context.Context, sockets []string) (*rest.Client, error) {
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
		return nil, plugins.Errorf(plugins.Invalid, "muster has instances behind both %s; %s", strings.Join(inUse, " and "), advice)
	case len(inUse) == 1:
		return rest.NewLocal(inUse[0]), nil
	case unanswered != nil:
		return nil, unanswered
	}
	return rest.NewLocal(sockets[0]), nil
}
