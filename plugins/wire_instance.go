package plugins

import (
	"net/netip"
	"strings"

	"github.com/muster-ha/muster/plugins/internal/wire"
)

// validUTF8 makes text that a cloud wrote fit a protobuf string. One stray byte
// would otherwise fail the whole reply.
func validUTF8(text string) string {
	return strings.ToValidUTF8(text, "\uFFFD")
}

func encodeMark(m Mark) *wire.Mark {
	return &wire.Mark{
		Cluster:    string(m.Cluster),
		Generation: m.Generation,
		Claim:      string(m.Claim),
		Model:      m.Model,
		Machine:    m.Machine,
		Keep:       m.Keep,
		Unused:     m.Unused,
		Tenure:     string(m.Tenure),
	}
}

func decodeMark(m *wire.Mark) Mark {
	return Mark{
		Cluster:    ClusterID(m.GetCluster()),
		Generation: m.GetGeneration(),
		Claim:      Claim(m.GetClaim()),
		Model:      m.GetModel(),
		Machine:    m.GetMachine(),
		Keep:       m.GetKeep(),
		Unused:     m.GetUnused(),
		Tenure:     Tenure(m.GetTenure()),
	}
}

func encodeInstance(i Instance) *wire.Instance {
	return &wire.Instance{
		Id:         string(i.ID),
		Name:       validUTF8(i.Name),
		State:      string(i.State),
		Message:    validUTF8(i.Message),
		Mark:       encodeMark(i.Mark),
		Hardware:   encodeHardware(i.Hardware),
		Interfaces: each(i.Interfaces, encodeInterface),
	}
}

func decodeInstance(i *wire.Instance) Instance {
	return Instance{
		ID:         InstanceID(i.GetId()),
		Name:       i.GetName(),
		State:      decodeState(i.GetState()),
		Message:    i.GetMessage(),
		Mark:       decodeMark(i.GetMark()),
		Hardware:   decodeHardware(i.GetHardware()),
		Interfaces: each(i.GetInterfaces(), decodeInterface),
	}
}

func encodeAdoptee(a Adoptee) *wire.Adoptee {
	return &wire.Adoptee{Instance: encodeInstance(a.Instance), Aliases: each(a.Aliases, validUTF8), Obstacle: validUTF8(a.Obstacle)}
}

func decodeAdoptee(a *wire.Adoptee) Adoptee {
	return Adoptee{Instance: decodeInstance(a.GetInstance()), Aliases: a.GetAliases(), Obstacle: a.GetObstacle()}
}

func decodeState(name string) State {
	switch state := State(name); state {
	case StateHeld, StateBooting, StateRunning, StateStopped, StateFailed, StateReleasing:
		return state
	default:
		return StateUnknown
	}
}

func encodeHardware(h Hardware) *wire.Hardware {
	return &wire.Hardware{
		Arch:        h.Arch,
		Cores:       h.Cores,
		MemMib:      h.MemMiB,
		RootDiskMib: h.RootDiskMiB,
		Tags:        h.Tags,
		Zone:        h.Zone,
	}
}

func decodeHardware(h *wire.Hardware) Hardware {
	return Hardware{
		Arch:        h.GetArch(),
		Cores:       h.GetCores(),
		MemMiB:      h.GetMemMib(),
		RootDiskMiB: h.GetRootDiskMib(),
		Tags:        h.GetTags(),
		Zone:        h.GetZone(),
	}
}

func encodeInterface(i Interface) *wire.Interface {
	return &wire.Interface{Name: i.Name, Mac: i.MAC, Space: i.Space, Addresses: each(i.Addresses, netip.Addr.String)}
}

func decodeInterface(i *wire.Interface) Interface {
	decoded := Interface{Name: i.GetName(), MAC: i.GetMac(), Space: i.GetSpace()}
	for _, text := range i.GetAddresses() {
		// The zero Addr does not parse, and means no address.
		if address, err := netip.ParseAddr(text); err == nil {
			decoded.Addresses = append(decoded.Addresses, address)
		}
	}
	return decoded
}
