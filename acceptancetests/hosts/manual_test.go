//go:build hosts

package hosts_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/acceptancetests/hosts"
	"github.com/muster-ha/muster/plugins"
)

// enrolled is a host that trusts an operator's key and the cluster's.
type enrolled struct {
	hosts.Container
	address, line string
	operator      hosts.Key
}

func enrol(t *testing.T, cluster hosts.Key) enrolled {
	t.Helper()
	h := enrolled{operator: hosts.NewKey(t)}
	h.Container = hosts.Launch(t, hosts.Options{AuthorizedKeys: []string{h.operator.Public, cluster.Public}})
	h.address = h.Address(t, "eth0").String()
	h.line = fmt.Sprintf("%s@%s:22 %s\n", hosts.User, h.address, h.HostKey(t))
	return h
}

func (h enrolled) spec() plugins.Spec {
	return plugins.Spec{Arches: []string{"amd64", "arm64"}, Placement: plugins.Placement{Host: hosts.User + "@" + h.address}}
}

func manualCloud(key hosts.Key, lines, forget string) plugins.Cloud {
	return plugins.Cloud{
		Name:       "manual",
		Config:     map[string]string{"hosts": lines, "forget-key": forget},
		Credential: plugins.Credential{AuthType: "ssh-key", Attributes: map[string]string{"private-key": key.Private}},
	}
}

func TestManualHostIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	key := hosts.NewKey(t)
	h := enrol(t, key)
	const files = `find /etc /home /root /tmp /usr/local /var/lib -name 'systemd-private-*' -prune -o -printf '%p %m %u\n' | sort`
	// sudo leaves a file of its own when it is first used.
	h.Exec(t, `su "$1" -c "sudo -n true"`, hosts.User)
	before := h.Exec(t, files)
	p := configured(t, "manual", manualCloud(key, h.line, "true"))

	failed := p.acquire(h.spec())
	p.start(failed, "", plugins.File{Name: plugins.InstallScript, Mode: 0o700, Content: []byte("echo the disk is full; exit 3")})
	equal(t, p.await(failed, plugins.StateFailed, 1).Message, `install.sh failed: "the disk is full"`)
	p.release(failed)

	inst := p.acquire(h.spec())
	equal(t, fmt.Sprint(inst.ID, " ", inst.Name, " ", inst.Hardware.Cores), "manual:"+h.address+" "+h.address+" "+h.Exec(t, "nproc"))
	p.start(inst, "", agentFiles(t)...)
	p.start(inst, "", agentFiles(t)...)
	p.release(failed)
	checkAgentInstalledOnce(t, h.Container)
	h.Exec(t, "ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0")
	equal(t, fmt.Sprint(p.await(inst, plugins.StateRunning, 1).Interfaces), fmt.Sprintf("[{eth0   [%s]}]", h.address))
	if log := h.Exec(t, "journalctl --sync; journalctl --all -t sudo"); !strings.Contains(log, "COMMAND=") || strings.Contains(log, "s3cret-token") {
		t.Errorf("sudo's log should have the commands and no secret:\n%s", log)
	}

	p.release(inst)
	p.release(inst)
	equal(t, h.Exec(t, "systemctl is-active stand-in || :"), "inactive")
	equal(t, h.Exec(t, "cat /home/debian/.ssh/authorized_keys"), h.operator.Public)
	if diff := cmp.Diff(before, h.Exec(t, files)); diff != "" {
		t.Errorf("the host's files have changed:\n%s", diff)
	}
}

func TestManualRefusesUnfitHosts(t *testing.T) {
	t.Parallel()
	key := hosts.NewKey(t)
	h := enrol(t, key)
	refusal := func(key hosts.Key, line string) error {
		_, err := configured(t, "manual", manualCloud(key, line, "")).tryAcquire(newMark(), h.spec())
		return err
	}
	failsWith(t, refusal(hosts.NewKey(t), h.line), plugins.Unauthorised, "refuses the cluster's SSH key")
	failsWith(t, refusal(key, hosts.User+"@"+h.address+" "+key.Public), plugins.Invalid, "host key")

	h.Exec(t, "mkdir /var/lib/muster")
	failsWith(t, refusal(key, h.line), plugins.Invalid, "already has a muster agent")
	h.Exec(t, "rmdir /var/lib/muster; rm /etc/sudoers.d/*; gpasswd -d debian sudo")
	failsWith(t, refusal(key, h.line), plugins.Invalid, "sudo without a password")

	// Root needs no sudo. Of several claims at once, exactly one gets the host.
	h.Exec(t, `echo "$1" >/root/.ssh/authorized_keys`, key.Public)
	cloud := manualCloud(key, strings.Replace(h.line, hosts.User+"@", "root@", 1), "manual:"+h.address)
	cloud.Endpoint = "root@" + h.address
	p := configured(t, "manual", cloud)
	winners := make(chan plugins.Instance, 4)
	var racers sync.WaitGroup
	for range cap(winners) {
		racers.Go(func() {
			inst, err := p.Acquire(p.ctx, plugins.AcquireRequest{Mark: newMark()})
			if err != nil {
				failsWith(t, err, plugins.Invalid, "already in use")
				return
			}
			winners <- inst
		})
	}
	racers.Wait()
	if len(winners) != 1 {
		t.Fatalf("%d claims got the host", len(winners))
	}
	offer, err := p.Candidates(p.ctx, plugins.Spec{})
	must(t, err)
	if len(offer.Candidates) > 0 || !strings.Contains(offer.Shortfall, "add-machine ssh:user@host") {
		t.Errorf("with the default host taken, the offer is %+v", offer)
	}
	p.release(<-winners)
	equal(t, h.Exec(t, "cat /root/.ssh/authorized_keys"), "")
}

func TestManualHostOutOfReachIsNeitherLostNorReleased(t *testing.T) {
	t.Parallel()
	key := hosts.NewKey(t)
	near, far := enrol(t, key), enrol(t, key)
	p := configured(t, "manual", manualCloud(key, near.line+far.line, "true"))
	nearby, distant := p.acquire(near.spec()), p.acquire(far.spec())

	heal := far.Partition(t)
	equal(t, p.await(distant, plugins.StateUnknown, 0).Mark, plugins.Mark{})
	p.await(nearby, plugins.StateHeld, 1)
	_, err := p.Release(p.ctx, distant.ID, distant.Mark)
	failsWith(t, err, plugins.Transient, "cannot reach")

	heal()
	far.Restart(t)
	equal(t, p.await(distant, plugins.StateHeld, 1).Mark, distant.Mark)
}
