package maas

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster-ha/muster/plugins"
)

// recorded37 is a response of MAAS 3.7.3. Of a listing, it is the one node.
func recorded37(t *testing.T, name string) reply {
	t.Helper()
	r := recorded(t, "3.7/"+name)
	if nodes, listed := r.Body.([]any); listed {
		r.Body = nodes[0]
	}
	return r
}

func TestReadsNodesOf37(t *testing.T) {
	for name, want := range map[string]string{
		"05-list-locked": "running: Deployed",
		"06-list-failed-deployment-error-description": "failed: Failed deployment: Installation failed (refer to the installation log for more information).",
		"07-list-failed-disk-erasing":                 "releasing: Failed disk erasing: Marking node failed - Failed to erase disks.",
		"13-mark-broken-keeps-owner":                  "failed: Broken: psu",
		"14-mark-fixed-returns-to-deployed":           "stopped: Deployed: powered off",
		"21-allocate-compose-sized":                   "held: Allocated",
	} {
		got := lookUp(t, recorded37(t, name))
		same(t, want, fmt.Sprintf("%s: %s", got.State, got.Message))
	}
	var nics []string
	for _, nic := range lookUp(t, recorded37(t, "03-list-bond-vlan-deployed")).Interfaces {
		nics = append(nics, fmt.Sprint(nic.Name, " ", nic.Space, nic.Addresses))
	}
	same(t, []string{"bond0 management[127.77.4.8]", "bond0.30 storage[127.77.12.1]", "eth2 replication[127.77.8.4]"}, nics)
	same(t, 99451142144/mebibyte, lookUp(t, recorded37(t, "04-list-lvm-deployed")).Hardware.RootDiskMiB)
}

func TestANodeThatLostOnlyItsNameIsStillReleased(t *testing.T) {
	fixed := recorded37(t, "14-mark-fixed-returns-to-deployed").marked(started)
	for name, c := range map[string]struct {
		node     reply
		releases int
		done     bool
	}{
		"marked broken":              {recorded37(t, "13-mark-broken-keeps-owner").marked(started), 1, false},
		"marked fixed":               {fixed, 1, false},
		"being tested":               {fixed.with("status", 21), 0, false},
		"allocated afresh by hand":   {fixed.with("status", 10), 0, true},
		"deployed afresh by hand":    {fixed.with("osystem", "ubuntu"), 0, true},
		"its image is not shown":     {fixed.with("osystem", nil), 0, true},
		"broken under another claim": {recorded37(t, "13-mark-broken-keeps-owner"), 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := configured(t, script{
				"named": {noNodes}, "nameless": {c.node.listed()}, "release": {recorded(t, "49-release-failed-deployment")},
				"set_workload_annotations": {c.node, recorded37(t, "11-409-annotate-after-release")},
			})
			got, err := r.Release(t.Context(), c.node.id(), testMark)
			wantError(t, err, "", "")
			same(t, c.releases, len(r.sent("release")))
			same(t, c.done, got.Done)
		})
	}
}

func TestARefusalLeavesDoubtOnlyIfItMayBeAProxys(t *testing.T) {
	node := recorded(t, "37-allocate-two-spaces").marked()
	for name, c := range map[string]struct {
		reply reply
		kind  plugins.Kind
		doubt bool
	}{
		"preseed":        {recorded37(t, "15-400-deploy-preseed"), plugins.Transient, false},
		"BMC task queue": {recorded37(t, "16-500-deploy-rack-down"), plugins.Transient, false},
		"No more IPs":    {recorded37(t, "17-503-deploy-no-addresses"), plugins.Transient, false},
		"conflict":       {recorded37(t, "19-409-database-conflict"), plugins.Transient, false},
		"Mount the root": {reply{Status: 400, Body: `{"storage": ["Mount the root '/' filesystem to be able to deploy this node."]}`}, plugins.NoCapacity, false},
		"Unavailable":    {reply{Status: 503, Body: "<html>"}, plugins.Transient, true},
		"Timeout":        {reply{Status: 504, Body: "<html>"}, plugins.Transient, true},
	} {
		r := configured(t, script{"named": {node.listed()}, "deploy": {c.reply}})
		err := r.Start(t.Context(), plugins.StartRequest{Instance: node.id(), Mark: testMark})
		wantError(t, err, c.kind, name)
		same(t, c.doubt, plugins.InDoubt(err))
	}
}

func TestAReleaseThatKeepsFailingIsHeldBack(t *testing.T) {
	node := recorded(t, "57-read-deployed").marked(releasing)
	r := configured(t, script{"named": {node.listed()}, "release": {recorded37(t, "18-500-release-power-fault")}})
	for range 2 {
		_, err := r.Release(t.Context(), node.id(), testMark)
		wantError(t, err, plugins.Transient, "BMC does not answer")
		same(t, false, plugins.InDoubt(err))
	}
	got, err := r.Release(t.Context(), node.id(), testMark)
	wantError(t, err, "", "")
	same(t, plugins.ReleaseProgress{
		Message: "MAAS answered 500: stand-in BMC does not answer; that is 2 failures in a row, so the next try is 5s after the last",
	}, got)
	same(t, 2, len(r.sent("release")))
}

func TestAVMHostThatKeepsFailingIsHeldBackForThatKindOfVM(t *testing.T) {
	r := configured(t, script{
		"named": {noNodes}, "machines": {noNodes}, "vm-hosts": {recorded(t, "3.7/20-vm-hosts")}, "allocate": {recorded37(t, "22-409-compose-failed")},
	})
	compose := func(cores uint64, want string) {
		t.Helper()
		_, err := r.Acquire(t.Context(), plugins.AcquireRequest{
			Mark: testMark, Spec: amd64Spec(plugins.Constraints{Cores: cores}), Candidate: plugins.Candidate{ID: "kvm1", Create: true},
		})
		wantError(t, err, plugins.NoCapacity, want)
	}
	compose(3, "No available machine")
	compose(3, "No available machine")
	compose(3, "MAAS could not compose on kvm1; that is 2 failures in a row")
	compose(1, "No available machine")
}

func TestSetbacksGrowAndAreCountedOncePerTry(t *testing.T) {
	var tries backoffs[string]
	var sent []time.Duration
	start := time.Unix(1_800_000_000, 0)
	for at := time.Duration(0); at < 20*time.Minute; at += time.Second {
		now := start.Add(at)
		if tries.of("key").obstacle(now) == "" {
			sent = append(sent, at/time.Second)
			tries.try("key", now)
		}
		tries.fail("key", "refused", now)
	}
	same(t, []time.Duration{0, 1, 6, 16, 36, 76, 156, 316, 616, 916}, sent)
}
