// Package listen opens a controller's ports.
package listen

import (
	"context"
	stderrors "errors"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// TCP listens on one address, even if the host does not have it yet: at boot
// the agent may be up before an interface is.
func TCP(ctx context.Context, address netip.AddrPort) (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var optionErr error
		err := socket.Control(func(fd uintptr) {
			optionErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_FREEBIND, 1)
		})
		return stderrors.Join(err, optionErr)
	}}
	return config.Listen(ctx, "tcp", address.String())
}
