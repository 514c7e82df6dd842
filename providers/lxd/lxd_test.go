package lxd

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

var testMark = plugins.Mark{Cluster: "c", Generation: 2, Claim: "0123456789abcdef0123456789abcdef", Machine: "3"}

func TestOfferFollowsTheSpec(t *testing.T) {
	members := []rest.Member{
		{Name: "a.site", Status: "Online", Architecture: "x86_64"},
		{Name: "b", Status: "Online", Architecture: "aarch64"},
		{Name: "c", Status: "Evacuated", Architecture: "x86_64"},
	}
	for want, spec := range map[string]plugins.Spec{
		"a.site b": {},
		"a.site":   {Placement: plugins.Placement{Host: "a"}},
		"b":        {Constraints: plugins.Constraints{Zones: plugins.Filter{Include: []string{"b", "c"}}}},
		"no LXD server matches: a.site is an excluded zone; b is arm64, for which there is no agent; c is evacuated": {
			Arches: []string{"amd64"}, Constraints: plugins.Constraints{Zones: plugins.Filter{Exclude: []string{"a.site"}}},
		},
	} {
		offered := servers{members: members}.offer(spec)
		got := offered.Shortfall
		for _, candidate := range offered.Candidates {
			got += " " + candidate.Hardware.Zone
		}
		if got = strings.TrimSpace(got); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestImageIsChosenByAliasArchAndType(t *testing.T) {
	image := func(alias, arch, instanceType string) rest.Image {
		return rest.Image{Fingerprint: alias, Architecture: arch, Type: instanceType, Aliases: []rest.Alias{{Name: alias}}}
	}
	images := []rest.Image{
		image("ubuntu@22.04", "x86_64", typeContainer),
		image("muster/ubuntu@22.04/amd64", "x86_64", typeContainer),
		image("muster/ubuntu@22.04/amd64/vm", "x86_64", typeVM),
		image("ubuntu@24.04", "aarch64", typeContainer),
		image("muster/default", "x86_64", typeContainer),
	}
	jammy := plugins.Base{OS: "ubuntu", Channel: "22.04"}
	for want, wanted := range map[string]wantedImage{
		"muster/ubuntu@22.04/amd64":    {jammy, "amd64", typeContainer},
		"muster/ubuntu@22.04/amd64/vm": {jammy, "amd64", typeVM},
		"muster/default":               {plugins.Base{}, "amd64", typeContainer},
		"ubuntu@24.04":                 {plugins.Base{}, "arm64", typeContainer},
		"":                             {jammy, "arm64", typeContainer},
	} {
		if got := wanted.among(images); got != want {
			t.Errorf("%+v got %q, want %q", wanted, got, want)
		}
	}
}

func TestAMissingBaseIsOfferedTheDefaultImage(t *testing.T) {
	wanted := wantedImage{plugins.Base{OS: "ubuntu", Channel: "22.04"}, "amd64", typeContainer}
	images := []rest.Image{{Fingerprint: "0123456789abcdef", Architecture: "x86_64", Type: typeContainer, Aliases: []rest.Alias{{Name: "muster/default"}}}}
	const offer = "lxc image alias create muster/ubuntu@22.04/amd64 0123456789ab)"
	same(t, strings.HasSuffix(wanted.missing(rest.LXD, images), offer), true)
	same(t, strings.Contains(wanted.missing(rest.LXD, nil), "alias create"), false)
}

func TestVirtualMachineFindsItsNICsByMAC(t *testing.T) {
	profile := rest.Devices{"disk": {"type": "disk", "path": "/", "pool": "slow"}, "lan": {"type": "nic", "network": "br0"}}
	plan, err := planNICs(profile, nil, plugins.Filter{})
	if err != nil {
		t.Fatal(err)
	}
	want := plugins.Constraints{VirtType: typeVM, RootDiskSource: "fast", RootDiskMiB: 8192}
	got, err := newInstance(plugins.AcquireRequest{Mark: testMark, Spec: plugins.Spec{Constraints: want}}, profile, plan)
	if err != nil {
		t.Fatal(err)
	}
	mac := got.Devices["eth0"]["hwaddr"]
	if diff := cmp.Diff(rest.Devices{
		"disk": {"type": "disk", "path": "/", "pool": "fast", "size": "8192MiB"},
		"lan":  {"type": "none"},
		"eth0": {"type": "nic", "network": "br0", "name": "eth0", "hwaddr": mac},
	}, got.Devices); diff != "" {
		t.Error(diff)
	}
	if config := got.Config["cloud-init.network-config"]; mac == "" || !strings.Contains(config, mac) {
		t.Errorf("MAC %q is not in:\n%s", mac, config)
	}
}

func TestNATSubnetHidesNoneInUse(t *testing.T) {
	config, err := natConfig([]netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.29.254.9/24"), netip.MustParsePrefix("fe80::1/64")})
	if diff := cmp.Diff(rest.Config{"ipv4.address": "172.29.253.1/24", "ipv4.nat": "true", "ipv6.address": "none"}, config); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if config, _ := natConfig([]netip.Prefix{netip.MustParsePrefix("2001:db8::7/64")}); config["ipv6.nat"] != "true" {
		t.Errorf("a host with IPv6 got %v", config)
	}
}

func TestNATBridgeIsFoundHoweverTrueIsSpelled(t *testing.T) {
	for config, want := range map[string]bool{
		`{"ipv4.nat": "true"}`:  true,
		`{"ipv4.nat": "True"}`:  true,
		`{"ipv4.nat": "yes"}`:   true,
		`{"ipv6.nat": "1"}`:     true,
		`{"ipv4.nat": "false"}`: false,
	} {
		p := cannedLXD(t, map[string]string{"/1.0/networks": `[{"name": "br0", "type": "bridge", "managed": true, "config": ` + config + `}]`})
		networks, err := p.(*provider).configured.Load().networks(t.Context(), defaultProject)
		if _, found := natBridge(networks); err != nil || found != want {
			t.Errorf("with %s, a NAT bridge was found: %t, %v; want %t", config, found, err, want)
		}
	}
}

func TestBadContainerHostConfigIsRefused(t *testing.T) {
	for _, config := range []map[string]string{
		{configContainerHost: "yes"},
		{configContainerHost: "true", configSpaces: "10.0.0.0/8"},
		{configContainerHost: "true", configSpaces: "db 10.0.0.0"},
	} {
		if _, err := parseContainerHost(config); plugins.KindOf(err) != plugins.Invalid {
			t.Errorf("%v gave %v", config, err)
		}
	}
}

func TestControllersGetAnAddressTheyCanReach(t *testing.T) {
	for listen, want := range map[string]string{
		"": "[fd00::1]:8443", ":9000": "[fd00::1]:9000", "[::]": "[fd00::1]:8443", "0.0.0.0:1": "[fd00::1]:1",
		"192.0.2.1": "192.0.2.1:8443", "127.0.0.1:8443": "",
	} {
		if got, err := reachableAddress(listen, netip.MustParseAddr("fd00::1")); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", listen, got, err, want)
		}
	}
}

func TestMissingLXDIsNamed(t *testing.T) {
	t.Setenv("LXD_DIR", t.TempDir())
	t.Setenv("INCUS_DIR", t.TempDir())
	if _, err := New().Configure(t.Context(), plugins.Cloud{}); plugins.KindOf(err) != plugins.Invalid || !strings.Contains(err.Error(), "not installed") {
		t.Errorf("got %v", err)
	}
}

// cannedLXD answers each path with its JSON, and any other as a proxy might.
func cannedLXD(t *testing.T, answers map[string]string) plugins.Provider {
	t.Helper()
	answers["/1.0"] = `{"auth": "trusted", "config": {"core.https_address": ":8443"}, "api_extensions": ["instance_all_projects"]}`
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answer, known := answers[r.URL.Path]; known {
			_, _ = io.WriteString(w, `{"type": "sync", "metadata": `+answer+`}`)
			return
		}
		http.NotFound(w, r)
	}))
	t.Cleanup(server.Close)
	credential, _, err := newCredential("test", certificatePEM(server.Certificate().Raw))
	if err != nil {
		t.Fatal(err)
	}
	p := New()
	if _, err := p.Configure(t.Context(), plugins.Cloud{Endpoint: server.URL, Credential: credential}); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestInstanceOnAnOfflineMemberIsUnknownNotGone(t *testing.T) {
	all, err := json.Marshal([]rest.Instance{
		{Name: nameFor(testMark.Claim), Project: "team", Status: statusStopped, Location: "a", Config: markConfig(testMark)},
		{Name: "muster-offline", Status: "Error", Location: "b"},
		{Name: "someone-elses", Status: "Error", Location: "b"},
	})
	if err != nil {
		t.Fatal(err)
	}
	listed, err := cannedLXD(t, map[string]string{"/1.0/instances": string(all)}).List(t.Context(), testMark.Cluster)
	var got []string
	for _, inst := range listed {
		got = append(got, fmt.Sprintf("%s %s %q", inst.ID, inst.State, inst.Hardware.Zone))
	}
	if diff := cmp.Diff([]string{nameFor(testMark.Claim) + `.team held "a"`, `muster-offline unknown ""`}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestProxysNotFoundIsNoProofOfRelease(t *testing.T) {
	p := cannedLXD(t, map[string]string{"/1.0/operations": "{}"})
	progress, err := p.Release(t.Context(), plugins.InstanceID(nameFor(testMark.Claim)), testMark)
	if progress.Done || plugins.KindOf(err) != plugins.Transient {
		t.Errorf("got %+v, %v", progress, err)
	}
}
