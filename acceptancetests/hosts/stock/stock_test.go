//go:build hosts

package stock_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/hosts"
	"github.com/muster-ha/muster/acceptancetests/maassim"
)

// standInSnap plays snap, which Debian's image lacks. Its store is in reach
// only through the proxy on port 9, and its LXD is the image's own.
const standInSnap = `#!/bin/sh
echo "$*" >>/root/snap.log
[ "$1" = install ] || exit 0
grep -qs 127.0.0.1:9 /etc/default/muster-snap-proxy || { echo "error: unable to contact snap store"; exit 1; }
rm /usr/sbin/lxd
mv /root/lxd /usr/bin/lxd
systemctl start lxd.socket
`

// hideLXD leaves a host as Ubuntu 24.04 comes: with a stub, and no LXD.
const hideLXD = `systemctl stop lxd.socket lxd.service
rm -f /var/lib/lxd/unix.socket
mv /usr/bin/lxd /root/lxd
printf '#!/bin/sh\nexit 1\n' >/usr/sbin/lxd
chmod +x /usr/sbin/lxd`

// siteRoute is an operator's own addition to what MAAS set up.
const siteRoute = `umask 077
echo "network: {version: 2, ethernets: {eth1: {routes: [{to: 10.99.0.0/24, via: $1, metric: 7}]}}}" >/etc/netplan/60-site.yaml
umask 022
netplan apply`

// networkState is what a bridge must keep, and an undo restore, but for the device's name.
const networkState = `ip -4 -o address show dev "$1" | awk '{ print $4 }'; ip -4 route show dev "$1"; cat "/sys/class/net/$1/address"`

// maasSettings give a node what MAAS does beside the user data: the operator's
// SSH key, and vendor data that sets snap's proxies.
func maasSettings(t *testing.T, operator hosts.Key) []string {
	vendor, err := json.Marshal(map[string]any{
		"bootcmd": [][]string{
			{"sh", "-c", `printf %s "$0" >/usr/local/bin/snap; chmod +x /usr/local/bin/snap`, standInSnap},
			{"sh", "-c", "[ ! -e /root/cut.nft ] || nft -f /root/cut.nft"},
		},
		"snap": map[string][]string{"commands": {"snap set system proxy.https=http://127.0.0.1:8"}},
		// Debian's cloud-init runs this module only if told to.
		"unverified_modules": []string{"snap"},
	})
	must(t, err)
	return append(hosts.NestingConfig(), "cloud-init.vendor-data=#cloud-config\n"+string(vendor), fmt.Sprintf("user.meta-data=public-keys: [%q]", operator.Public))
}

func awaitContainer(t *testing.T, c hosts.Cluster, id, message string) harness.Machine {
	t.Helper()
	host, _, _ := strings.Cut(id, "/")
	return c.AwaitMachine(t, host, fmt.Sprintf("to have %s say %q", id, message), func(m harness.Machine) bool {
		return strings.Contains(m.Containers[id].Instance.Message, message)
	}).Containers[id]
}

// awaitState waits, since networkd is still at work when netplan returns.
func awaitState(t *testing.T, c hosts.Container, device, want string) {
	t.Helper()
	hosts.Eventually(t, device+" of "+c.Name+" to have\n"+want, func() error {
		got, err := c.Try(t, networkState, device)
		if err == nil && got != want {
			err = fmt.Errorf("it has\n%s", got)
		}
		return err
	})
}

// The other steps run during the two minutes that an undo takes.
func TestStockNodesBecomeContainerHosts(t *testing.T) {
	bridges := map[string]hosts.Network{"admin": hosts.AddBridge(t, hosts.IPv4Only), "db": hosts.AddBridge(t, hosts.IPv4Only)}
	inventory := maassim.Inventory{Spaces: map[string]netip.Prefix{"admin": bridges["admin"].IPv4.Masked(), "db": bridges["db"].IPv4.Masked()}}
	for _, name := range []string{"stock-controller", "stock-cut", "stock-host", "stock-legacy"} {
		inventory.Nodes = append(inventory.Nodes, maassim.Node{Name: name, Cores: 1, Mem: 1024, Spaces: []string{"admin", "db"}})
	}
	operator := hosts.NewKey(t)
	sim, err := maassim.Start(context.WithoutCancel(t.Context()), maassim.Config{
		Inventory: inventory, Dir: t.TempDir(), Booter: hosts.NodeBooter(t, bridges, maasSettings(t, operator)...),
		Listen: netip.AddrPortFrom(bridges["admin"].IPv4.Addr(), 0).String(),
	})
	must(t, err)
	t.Cleanup(func() { must(t, sim.Close()) })
	sandbox := hosts.NewSandbox(t)
	sandbox.MustRun(t, "add-cloud", "maas", sim.CloudsFile())
	sandbox.MustRun(t, "add-credential", "maas", "-f", sim.CredentialsFile())
	c := hosts.Bootstrap(t, sandbox, "maas", "--to", "stock-controller", "--config", "juju-mgmt-space=admin",
		"--model-default", "lxd-image-server=none", "--model-default", "snap-https-proxy=http://127.0.0.1:7")
	cut, host := hosts.Container{Name: "stock-cut"}, hosts.Container{Name: "stock-host"}

	c.MustRun(t, "add-machine", cut.Name)
	c.AwaitStarted(t, "1")
	const files = "cat /etc/netplan/*"
	cutFiles, cutState := cut.Exec(t, files), cut.Exec(t, networkState, "eth0")
	cut.Exec(t, `echo 'table inet cut { chain in { type filter hook input priority 0; iifname "br-eth0" drop; }; }' >/root/cut.nft; nft -f /root/cut.nft`)
	asked := time.Now()
	c.MustRun(t, "add-machine", "lxd:1", "--constraints", "spaces=admin")
	c.MustRun(t, "add-machine", host.Name)
	must(t, sim.Operator.Deploy("stock-legacy", maassim.Tenant{User: maassim.DefaultUser, AgentName: "juju", UserData: "#cloud-config\n{}\n"}))

	step(t, "a bridge cuts a node off, which then loses its agent and its power", func(t *testing.T) {
		eventuallyRuns(t, cut, "grep -q watching /var/lib/muster/bridges/pending.json")
		cut.Exec(t, "systemctl disable musterd; systemctl kill --signal KILL musterd; systemctl stop musterd")
		cut.Stop(t)
		cut.Start(t)
		awaitState(t, cut, "br-eth0", cutState)
	})
	step(t, "the first boot keeps MAAS's keys, and not its snap proxy", func(t *testing.T) {
		c.AwaitStarted(t, "2")
		mentions(t, host.Exec(t, "cat /home/"+hosts.User+"/.ssh/authorized_keys"), operator.Public)
		equal(t, host.Exec(t, "grep proxy /root/snap.log"), "unset system proxy.https\nunset system proxy.https")
		mentions(t, c.Container(t, "0").Exec(t, "ps -e -o comm,args | tr -s ' '"), "muster-provider muster-provider-maas")
	})
	step(t, "the agent updates an older service", func(t *testing.T) {
		const current = `[ "$(systemctl show -p Type musterd)" = Type=exec ] && grep -q musterd /etc/needrestart/conf.d/muster.conf`
		host.Exec(t, current)
		host.Exec(t, "sed -i /^Type=/d /etc/systemd/system/musterd.service; rm -r /etc/needrestart; systemctl daemon-reload; systemctl restart musterd")
		eventuallyRuns(t, host, current)
	})
	host.Exec(t, siteRoute, bridges["db"].IPv4.Addr().String())
	var hostState string
	hosts.Eventually(t, "the site's route", func() error {
		if hostState = host.Exec(t, networkState, "eth1"); !strings.Contains(hostState, "10.99.0.0/24") || !strings.HasPrefix(hostState, "10.77.") {
			return fmt.Errorf("eth1 has %s", hostState)
		}
		return nil
	})
	step(t, "LXD is installed once the store is in reach, and gets the model's proxy", func(t *testing.T) {
		host.Exec(t, hideLXD+"\n: >/etc/apt/sources.list")
		c.MustRun(t, "add-machine", "lxd:2", "--constraints", "spaces=db")
		stuck := awaitContainer(t, c, "2/lxd/0", "cannot install it").Instance.Message
		mentions(t, stuck, "from the snap store: error: unable to contact snap store")
		mentions(t, stuck, "from the package archive:")
		c.MustRun(t, "model-config", "snap-https-proxy=http://127.0.0.1:9", "juju-https-proxy=http://127.0.0.1:9", "lxd-snap-channel=5.0/stable")
		awaitContainer(t, c, "2/lxd/0", "lxc image import")
		equal(t, host.Exec(t, "tail -n 1 /root/snap.log"), "install lxd --channel=5.0/stable")
		equal(t, host.Exec(t, "lxc config get core.proxy_https"), "http://127.0.0.1:9")
	})
	step(t, "a container joins a new bridge, and reaches the controller by NAT", func(t *testing.T) {
		awaitState(t, host, "br-eth1", hostState)
		host.ImportImage(t)
		c.MustRun(t, "retry-provisioning", "2/lxd/0")
		inSpace := func(address string) bool { return bridges["db"].IPv4.Contains(netip.MustParseAddr(address)) }
		c.AwaitMachine(t, "2", "to have a container started in db", func(m harness.Machine) bool {
			container := m.Containers["2/lxd/0"]
			return container.Agent.Current == "started" && slices.ContainsFunc(container.Addresses, inSpace)
		})
		awaitContainer(t, c, "2/lxd/0", "also behind NAT")
		controller := c.Container(t, "0").Address(t, "eth0").String()
		mentions(t, host.Exec(t, `lxc exec "$(lxc list -cn -fcsv)" -- ip route get "$1"`, controller), "dev eth1")
	})
	step(t, "an adopted or manual host is never bridged", func(t *testing.T) {
		own := hosts.Container{Name: "stock-legacy"}
		own.WaitBooted(t)
		address := own.Address(t, "eth0").String()
		must(t, os.MkdirAll(filepath.Join(sandbox.Home, ".ssh"), 0o700))
		for name, content := range map[string]string{"known_hosts": address + " " + own.HostKey(t) + "\n", "id_ed25519": operator.Private} {
			must(t, os.WriteFile(filepath.Join(sandbox.Home, ".ssh", name), []byte(content), 0o600))
		}
		before := own.Exec(t, files)
		for i, add := range [][]string{{"adopt-machine", own.Name, "--user", hosts.User}, {"add-machine", "ssh:" + hosts.User + "@" + address, "--wait"}} {
			id := fmt.Sprint(3 + i)
			c.MustRun(t, add...)
			c.MustRun(t, "add-machine", "lxd:"+id, "--constraints", "spaces=db")
			awaitContainer(t, c, id+"/lxd/0", "lxc image import")
			equal(t, own.Exec(t, files), before)
			c.MustRun(t, "remove-machine", id, "--force", "--no-prompt", "--wait")
			eventuallyRuns(t, own, "[ ! -e /var/lib/muster ]")
		}
	})
	step(t, "the node that was cut off undoes its bridge, until it is asked again", func(t *testing.T) {
		eventuallyRuns(t, cut, "[ ! -e /sys/class/net/br-eth0 ] && ip -4 -o address show dev eth0 | grep -q inet")
		undone := cut.Exec(t, "stat -c %Y /etc/netplan/*")
		if earliest := fmt.Sprint(asked.Add(2 * time.Minute).Unix()); undone < earliest {
			t.Errorf("undone at %s, before %s", undone, earliest)
		}
		equal(t, cut.Exec(t, files), cutFiles)
		awaitState(t, cut, "eth0", cutState)
		cut.Exec(t, "nft delete table inet cut; systemctl enable --now musterd")
		mentions(t, awaitContainer(t, c, "1/lxd/0", "undid putting eth0 into br-eth0").Instance.Message, "retry-provisioning")

		c.MustRun(t, "retry-provisioning", "1/lxd/0")
		awaitContainer(t, c, "1/lxd/0", "lxc image import")
		awaitState(t, cut, "br-eth0", cutState)
	})
}
