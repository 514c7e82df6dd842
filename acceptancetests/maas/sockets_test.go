package maas

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/maassim"
)

const (
	apiPort  = 17070
	raftPort = 17071
)

type socket struct {
	local, remote          netip.AddrPort
	established, listening bool
}

type socketTable []socket

// sockets reads the kernel's table of IPv4 TCP sockets.
func sockets(t *testing.T) (table socketTable) {
	t.Helper()
	const established, listening = 0x01, 0x0A
	endpoint := func(word uint32, port uint16) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(binary.NativeEndian.AppendUint32(nil, word))), port)
	}
	_, rows, _ := strings.Cut(read(t, "/proc/net/tcp"), "\n")
	for row := range strings.Lines(rows) {
		var number, local, remote, state uint32
		var localPort, remotePort uint16
		_, err := fmt.Sscanf(row, "%d: %x:%x %x:%x %x", &number, &local, &localPort, &remote, &remotePort, &state)
		must(t, err)
		table = append(table, socket{endpoint(local, localPort), endpoint(remote, remotePort), state == established, state == listening})
	}
	return table
}

func (table socketTable) listensOn(address netip.AddrPort) bool {
	return slices.ContainsFunc(table, func(s socket) bool { return s.listening && s.local == address })
}

func (sim *simulator) isNode(address netip.Addr) bool {
	return slices.ContainsFunc(sim.Nodes(), func(n maassim.NodeState) bool { return slices.Contains(n.Addresses, address) })
}
