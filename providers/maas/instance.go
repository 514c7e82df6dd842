package maas

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

const mebibyte = 1 << 20

// instances describes nodes, in at most two calls however many there are.
func (r *reader) instances(ctx context.Context, nodes []api.Node, claimOf func(api.Node) plugins.Claim) ([]plugins.Instance, error) {
	if err := r.correctZones(ctx, nodes); err != nil {
		return nil, err
	}
	reasons := r.failureReasons(ctx, nodes)
	var instances []plugins.Instance
	for _, node := range nodes {
		claim := claimOf(node)
		state, message := condition(node, claim, reasons[node.ID])
		instances = append(instances, plugins.Instance{
			ID: plugins.InstanceID(node.ID), Name: node.Hostname, State: state, Message: message,
			Mark: readMark(node, claim), Hardware: hardware(node), Interfaces: interfaces(node),
		})
	}
	return instances, nil
}

// instance describes one node, with its mark if that is the claim's.
func (r *reader) instance(ctx context.Context, node api.Node, claim plugins.Claim) (plugins.Instance, error) {
	instances, err := r.instances(ctx, []api.Node{node}, func(api.Node) plugins.Claim { return claim })
	if err != nil {
		return plugins.Instance{}, err
	}
	return instances[0], nil
}

// failureReasons asks the event log why deployments failed, where the node
// itself does not say. The status message is only the newest event of any kind.
func (r *reader) failureReasons(ctx context.Context, nodes []api.Node) map[api.SystemID]string {
	var ids []api.SystemID
	for _, node := range nodes {
		if node.Status == api.FailedDeployment && node.ErrorDescription == "" {
			ids = append(ids, node.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	events, err := r.client.Errors(ctx, ids)
	if err != nil {
		slog.WarnContext(ctx, "cannot read why deployments failed", "error", err)
	}
	reasons := map[api.SystemID]string{}
	for _, event := range slices.Backward(events) {
		if event.Level == "ERROR" || event.Level == "CRITICAL" {
			reasons[event.Node] = cmp.Or(event.Description, event.Type)
		}
	}
	return reasons
}

// condition reads the state of a node that the claim holds.
func condition(node api.Node, claim plugins.Claim, loggedReason string) (plugins.State, string) {
	switch status := node.Status; {
	case status.Leaving():
		return plugins.StateReleasing, releaseMessage(node)
	case status == api.Allocated && started.reached(node, claim):
		return plugins.StateFailed, statusWith(node, "the deployment was aborted")
	case status == api.Allocated:
		return plugins.StateHeld, statusName(node)
	case status == api.Deploying:
		return plugins.StateBooting, statusWith(node, node.StatusMessage)
	case status == api.Deployed && node.PowerState == "off":
		return plugins.StateStopped, statusWith(node, "powered off")
	case status == api.Deployed:
		return plugins.StateRunning, statusName(node)
	case status == api.FailedDeployment, status == api.Broken:
		return plugins.StateFailed, statusWith(node, cmp.Or(node.ErrorDescription, loggedReason, node.StatusMessage))
	default:
		return plugins.StateUnknown, statusName(node)
	}
}

func statusName(node api.Node) string {
	if node.Status == api.Unreadable {
		return "unreadable: " + node.Flaw
	}
	if node.Status.Known() && node.StatusName != "" {
		return api.OneLine(node.StatusName)
	}
	return api.OneLine(fmt.Sprintf("%s (MAAS status %d)", node.StatusName, node.Status))
}

func statusWith(node api.Node, detail string) string {
	if detail = api.OneLine(detail); detail == "" || detail == node.StatusName {
		return statusName(node)
	}
	return statusName(node) + ": " + detail
}

func hardware(node api.Node) plugins.Hardware {
	return plugins.Hardware{
		Arch: debianArch(node.Architecture), Cores: node.Cores, MemMiB: node.MemMiB,
		RootDiskMiB: rootDisk(node).Bytes / mebibyte, Tags: node.Tags, Zone: node.Zone.Name,
	}
}

// debianArch drops the kernel flavour from a name like amd64/generic.
func debianArch(architecture string) string {
	arch, _, _ := strings.Cut(architecture, "/")
	return arch
}

// rootDisk is the device that will hold /, which need not be the one that boots.
func rootDisk(node api.Node) api.Disk {
	for _, disk := range node.Disks {
		holdsRoot := disk.Filesystem.MountPoint == "/"
		for _, partition := range disk.Partitions {
			holdsRoot = holdsRoot || partition.Filesystem.MountPoint == "/"
		}
		if holdsRoot {
			return disk
		}
	}
	return node.BootDisk
}

// interfaces leaves out those that will get no address: MAAS counts them as
// being in a space, but nothing can reach the node through them.
func interfaces(node api.Node) []plugins.Interface {
	var usable []plugins.Interface
	for _, nic := range node.Interfaces {
		var links []api.Link
		for _, link := range nic.Links {
			if link.Mode == api.Auto || link.Mode == api.Static || link.Mode == api.DHCP {
				links = append(links, link)
			}
			if link.Mode == api.DHCP && link.Address == "" {
				links = append(links, nic.Discovered...)
			}
		}
		if !nic.Enabled || len(links) == 0 {
			continue
		}
		device := plugins.Interface{Name: nic.Name, MAC: nic.MAC}
		if nic.VLAN.Space != api.NoSpace {
			device.Space = nic.VLAN.Space
		}
		for _, link := range links {
			if address, err := netip.ParseAddr(link.Address); err == nil && !slices.Contains(device.Addresses, address) {
				device.Addresses = append(device.Addresses, address)
			}
		}
		usable = append(usable, device)
	}
	return usable
}
