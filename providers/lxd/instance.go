package lxd

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

// What muster keeps in an instance's configuration.
const (
	keyCluster    = "user.muster.cluster"
	keyGeneration = "user.muster.generation"
	keyClaim      = "user.muster.claim"
	keyModel      = "user.muster.model"
	keyMachine    = "user.muster.machine"
	keyKeep       = "user.muster.keep"
	// keyNote is said in Instance.Message, and keyFailure is why the first start failed.
	keyNote    = "user.muster.note"
	keyFailure = "user.muster.failure"
	// keySpacePrefix and a device's name give that NIC's space.
	keySpacePrefix = "user.muster.space."

	namePrefix    = "muster-"
	statusRunning = "Running"
	// statusReady is that of a running instance that has said so, as cloud-init may.
	statusReady   = "Ready"
	statusStopped = "Stopped"
)

func nameFor(claim plugins.Claim) string {
	sum := sha256.Sum256([]byte(claim))
	return namePrefix + hex.EncodeToString(sum[:6])
}

// ref locates an instance. Its id includes the project, so that the instance
// stays within reach whatever becomes of the project setting.
type ref struct{ project, name string }

func refOf(inst rest.Instance) ref { return ref{cmp.Or(inst.Project, defaultProject), inst.Name} }

func parseID(id plugins.InstanceID) ref {
	name, project, _ := strings.Cut(string(id), ".")
	return ref{cmp.Or(project, defaultProject), name}
}

func (r ref) id() plugins.InstanceID {
	if r.project == defaultProject {
		return plugins.InstanceID(r.name)
	}
	return plugins.InstanceID(r.name + "." + r.project)
}

func (r ref) path(elements ...string) rest.Resource {
	return rest.Path(r.project, append([]string{"instances", r.name}, elements...)...)
}

func markConfig(mark plugins.Mark) rest.Config {
	return rest.Config{
		keyCluster:    string(mark.Cluster),
		keyGeneration: strconv.FormatUint(mark.Generation, 10),
		keyClaim:      string(mark.Claim),
		keyModel:      mark.Model,
		keyMachine:    mark.Machine,
		keyKeep:       strconv.FormatBool(mark.Keep),
	}
}

// markOf returns an instance's mark, which is zero if it has none, and whether
// it could be read. Someone's copy of an instance has the keys but another
// name, and is not muster's.
func markOf(inst rest.Instance) (mark plugins.Mark, readable bool) {
	if len(inst.Config) == 0 {
		// This is how LXD lists the instances of a member that is offline.
		return plugins.Mark{}, false
	}
	claim := plugins.Claim(inst.Config[keyClaim])
	if inst.Name != nameFor(claim) {
		return plugins.Mark{}, true
	}
	generation, err := strconv.ParseUint(inst.Config[keyGeneration], 10, 64)
	if err != nil {
		return plugins.Mark{}, false
	}
	return plugins.Mark{
		Cluster:    plugins.ClusterID(inst.Config[keyCluster]),
		Generation: generation,
		Claim:      claim,
		Model:      inst.Config[keyModel],
		Machine:    inst.Config[keyMachine],
		Keep:       inst.Config[keyKeep] == "true",
	}, true
}

func isRunning(inst rest.Instance) bool {
	return inst.Status == statusRunning || inst.Status == statusReady
}

func everStarted(inst rest.Instance) bool {
	return inst.Status != statusStopped || inst.LastUsed.Unix() > 0 || inst.Config[keyFailure] != ""
}

// describe translates an instance of the named server.
func describe(inst rest.Instance, server string) plugins.Instance {
	described := plugins.Instance{ID: refOf(inst).id(), Name: inst.Name, Message: inst.Config[keyNote]}
	var readable bool
	if described.Mark, readable = markOf(inst); !readable {
		described.State, described.Message = plugins.StateUnknown, "LXD cannot show the instance's mark; its cluster member may be offline"
		return described
	}
	described.Hardware = hardwareOf(inst, server)
	described.Interfaces = interfacesOf(inst)
	addressed := slices.ContainsFunc(described.Interfaces, func(nic plugins.Interface) bool { return len(nic.Addresses) > 0 })
	switch {
	case isRunning(inst) && addressed:
		described.State = plugins.StateRunning
		if where := unaddressedSpaces(described.Interfaces); where != "" {
			described.Message = strings.TrimSuffix("no address from DHCP"+where+"; "+described.Message, "; ")
		}
	case isRunning(inst):
		described.State, described.Message = plugins.StateBooting, "waiting for an address from DHCP"+unaddressedSpaces(described.Interfaces)
	case inst.Status != statusStopped:
		described.State, described.Message = plugins.StateUnknown, "LXD says "+inst.Status
	case inst.Config[keyFailure] != "":
		described.State, described.Message = plugins.StateFailed, inst.Config[keyFailure]
	case everStarted(inst):
		described.State = plugins.StateStopped
	default:
		described.State = plugins.StateHeld
	}
	return described
}

// unaddressedSpaces names the spaces of the NICs that have no address, as in " in space db".
func unaddressedSpaces(nics []plugins.Interface) string {
	var spaces []string
	for _, nic := range nics {
		if nic.Space != "" && len(nic.Addresses) == 0 {
			spaces = append(spaces, nic.Space)
		}
	}
	if len(spaces) == 0 {
		return ""
	}
	return " in space " + strings.Join(spaces, ", ")
}

func hardwareOf(inst rest.Instance, server string) plugins.Hardware {
	hardware := plugins.Hardware{Arch: providerutil.DebianArch(inst.Architecture), Zone: inst.Location, MemMiB: parseMiB(inst.AllConfig["limits.memory"])}
	if inst.Location == "" || inst.Location == "none" {
		hardware.Zone = server
	}
	// A set of pinned cores, such as 0-3, counts as not known.
	hardware.Cores, _ = strconv.ParseUint(inst.AllConfig["limits.cpu"], 10, 64)
	_, root := rootDisk(inst.AllDevices)
	hardware.RootDiskMiB = parseMiB(root["size"])
	return hardware
}

// interfacesOf goes by devices and not by what runs inside, where Docker or a
// nested LXD may have made bridges.
func interfacesOf(inst rest.Instance) []plugins.Interface {
	var nics []plugins.Interface
	for _, name := range nicNames(inst.AllDevices) {
		device := inst.AllDevices[name]
		nic := plugins.Interface{
			Name:  cmp.Or(device["name"], inst.Config["volatile."+name+".name"], name),
			MAC:   cmp.Or(device["hwaddr"], inst.Config["volatile."+name+".hwaddr"]),
			Space: inst.Config[keySpacePrefix+name],
		}
		for _, link := range inst.State.Network {
			if nic.MAC != "" && strings.EqualFold(link.MAC, nic.MAC) {
				for _, prefix := range globalAddresses(link) {
					nic.Addresses = append(nic.Addresses, prefix.Addr())
				}
			}
		}
		slices.SortFunc(nic.Addresses, netip.Addr.Compare)
		nics = append(nics, nic)
	}
	return nics
}

func globalAddresses(link rest.Link) []netip.Prefix {
	var addresses []netip.Prefix
	for _, address := range link.Addresses {
		if prefix, err := netip.ParsePrefix(address.Address + "/" + address.PrefixLength); err == nil && address.Scope == "global" {
			addresses = append(addresses, prefix)
		}
	}
	return addresses
}

func nicNames(devices rest.Devices) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(devices)), func(name string) bool { return devices[name]["type"] != "nic" })
}

func rootDisk(devices rest.Devices) (string, rest.Config) {
	for name, device := range devices {
		if device["type"] == "disk" && device["path"] == "/" {
			return name, device
		}
	}
	return "root", nil
}

// parseMiB reads a size as LXD writes it, and gives 0 for any other text.
func parseMiB(size string) uint64 {
	units := map[string]uint64{"": 1, "B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}
	unit := strings.TrimLeft(size, "0123456789")
	count, _ := strconv.ParseUint(strings.TrimSuffix(size, unit), 10, 64)
	return count * units[unit] >> 20
}
