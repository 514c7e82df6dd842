//go:build hosts

package hosts_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/hosts"
	"github.com/muster-ha/muster/plugins"
)

const emptyUserData = "#cloud-config\n{}\n"

func localLXD(t *testing.T) plugin {
	t.Helper()
	return configured(t, "lxd", plugins.Cloud{Name: "localhost"})
}

func lxdSpec(project string) plugins.Spec {
	return plugins.Spec{Arches: []string{"amd64", "arm64"}, Settings: map[string]string{"project": project, "lxd-image-server": "none"}}
}

func TestLXDGivesWhatWasAskedFor(t *testing.T) {
	t.Parallel()
	dual, six := hosts.AddBridge(t, hosts.DualStack), hosts.AddBridge(t, hosts.IPv6Only)
	p := localLXD(t)
	spec := lxdSpec("default")
	spec.Base = plugins.Base{OS: "debian", Channel: "12"}
	spec.Constraints = plugins.Constraints{Cores: 1, MemMiB: 512, RootDiskMiB: 4096, RootDiskSource: "default"}
	spec.Constraints.Spaces = plugins.Filter{Include: []string{dual.Name, six.Name}, Exclude: []string{hosts.Bridge}}
	inst := p.acquire(spec)
	equal(t, fmt.Sprint(inst.Hardware.Cores, inst.Hardware.MemMiB, inst.Hardware.RootDiskMiB), "1 512 4096")
	equal(t, hosts.LXC(t, "config", "get", inst.Name, "limits.memory"), "512MiB")

	p.start(inst, "#cloud-config\nruncmd: [ 'echo booted >/root/proof' ]\n")
	c := hosts.Container{Name: inst.Name}
	c.WaitBooted(t)
	equal(t, c.Exec(t, "cat /root/proof; nproc"), "booted\n1")

	c.Exec(t, "ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0")
	var got []string
	for _, nic := range p.await(inst, plugins.StateRunning, 3).Interfaces {
		for _, address := range nic.Addresses {
			subnet := slices.IndexFunc([]netip.Prefix{dual.IPv4, dual.IPv6, six.IPv6}, func(p netip.Prefix) bool { return p.Contains(address) })
			got = append(got, fmt.Sprint(nic.Name, " ", nic.Space, " ", subnet))
		}
	}
	equal(t, strings.Join(got, ", "), fmt.Sprintf("eth0 %s 0, eth0 %[1]s 1, eth1 %s 2", dual.Name, six.Name))

	c.Stop(t)
	p.start(inst, emptyUserData)
	p.await(inst, plugins.StateStopped, 0)
}

func TestLXDInstallsTheAgentOnce(t *testing.T) {
	t.Parallel()
	p := localLXD(t)
	inst := p.acquire(lxdSpec("default"))
	req := plugins.InstallRequest{Instance: inst.ID, Mark: inst.Mark}
	failsWith(t, p.Install(p.ctx, req), plugins.Transient, "not running")
	p.start(inst, emptyUserData)
	c := hosts.Container{Name: inst.Name}
	c.WaitBooted(t)

	req.Files = []plugins.File{{Name: plugins.InstallScript, Mode: 0o700, Content: []byte("echo the disk is full; exit 3")}}
	failsWith(t, p.Install(p.ctx, req), plugins.Invalid, "exit status 3: the disk is full")
	req.Files = agentFiles(t)
	must(t, p.Install(p.ctx, req))
	must(t, p.Install(p.ctx, req))
	checkAgentInstalledOnce(t, c)
}

func TestLXDKeepsTrackWhenTheProjectChanges(t *testing.T) {
	hosts.LXC(t, "project", "create", "team", "-c", "features.images=false", "-c", "features.profiles=false")
	t.Cleanup(func() { hosts.LXC(t, "project", "delete", "team") })
	p := localLXD(t)
	inst := p.acquire(lxdSpec("team"))
	equal(t, hosts.LXC(t, "list", "--project=team", "-cn", "-fcsv"), inst.Name)

	again, err := p.tryAcquire(inst.Mark, lxdSpec("default"))
	must(t, err)
	equal(t, again.ID, inst.ID)
	p.start(inst, emptyUserData)
	p.await(inst, plugins.StateRunning, 1)
	p.release(inst)
	equal(t, hosts.LXC(t, "list", "--all-projects", "-cn", "-fcsv", inst.Name), "")
}

func TestLXDLeavesACopyAlone(t *testing.T) {
	p := localLXD(t)
	inst := p.acquire(lxdSpec("default"))
	hosts.LXC(t, "copy", inst.Name, "muster-backup")
	t.Cleanup(func() { hosts.LXC(t, "delete", "muster-backup") })
	listed, err := p.List(p.ctx, inst.Mark.Cluster)
	must(t, err)
	equal(t, len(listed), 1)
	p.release(plugins.Instance{ID: "muster-backup", Mark: inst.Mark})
	equal(t, hosts.LXC(t, "list", "-cn", "-fcsv", "muster-backup"), "muster-backup")
}

func TestLXDReportsAFailedStartAndDoesNotRepeatIt(t *testing.T) {
	t.Parallel()
	p := localLXD(t)
	inst := p.acquire(lxdSpec("default"))
	missing := t.TempDir()
	hosts.LXC(t, "config", "device", "add", inst.Name, "data", "disk", "source="+missing, "path=/mnt")
	must(t, os.Remove(missing))
	p.start(inst, emptyUserData)
	hosts.LXC(t, "config", "device", "remove", inst.Name, "data")
	p.start(inst, emptyUserData)
	if failed := p.await(inst, plugins.StateFailed, 0); !strings.HasPrefix(failed.Message, "LXD: ") {
		t.Errorf("the failure is explained as %q", failed.Message)
	}
}

func TestLXDRefusesWhatItCannotMake(t *testing.T) {
	p := localLXD(t)
	for cause, change := range map[string]func(*plugins.Spec){
		`no project "absent"`:  func(s *plugins.Spec) { s.Settings["project"] = "absent" },
		"muster/ubuntu@22.04/": func(s *plugins.Spec) { s.Base = plugins.Base{OS: "ubuntu", Channel: "22.04"} },
		`space "absent"`:       func(s *plugins.Spec) { s.Constraints.Spaces.Include = []string{"absent"} },
		`pool "absent"`:        func(s *plugins.Spec) { s.Constraints.RootDiskSource = "absent" },
		`virt-type "kvm"`:      func(s *plugins.Spec) { s.Constraints.VirtType = "kvm" },
		"downloading one failed": func(s *plugins.Spec) {
			s.Base, s.Settings["lxd-image-server"] = plugins.Base{OS: "ubuntu", Channel: "22.04"}, emptyImageServer(t)
		},
	} {
		spec, mark := lxdSpec("default"), newMark()
		change(&spec)
		_, err := p.tryAcquire(mark, spec)
		failsWith(t, err, plugins.Invalid, cause)
		left, err := p.Lookup(p.ctx, plugins.LookupRequest{Claim: mark.Claim})
		must(t, err)
		equal(t, len(left), 0)
	}
}

func emptyImageServer(t *testing.T) string {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return server.URL
}

func (p plugin) delegate(cluster plugins.ClusterID) plugins.Cloud {
	p.t.Helper()
	p.t.Cleanup(func() { must(p.t, p.Revoke(p.ctx, cluster)) })
	cloud, err := p.Delegate(p.ctx, cluster)
	must(p.t, err)
	return cloud
}

func TestLXDOpensToControllersUntilTheLastIsRevoked(t *testing.T) {
	before := hosts.LXC(t, "config", "show")
	p := localLXD(t)
	cloud := p.delegate("one")
	equal(t, cloud.Endpoint, "https://"+hosts.BridgeAddress+":8443")

	controller := hosts.Launch(t, hosts.Options{})
	attributes := cloud.Credential.Attributes
	answer := controller.Exec(t, `printf '%s' "$1" >/root/client.pem; curl -sSk --cert /root/client.pem "$2/1.0"`,
		attributes["client-cert"]+attributes["client-key"], cloud.Endpoint)
	if !strings.Contains(answer, `"auth":"trusted"`) {
		t.Errorf("a container was answered %s", answer)
	}
	attributes["server-cert"] = attributes["client-cert"]
	_, err := launchPlugin(t, hosts.Binary(t, "muster-provider-lxd")).Configure(p.ctx, cloud)
	failsWith(t, err, plugins.Invalid, "not the credential's server-cert")

	must(t, p.Revoke(p.ctx, "one"))
	equal(t, hosts.LXC(t, "config", "trust", "list", "-fcsv"), "")
	equal(t, hosts.LXC(t, "config", "show"), before)

	// A listener that the operator opened stays.
	hosts.LXC(t, "config", "set", "core.https_address=:9443")
	t.Cleanup(func() { hosts.LXC(t, "config", "unset", "core.https_address") })
	equal(t, p.delegate("two").Endpoint, "https://"+hosts.BridgeAddress+":9443")
	must(t, p.Revoke(p.ctx, "two"))
	equal(t, hosts.LXC(t, "config", "get", "core.https_address"), ":9443")
}

func TestLXDPreparesAContainerHost(t *testing.T) {
	host := hosts.Launch(t, hosts.Options{Nesting: true})
	host.Exec(t, "ip link add br-db up type bridge; ip address add 10.78.0.1/24 dev br-db; lxd waitready")
	host.Exec(t, "systemd-run dnsmasq -k -p0 --bind-interfaces -i br-db --no-ping --dhcp-range=10.78.0.9,10.78.0.9")
	// The plugin runs out here, and finds the inner socket through the container's init.
	pid := hosts.LXC(t, "list", "-cp", "-fcsv", host.Name)
	outer := os.Getenv("LXD_DIR")
	t.Setenv("LXD_DIR", "/proc/"+pid+"/root/var/lib/lxd")
	p := launchPlugin(t, hosts.Binary(t, "muster-provider-lxd"))
	t.Setenv("LXD_DIR", outer)
	_, err := p.Configure(p.ctx, plugins.Cloud{Config: map[string]string{"container-host": "true", "spaces": "db 10.78.0.0/24\nweb 10.77.0.0/24\n"}})
	must(t, err)

	spec := lxdSpec("default")
	spec.Constraints.Spaces.Include = []string{"web", "db"}
	_, err = p.tryAcquire(newMark(), spec)
	failsWith(t, err, plugins.Invalid, "lxc image import")

	host.ImportImage(t)
	inst := p.acquire(spec)
	equal(t, host.Exec(t, `lxc storage list -fcsv | cut -d, -f1,2; lxc config device get "$1" eth0 parent`, inst.Name), "default,dir\nbr-db")
	p.start(inst, "#cloud-config\nbootcmd: [ 'echo nested >/root/proof' ]\n")
	running := p.await(inst, plugins.StateRunning, 2)
	equal(t, running.Message, "behind NAT on lxdbr0: the host has no bridge in space web")
	equal(t, running.Interfaces[0].Space+fmt.Sprint(running.Interfaces[0].Addresses), "db[10.78.0.9]")
	hosts.Eventually(t, "the nested container's user data", func() error {
		_, err := host.Try(t, `lxc exec "$1" -- grep nested /root/proof`, inst.Name)
		return err
	})
}
